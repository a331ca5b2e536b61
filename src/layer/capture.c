/* Capturing a launch. An argument is logged as its bytes and, where those are a handle that the program was given, as
   that object too: the kernel's signature decides later which it was. The memory goes to a file beside the log, which
   holds all of it before the launch, and then all of it afterwards. A check ends a capture before the launch. */
#include "checking.h"
#include "waiting.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* layer/plan_records.lua lists these in the same order. */
typedef enum {
  NO_PROBLEM,
  BLOCKED,
  IN_CALLBACK,
  TOO_LARGE,
  NO_ROOM,
  NOT_CLEARED,
  SHARED_MEMORY,
  DRIVER_ERROR,
  SYSTEM_ERROR,
} problem_kind;

typedef struct {
  cl_mem handle, parent;
  cl_mem_object_type type;
  cl_image_format format;
  size_t offset, size, region[3];
  size_t position; /* in each half of the file */
} memory;

struct capture {
  int64_t number;
  cl_command_queue queue;
  series *owner;
  problem_kind problem; /* the first; after it, nothing more is done */
  int64_t detail;       /* a size or an error code */
  int64_t reserved;     /* bytes of disk */
  int64_t delay;        /* nanoseconds spent on anything but the program's own commands */
  char *file;           /* mapped */
  size_t size;          /* of all the memory */
  size_t count;
  memory items[]; /* by argument; a handle only at its first use */
};

static _Atomic int64_t capture_count;

static void fail(capture *self, problem_kind problem, int64_t detail) {
  if (self->problem) return;
  self->problem = problem;
  self->detail = detail;
}

static bool check(capture *self, cl_int status) {
  if (status != CL_SUCCESS) fail(self, DRIVER_ERROR, status);
  return status == CL_SUCCESS;
}

static void await(capture *self, cl_event event, bool may_be_gated) {
  int64_t began = now();
  cl_int status = self->problem ? CL_COMPLETE : await_event(event, may_be_gated);
  if (status == CL_QUEUED) {
    fail(self, BLOCKED, 0);
    self->delay += now() - began;
  }
  check(self, status);
}

static size_t image_size(cl_mem image, cl_image_info name) {
  size_t value = 0;
  driver.clGetImageInfo(image, name, sizeof value, &value, NULL);
  return value;
}

static memory describe_memory(cl_mem handle, size_t position) {
  memory found = {.handle = handle, .region = {1, 1, 1}, .position = position};
  driver.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof found.type, &found.type, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof found.parent, &found.parent, NULL);
  if (found.type == CL_MEM_OBJECT_BUFFER) {
    driver.clGetMemObjectInfo(handle, CL_MEM_OFFSET, sizeof found.offset, &found.offset, NULL);
    driver.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof found.size, &found.size, NULL);
    return found;
  }
  driver.clGetImageInfo(handle, CL_IMAGE_FORMAT, sizeof found.format, &found.format, NULL);
  cl_image_desc shape = {.image_type = found.type,
                         image_size(handle, CL_IMAGE_WIDTH),
                         image_size(handle, CL_IMAGE_HEIGHT),
                         image_size(handle, CL_IMAGE_DEPTH),
                         image_size(handle, CL_IMAGE_ARRAY_SIZE)};
  image_region(&shape, found.region);
  found.size = found.region[0] * found.region[1] * found.region[2] * image_size(handle, CL_IMAGE_ELEMENT_SIZE);
  return found;
}

/* The memory that an argument names, or NULL. It is described at its first use. */
static const memory *memory_of(capture *self, size_t index, void *handle) {
  if (!origin_of(handle)) return NULL;
  for (size_t i = 0; i < index; i++)
    if (self->items[i].handle == handle) return &self->items[i];
  if (settings.clears_memory && origin_of(handle) == UNCLEARED) fail(self, NOT_CLEARED, 0);
  self->items[index] = describe_memory(handle, self->size);
  self->size += self->items[index].size;
  return &self->items[index];
}

static void add_argument(capture *self, size_t index, const argument *given) {
  void *handle = NULL;
  if (given->kind == BYTES && given->size == sizeof handle) memcpy(&handle, given->bytes, sizeof handle);
  if (given->kind == SHARED) fail(self, SHARED_MEMORY, 0);
  text bytes = given->bytes ? (text){given->bytes, given->size} : text_of("");
  const cl_uint *sampler = find_sampler(handle);
  const memory *found = memory_of(self, index, handle);
  if (found) {
    log_write(RECORD_ARGUMENT,
              NUMBERS(self->number, MEMORY_OBJECT, found->size, found->position,
                      (intptr_t)(found->parent ? found->parent : handle), found->offset, found->type,
                      found->format.image_channel_order, found->format.image_channel_data_type, found->region[0],
                      found->region[1], found->region[2]),
              TEXTS(bytes));
  } else if (sampler) {
    log_write(RECORD_ARGUMENT, NUMBERS(self->number, SAMPLER, given->size, sampler[0], sampler[1], sampler[2]),
              TEXTS(bytes));
  } else {
    log_write(RECORD_ARGUMENT, NUMBERS(self->number, given->kind, given->size), TEXTS(bytes));
  }
}

/* Memory that the host may not read goes through a buffer that it may. */
static cl_int enqueue_read(cl_command_queue queue, const memory *from, void *to, cl_event *done) {
  static const size_t origin[3];
  bool is_buffer = from->type == CL_MEM_OBJECT_BUFFER;
  cl_int status =
      is_buffer
          ? driver.clEnqueueReadBuffer(queue, from->handle, CL_FALSE, 0, from->size, to, 0, NULL, done)
          : driver.clEnqueueReadImage(queue, from->handle, CL_FALSE, origin, from->region, 0, 0, to, 0, NULL, done);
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
    status = driver.clEnqueueReadBuffer(queue, copy, CL_FALSE, 0, from->size, to, 1, &copied, done);
    driver.clReleaseEvent(copied);
  }
  driver.clReleaseMemObject(copy);
  return status;
}

static void save_memory(capture *self, size_t start) {
  int64_t began = now();
  for (const memory *from = self->items; from < self->items + self->count && !self->problem; from++) {
    cl_event done;
    if (!from->size || !check(self, enqueue_read(self->queue, from, self->file + start + from->position, &done)))
      continue;
    await(self, done, true);
    driver.clReleaseEvent(done);
    if (self->problem) self->file = NULL; /* the read may still happen, so the file stays mapped */
  }
  self->delay += now() - began;
}

static const char *file_path(char path[PATH_MAX], int64_t number) {
  snprintf(path, PATH_MAX, "%s.%lld", log_path(), (long long)number);
  return path;
}

void remove_capture_file(int64_t number) { unlink(file_path((char[PATH_MAX]){0}, number)); }

static void create_file(capture *self) {
  if (self->problem || !self->size) return;
  int64_t bytes = 2 * (int64_t)self->size + getpagesize();
  if (self->owner && !reserve_room(self->owner, bytes)) {
    fail(self, NO_ROOM, settings.room);
    return;
  }
  int64_t began = now();
  self->reserved = bytes;
  self->file = map_file(file_path((char[PATH_MAX]){0}, self->number), 0, 2 * self->size);
  if (!self->file) fail(self, SYSTEM_ERROR, errno);
  self->delay += now() - began;
}

static void await_queue(capture *self) {
  cl_event marker;
  if (self->problem || !check(self, driver.clEnqueueMarkerWithWaitList(self->queue, 0, NULL, &marker))) return;
  await(self, marker, true);
  driver.clReleaseEvent(marker);
}

capture *begin_capture(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after, series *owner) {
  const argument_list *list = find_arguments(kernel);
  capture *self = list ? calloc(1, sizeof *self + list->count * sizeof *self->items) : NULL;
  if (!self) {
    log_give_up(ENOMEM);
    return NULL;
  }
  *self = (capture){.number = ++capture_count, .queue = queue, .owner = owner, .count = list->count};
  for (size_t i = 0; i < list->count; i++) add_argument(self, i, &list->items[i]);
  if (self->size > (size_t)settings.limit) {
    self->problem = TOO_LARGE; /* which is also why it was not cleared */
    self->detail = (int64_t)self->size;
  }
  if (list->has_shared_pointers || list->has_system_pointers) fail(self, SHARED_MEMORY, 0);
  if (is_in_callback()) fail(self, IN_CALLBACK, 0);
  create_file(self);
  note_wait_list(count, after);
  for (cl_uint i = 0; after && i < count; i++) await(self, after[i], true);
  await_queue(self); /* which may need other threads' commands */
  hold_other_threads(!self->problem);
  await_queue(self);
  save_memory(self, 0);
  return self;
}

void end_capture(capture *self, const command *launch, cl_int status) {
  if (check(self, status) && !check_folder) await(self, *launch->event, false);
  if (!check_folder) save_memory(self, self->size);
  hold_other_threads(false);
  int64_t began = now();
  if (self->file) munmap(self->file, 2 * self->size);
  log_write(RECORD_CAPTURE, NUMBERS(self->number, launch->number, self->size, self->problem, self->detail), NO_TEXTS);
  if (self->owner)
    add_to_series(self->owner, self->number, self->reserved, self->delay + now() - began,
                  self->problem || check_folder ? NULL : *launch->event);
  free(self);
}
