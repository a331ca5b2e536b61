/* Capturing a launch. An argument is logged as its bytes and, where those are a handle that the program was given, as
   that object too: the kernel's signature decides later which it was. Memory goes to files beside the log. */
#include "layer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PATIENCE 2000000000 /* nanoseconds to wait while a user event is open, which may be for ever */

typedef enum { UNSET, BYTES, LOCAL, SHARED, MEMORY, SAMPLER } argument_kind;
typedef enum { NO_PROBLEM, BLOCKED, TOO_LARGE, DRIVER_ERROR, SYSTEM_ERROR } problem_kind;

typedef struct {
  argument_kind kind;
  size_t size;
  char *bytes;
} argument;

typedef struct {
  size_t count;
  bool reaches_shared; /* through clSetKernelExecInfo */
  argument items[];
} argument_list;

typedef struct {
  cl_mem handle, parent;
  cl_mem_object_type type;
  cl_image_format format;
  size_t offset, size, region[3];
} memory;

struct capture {
  int64_t number;
  cl_command_queue queue;
  problem_kind problem;
  int64_t detail;
  bool reaches_shared;
  size_t count;
  memory memories[]; /* by argument; a handle only at its first use */
};

static map argument_lists, live_memory, samplers;
static _Atomic int64_t capture_count, open_user_events;

static void set_value(map *table, const void *handle, void *value) {
  pthread_mutex_lock(&state_lock);
  void **place = map_place(table, (uintptr_t)handle);
  if (place) *place = value;
  pthread_mutex_unlock(&state_lock);
}

static void *get_value(const map *table, const void *handle) {
  pthread_mutex_lock(&state_lock);
  void *value = map_get(table, (uintptr_t)handle);
  pthread_mutex_unlock(&state_lock);
  return value;
}

static void forget_memory(cl_mem handle, void *data) {
  (void)data;
  set_value(&live_memory, handle, NULL);
}

void note_memory(cl_mem handle) {
  if (!handle || !settings.limit) return;
  set_value(&live_memory, handle, handle);
  driver.clSetMemObjectDestructorCallback(handle, forget_memory, NULL);
}

/* Its settings are read now, since nothing tells when a sampler is gone. */
static cl_sampler note_sampler(cl_sampler handle) {
  static const cl_sampler_info names[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE,
                                          CL_SAMPLER_FILTER_MODE};
  cl_uint *values = handle ? calloc(COUNT(names), sizeof *values) : NULL;
  if (!values) return handle;
  for (size_t i = 0; i < COUNT(names); i++) driver.clGetSamplerInfo(handle, names[i], sizeof *values, &values[i], NULL);
  free(get_value(&samplers, handle));
  set_value(&samplers, handle, values);
  return handle;
}

static cl_sampler create_sampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                                 cl_filter_mode filter, cl_int *status) {
  return note_sampler(logged.clCreateSampler(context, normalized, addressing, filter, status));
}

static cl_sampler create_sampler_with_properties(cl_context context, const cl_sampler_properties *properties,
                                                 cl_int *status) {
  return note_sampler(logged.clCreateSamplerWithProperties(context, properties, status));
}

/* OpenCL lets only one thread at a time set a kernel's arguments, so a list needs no lock. */
static void keep_argument(cl_kernel kernel, size_t index, argument_kind kind, size_t size, const void *bytes) {
  argument_list *list = get_value(&argument_lists, kernel);
  if (!list || index >= list->count) return;
  argument *kept = &list->items[index];
  free(kept->bytes);
  *kept = (argument){kind, size, bytes ? malloc(size) : NULL};
  if (kept->bytes) memcpy(kept->bytes, bytes, size);
  if (bytes && !kept->bytes) kept->kind = UNSET;
}

void reset_arguments(cl_kernel kernel, cl_kernel from) {
  argument_list *old = get_value(&argument_lists, kernel);
  for (size_t i = 0; old && i < old->count; i++) free(old->items[i].bytes);
  free(old);
  cl_uint count = 0;
  driver.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
  argument_list *list = calloc(1, sizeof *list + count * sizeof *list->items);
  set_value(&argument_lists, kernel, list);
  if (!list) return;
  list->count = count;
  const argument_list *model = get_value(&argument_lists, from);
  list->reaches_shared = model && model->reaches_shared;
  for (size_t i = 0; model && i < model->count; i++)
    keep_argument(kernel, i, model->items[i].kind, model->items[i].size, model->items[i].bytes);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  cl_int status = logged.clSetKernelArg(kernel, index, size, value);
  if (status == CL_SUCCESS) keep_argument(kernel, index, value ? BYTES : LOCAL, size, value);
  return status;
}

static cl_int set_shared_argument(cl_kernel kernel, cl_uint index, const void *value) {
  cl_int status = logged.clSetKernelArgSVMPointer(kernel, index, value);
  if (status == CL_SUCCESS) keep_argument(kernel, index, SHARED, 0, NULL);
  return status;
}

static cl_int set_execution_info(cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void *value) {
  cl_int status = logged.clSetKernelExecInfo(kernel, name, size, value);
  argument_list *list = get_value(&argument_lists, kernel);
  if (status == CL_SUCCESS && list && name == CL_KERNEL_EXEC_INFO_SVM_PTRS) list->reaches_shared = size > 0;
  return status;
}

static cl_event create_user_event(cl_context context, cl_int *status) {
  cl_event event = logged.clCreateUserEvent(context, status);
  if (event) open_user_events++;
  return event;
}

static cl_int set_user_event_status(cl_event event, cl_int value) {
  cl_int status = logged.clSetUserEventStatus(event, value);
  if (status == CL_SUCCESS) open_user_events--;
  return status;
}

static void fail(capture *self, problem_kind problem, int64_t detail) {
  if (self->problem) return;
  self->problem = problem;
  self->detail = detail;
}

static void check(capture *self, cl_int status) {
  if (status != CL_SUCCESS) fail(self, DRIVER_ERROR, status);
}

static void await_event(capture *self, cl_event event, int64_t deadline) {
  cl_command_queue queue = NULL;
  check(self, driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL));
  if (queue) driver.clFlush(queue);
  cl_int status = CL_QUEUED;
  while (open_user_events > 0 && !self->problem) {
    check(self, driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    if (status <= CL_COMPLETE) break;
    if (now() > deadline) fail(self, BLOCKED, 0);
    usleep(1000);
  }
  if (!self->problem) check(self, driver.clWaitForEvents(1, &event));
}

static void await_queue(capture *self, int64_t deadline) {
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
static cl_int read_memory(cl_command_queue queue, const memory *from, void *to) {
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

static void save_memory(capture *self, const char *moment) {
  for (size_t i = 0; i < self->count && !self->problem; i++) {
    const memory *from = &self->memories[i];
    if (!from->size) continue;
    char suffix[64];
    snprintf(suffix, sizeof suffix, "%lld.%zu.%s", (long long)self->number, i + 1, moment);
    void *mapped = log_attachment(suffix, from->size);
    if (!mapped) {
      fail(self, SYSTEM_ERROR, errno);
      return;
    }
    check(self, read_memory(self->queue, from, mapped));
    munmap(mapped, from->size);
  }
}

static void log_argument(capture *self, size_t index, const argument *given) {
  void *handle = NULL;
  if (given->kind == BYTES && given->size == sizeof handle) memcpy(&handle, given->bytes, sizeof handle);
  text bytes = given->bytes ? (text){given->bytes, given->size} : text_of("");
  const cl_uint *sampler = get_value(&samplers, handle);
  if (get_value(&live_memory, handle)) {
    memory found = describe_memory(handle);
    size_t first = 0;
    while (first < index && self->memories[first].handle != handle) first++;
    self->memories[first] = found;
    log_write(RECORD_ARGUMENT,
              NUMBERS(self->number, MEMORY, found.size, first + 1, (intptr_t)(found.parent ? found.parent : handle),
                      found.offset, found.type, found.format.image_channel_order, found.format.image_channel_data_type,
                      found.region[0], found.region[1], found.region[2]),
              TEXTS(bytes));
  } else if (sampler) {
    log_write(RECORD_ARGUMENT, NUMBERS(self->number, SAMPLER, given->size, sampler[0], sampler[1], sampler[2]),
              TEXTS(bytes));
  } else {
    log_write(RECORD_ARGUMENT, NUMBERS(self->number, given->kind, given->size), TEXTS(bytes));
  }
}

capture *begin_capture(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after) {
  const argument_list *list = get_value(&argument_lists, kernel);
  capture *self = list ? calloc(1, sizeof *self + list->count * sizeof *self->memories) : NULL;
  if (!self) {
    log_give_up(ENOMEM);
    return NULL;
  }
  self->number = ++capture_count;
  self->queue = queue;
  self->count = list->count;
  self->reaches_shared = list->reaches_shared;
  int64_t size = 0;
  for (size_t i = 0; i < list->count; i++) {
    log_argument(self, i, &list->items[i]);
    size += (int64_t)self->memories[i].size;
  }
  if (size > settings.limit) fail(self, TOO_LARGE, size);
  int64_t deadline = now() + PATIENCE;
  for (cl_uint i = 0; after && i < count && !self->problem; i++) await_event(self, after[i], deadline);
  await_queue(self, deadline);
  save_memory(self, "before");
  return self;
}

void end_capture(capture *self, const command *launch, const plan_entry *entry, cl_int status) {
  check(self, status);
  await_queue(self, INT64_MAX);
  save_memory(self, "after");
  log_write(RECORD_CAPTURE,
            NUMBERS(self->number, entry->number, launch->number, self->problem, self->detail, self->reaches_shared),
            NO_TEXTS);
  free(self);
}

void hook_arguments(cl_icd_dispatch *table) {
  table->clSetKernelArg = set_argument;
  table->clSetKernelArgSVMPointer = set_shared_argument;
  table->clSetKernelExecInfo = set_execution_info;
  table->clCreateSampler = create_sampler;
  table->clCreateSamplerWithProperties = create_sampler_with_properties;
  table->clCreateUserEvent = create_user_event;
  table->clSetUserEventStatus = set_user_event_status;
}
