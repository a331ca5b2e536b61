/* The memory that a launch takes: which it is, waiting until it is at rest, and moving it to and from the host. */
#include "plan.h"

#include <errno.h>
#include <unistd.h>

#define PATIENCE 2000000000 /* nanoseconds to wait while a user event is open, which may be for ever */

void fail(launch_memory *self, problem_kind problem, int64_t detail) {
  if (self->problem) return;
  self->problem = problem;
  self->detail = detail;
}

void check(launch_memory *self, cl_int status) {
  if (status != CL_SUCCESS) fail(self, DRIVER_ERROR, status);
}

static void await_event(launch_memory *self, cl_event event, int64_t deadline) {
  cl_command_queue queue = NULL;
  check(self, driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL));
  if (queue) driver.clFlush(queue);
  cl_int status = CL_QUEUED;
  while (has_open_user_event() && !self->problem) {
    check(self, driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    if (status <= CL_COMPLETE) break;
    if (now() > deadline) fail(self, BLOCKED, 0);
    usleep(1000);
  }
  if (!self->problem) check(self, driver.clWaitForEvents(1, &event));
}

static void await_queue(launch_memory *self, int64_t deadline) {
  cl_event marker;
  if (!self->problem) check(self, driver.clEnqueueMarkerWithWaitList(self->queue, 0, NULL, &marker));
  if (self->problem) return;
  await_event(self, marker, deadline);
  driver.clReleaseEvent(marker);
}

static size_t image_size(cl_mem image, cl_image_info name) {
  size_t value = 0;
  driver.clGetImageInfo(image, name, sizeof value, &value, NULL);
  return value;
}

static memory describe_memory(cl_mem handle) {
  memory found = {.handle = handle};
  driver.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof found.type, &found.type, NULL);
  if (found.type == CL_MEM_OBJECT_PIPE) return found;
  driver.clGetMemObjectInfo(handle, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof found.parent, &found.parent, NULL);
  if (found.type == CL_MEM_OBJECT_BUFFER) {
    driver.clGetMemObjectInfo(handle, CL_MEM_OFFSET, sizeof found.offset, &found.offset, NULL);
    driver.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof found.size, &found.size, NULL);
    return found;
  }
  driver.clGetImageInfo(handle, CL_IMAGE_FORMAT, sizeof found.format, &found.format, NULL);
  for (size_t i = 0; i < 3; i++) found.region[i] = 1;
  found.region[0] = image_size(handle, CL_IMAGE_WIDTH);
  bool is_layered = found.type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  if (found.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) found.region[1] = image_size(handle, CL_IMAGE_ARRAY_SIZE);
  if (found.type == CL_MEM_OBJECT_IMAGE2D || found.type == CL_MEM_OBJECT_IMAGE3D || is_layered)
    found.region[1] = image_size(handle, CL_IMAGE_HEIGHT);
  if (found.type == CL_MEM_OBJECT_IMAGE3D) found.region[2] = image_size(handle, CL_IMAGE_DEPTH);
  if (is_layered) found.region[2] = image_size(handle, CL_IMAGE_ARRAY_SIZE);
  found.size = found.region[0] * found.region[1] * found.region[2] * image_size(handle, CL_IMAGE_ELEMENT_SIZE);
  return found;
}

/* Memory that the host may not read goes through a buffer that it may. */
cl_int read_memory(cl_command_queue queue, const memory *from, void *to) {
  static const size_t origin[3];
  bool is_buffer = from->type == CL_MEM_OBJECT_BUFFER;
  cl_int status = is_buffer ? driver.clEnqueueReadBuffer(queue, from->handle, CL_TRUE, 0, from->size, to, 0, NULL, NULL)
                            : driver.clEnqueueReadImage(queue, from->handle, CL_TRUE, origin, from->region, 0, 0, to, 0,
                                                        NULL, NULL);
  if (status != CL_INVALID_OPERATION) return status;
  cl_context context = NULL;
  driver.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  cl_mem copy = driver.clCreateBuffer(context, CL_MEM_READ_WRITE, from->size, NULL, &status);
  if (!copy) return status;
  cl_event copied;
  status = is_buffer ? driver.clEnqueueCopyBuffer(queue, from->handle, copy, 0, 0, from->size, 0, NULL, &copied)
                     : driver.clEnqueueCopyImageToBuffer(queue, from->handle, copy, origin, from->region, 0, 0, NULL,
                                                         &copied);
  if (status == CL_SUCCESS) {
    status = driver.clEnqueueReadBuffer(queue, copy, CL_TRUE, 0, from->size, to, 1, &copied, NULL);
    driver.clReleaseEvent(copied);
  }
  driver.clReleaseMemObject(copy);
  return status;
}

cl_int write_memory(cl_command_queue queue, const memory *to, void *from) {
  static const size_t origin[3];
  cl_context context = NULL;
  cl_int status = driver.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  cl_mem copy = driver.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, to->size, from, &status);
  if (!copy) return status;
  cl_event copied;
  status = to->type == CL_MEM_OBJECT_BUFFER
               ? driver.clEnqueueCopyBuffer(queue, copy, to->handle, 0, 0, to->size, 0, NULL, &copied)
               : driver.clEnqueueCopyBufferToImage(queue, copy, to->handle, 0, origin, to->region, 0, NULL, &copied);
  if (status == CL_SUCCESS) {
    status = driver.clWaitForEvents(1, &copied);
    driver.clReleaseEvent(copied);
  }
  driver.clReleaseMemObject(copy);
  return status;
}

void *handle_in(const argument *given) {
  void *handle = NULL;
  if (given->kind == BYTES && given->size == sizeof handle) memcpy(&handle, given->bytes, sizeof handle);
  return handle;
}

size_t first_use(const launch_memory *self, const void *handle) {
  size_t first = 0;
  while (first < self->count && self->items[first].handle != handle) first++;
  return first;
}

launch_memory *await_arguments(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after) {
  const argument_list *list = find_arguments(kernel);
  launch_memory *self = list ? calloc(1, sizeof *self + list->count * sizeof *self->items) : NULL;
  if (!self) {
    log_give_up(ENOMEM);
    return NULL;
  }
  self->queue = queue;
  self->arguments = list;
  self->count = list->count;
  int64_t size = 0;
  for (size_t i = 0; i < list->count; i++) {
    cl_mem handle = handle_in(&list->items[i]);
    if (is_memory(handle) && first_use(self, handle) > i) self->items[i] = describe_memory(handle);
    size += (int64_t)self->items[i].size;
    if (list->items[i].kind == SHARED) fail(self, SHARED_MEMORY, 0);
  }
  if (list->reaches_shared) fail(self, SHARED_MEMORY, 0);
  if (size > settings.limit) fail(self, TOO_LARGE, size);
  int64_t deadline = now() + PATIENCE;
  for (cl_uint i = 0; after && i < count && !self->problem; i++) await_event(self, after[i], deadline);
  await_queue(self, deadline);
  return self;
}

void await_launch(launch_memory *self, cl_int status) {
  check(self, status);
  await_queue(self, INT64_MAX);
}
