/* Every call that needs no more than logging, from one table. All of OpenCL's arguments are integers or pointers, and
   on 64-bit Linux each of those travels as one word, which the caller removes. So one function can pass any call on. */
#include "plan.h"

#include <stddef.h>

typedef void *word;

#define MOST_ARGUMENTS 14
#define MAP_FLAGS 3      /* their position */
#define LONG_CALL 100000 /* nanoseconds */
#define CAST(model, function) ((__typeof__(model))(void (*)(void))(function))

typedef struct {
  const char *name;
  size_t slot, count;
  bool creates; /* it returns a pointer, and its last argument takes the status */
  cl_command_type type;
  size_t blocks, size, region, image, host_code; /* positions of a command's arguments, from 0; 0 where it has none */
  size_t memory[4];                              /* likewise, of what it reads and the offset, and of what it writes */
  int references;                                /* what it adds to its first argument's */
  bool makes_memory, may_be_slow, builds;
} call;

#define PLAIN .creates = false
#define CREATES .creates = true
#define MEMORY CREATES, .makes_memory = true
#define SLOW .may_be_slow = true
#define BUILDS .builds = true
#define RETAINS .references = 1
#define RELEASES .references = (-1)
#define FROM(object, offset) .memory[0] = (object), .memory[1] = (offset)
#define TO(object, offset) .memory[2] = (object), .memory[3] = (offset)

// clang-format off
#define CALLS(X) \
  X(clGetPlatformIDs, 3, SLOW) X(clGetPlatformInfo, 5, PLAIN) X(clGetDeviceIDs, 5, SLOW) X(clGetDeviceInfo, 5, PLAIN) \
  X(clRetainContext, 1, RETAINS) X(clReleaseContext, 1, RELEASES) X(clGetContextInfo, 5, PLAIN) \
  X(clRetainCommandQueue, 1, RETAINS) X(clReleaseCommandQueue, 1, RELEASES) X(clGetCommandQueueInfo, 5, PLAIN) \
  X(clSetCommandQueueProperty, 4, PLAIN) X(clRetainMemObject, 1, RETAINS) X(clReleaseMemObject, 1, RELEASES) \
  X(clGetSupportedImageFormats, 6, PLAIN) X(clGetMemObjectInfo, 5, PLAIN) X(clGetImageInfo, 5, PLAIN) \
  X(clRetainSampler, 1, RETAINS) X(clReleaseSampler, 1, RELEASES) X(clGetSamplerInfo, 5, PLAIN) \
  X(clRetainProgram, 1, RETAINS) X(clReleaseProgram, 1, RELEASES) X(clBuildProgram, 6, BUILDS) \
  X(clGetProgramInfo, 5, SLOW) X(clGetProgramBuildInfo, 6, PLAIN) X(clCreateKernelsInProgram, 4, SLOW) \
  X(clRetainKernel, 1, RETAINS) X(clReleaseKernel, 1, RELEASES) X(clSetKernelArg, 4, PLAIN) \
  X(clGetKernelInfo, 5, PLAIN) X(clGetKernelWorkGroupInfo, 6, PLAIN) X(clWaitForEvents, 2, PLAIN) \
  X(clGetEventInfo, 5, PLAIN) X(clRetainEvent, 1, RETAINS) X(clReleaseEvent, 1, RELEASES) \
  X(clGetEventProfilingInfo, 5, PLAIN) X(clFlush, 1, PLAIN) X(clFinish, 1, PLAIN) X(clEnqueueMarker, 2, PLAIN) \
  X(clEnqueueWaitForEvents, 3, PLAIN) X(clEnqueueBarrier, 1, PLAIN) X(clSetEventCallback, 4, PLAIN) \
  X(clSetMemObjectDestructorCallback, 3, PLAIN) X(clSetUserEventStatus, 2, PLAIN) X(clCreateSubDevices, 5, PLAIN) \
  X(clRetainDevice, 1, PLAIN) X(clReleaseDevice, 1, PLAIN) X(clCompileProgram, 9, BUILDS) \
  X(clUnloadPlatformCompiler, 1, PLAIN) X(clGetKernelArgInfo, 6, PLAIN) X(clGetPipeInfo, 5, PLAIN) \
  X(clEnqueueSVMFree, 8, .host_code = 3) X(clSetKernelArgSVMPointer, 3, PLAIN) X(clSetKernelExecInfo, 4, PLAIN) \
  X(clGetDeviceAndHostTimer, 3, PLAIN) X(clGetHostTimer, 2, PLAIN) X(clGetKernelSubGroupInfo, 8, PLAIN) \
  X(clSetDefaultDeviceCommandQueue, 3, PLAIN) X(clSetProgramReleaseCallback, 3, PLAIN) \
  X(clSetProgramSpecializationConstant, 4, PLAIN) X(clSetContextDestructorCallback, 3, PLAIN) \
  X(clCreateContext, 6, CREATES) X(clCreateContextFromType, 5, CREATES) X(clCreateCommandQueue, 4, CREATES) \
  X(clCreateSampler, 5, CREATES) X(clCreateProgramWithSource, 5, CREATES) X(clCreateProgramWithBinary, 7, CREATES) \
  X(clCreateKernel, 3, CREATES) X(clCreateUserEvent, 2, CREATES) X(clCreateProgramWithBuiltInKernels, 5, CREATES) \
  X(clLinkProgram, 9, CREATES, BUILDS) X(clCreateCommandQueueWithProperties, 4, CREATES) \
  X(clCreateSamplerWithProperties, 3, CREATES) X(clCloneKernel, 2, CREATES) X(clCreateProgramWithIL, 4, CREATES) \
  X(clCreateBuffer, 5, MEMORY) X(clCreateImage2D, 8, MEMORY) X(clCreateImage3D, 10, MEMORY) \
  X(clCreateSubBuffer, 5, MEMORY) X(clCreateImage, 6, MEMORY) X(clCreatePipe, 6, MEMORY) \
  X(clCreateBufferWithProperties, 6, MEMORY) X(clCreateImageWithProperties, 7, MEMORY) \
  X(clEnqueueReadBuffer, 9, .type = CL_COMMAND_READ_BUFFER, .blocks = 2, .size = 4, FROM(1, 3)) \
  X(clEnqueueWriteBuffer, 9, .type = CL_COMMAND_WRITE_BUFFER, .blocks = 2, .size = 4, TO(1, 3)) \
  X(clEnqueueCopyBuffer, 9, .type = CL_COMMAND_COPY_BUFFER, .size = 5, FROM(1, 3), TO(2, 4)) \
  X(clEnqueueFillBuffer, 9, .type = CL_COMMAND_FILL_BUFFER, .size = 5, TO(1, 4)) \
  X(clEnqueueReadBufferRect, 14, .type = CL_COMMAND_READ_BUFFER_RECT, .blocks = 2, .region = 5, FROM(1, 0)) \
  X(clEnqueueWriteBufferRect, 14, .type = CL_COMMAND_WRITE_BUFFER_RECT, .blocks = 2, .region = 5, TO(1, 0)) \
  X(clEnqueueCopyBufferRect, 13, .type = CL_COMMAND_COPY_BUFFER_RECT, .region = 5, FROM(1, 0), TO(2, 0)) \
  X(clEnqueueReadImage, 11, .type = CL_COMMAND_READ_IMAGE, .blocks = 2, .region = 4, .image = 1, FROM(1, 0)) \
  X(clEnqueueWriteImage, 11, .type = CL_COMMAND_WRITE_IMAGE, .blocks = 2, .region = 4, .image = 1, TO(1, 0)) \
  X(clEnqueueCopyImage, 9, .type = CL_COMMAND_COPY_IMAGE, .region = 5, .image = 1, FROM(1, 0), TO(2, 0)) \
  X(clEnqueueFillImage, 8, .type = CL_COMMAND_FILL_IMAGE, .region = 4, .image = 1, TO(1, 0)) \
  X(clEnqueueCopyImageToBuffer, 9, .type = CL_COMMAND_COPY_IMAGE_TO_BUFFER, .region = 4, .image = 1, \
    FROM(1, 0), TO(2, 5)) \
  X(clEnqueueCopyBufferToImage, 9, .type = CL_COMMAND_COPY_BUFFER_TO_IMAGE, .region = 5, .image = 2, \
    FROM(1, 3), TO(2, 0)) \
  X(clEnqueueMapBuffer, 10, .type = CL_COMMAND_MAP_BUFFER, CREATES, .blocks = 2, .size = 5, FROM(1, 4)) \
  X(clEnqueueMapImage, 12, .type = CL_COMMAND_MAP_IMAGE, CREATES, .blocks = 2, .region = 5, .image = 1, FROM(1, 0)) \
  X(clEnqueueUnmapMemObject, 6, .type = CL_COMMAND_UNMAP_MEM_OBJECT, FROM(1, 0)) \
  X(clEnqueueMigrateMemObjects, 7, .type = CL_COMMAND_MIGRATE_MEM_OBJECTS) \
  X(clEnqueueNativeKernel, 10, .type = CL_COMMAND_NATIVE_KERNEL, .host_code = 1) \
  X(clEnqueueMarkerWithWaitList, 4, .type = CL_COMMAND_MARKER) \
  X(clEnqueueBarrierWithWaitList, 4, .type = CL_COMMAND_BARRIER) \
  X(clEnqueueSVMMemcpy, 8, .type = CL_COMMAND_SVM_MEMCPY, .blocks = 1, .size = 4) \
  X(clEnqueueSVMMemFill, 8, .type = CL_COMMAND_SVM_MEMFILL, .size = 4) \
  X(clEnqueueSVMMap, 8, .type = CL_COMMAND_SVM_MAP, .blocks = 1, .size = 4) \
  X(clEnqueueSVMUnmap, 5, .type = CL_COMMAND_SVM_UNMAP) \
  X(clEnqueueSVMMigrateMem, 8, .type = CL_COMMAND_SVM_MIGRATE_MEM)

/* The calls that have hooks of their own only. */
#define OTHER_CALLS(X) \
  X(clEnqueueNDRangeKernel, 9, PLAIN) X(clEnqueueTask, 5, PLAIN) X(clGetExtensionFunctionAddress, 1, PLAIN) \
  X(clGetExtensionFunctionAddressForPlatform, 2, PLAIN)
// clang-format on

static size_t bytes_of(const call *self, const word *a) {
  if (self->size) return (size_t)a[self->size];
  const size_t *region = self->region ? a[self->region] : NULL;
  if (!region) return 0;
  size_t element = 1;
  if (self->image) driver.clGetImageInfo(a[self->image], CL_IMAGE_ELEMENT_SIZE, sizeof element, &element, NULL);
  return region[0] * region[1] * region[2] * element;
}

static word call_driver(const call *self, const word *a) {
  word (*next)(word, word, word, word, word, word, word, word, word, word, word, word, word, word);
  memcpy(&next, (const char *)&driver + self->slot, sizeof next);
  return next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

/* Every command's last arguments are the length of its wait list, that list and its event. */
static word forward_command(const call *self, word *a, const cl_int *status) {
  size_t event = self->count - (self->creates ? 2 : 1);
  command enqueued = {.call = self->name, .type = self->type, .bytes = bytes_of(self, a), .gives_event = a[event]};
  enqueued.blocks = self->blocks && (cl_bool)(uintptr_t)a[self->blocks];
  enqueued.after = a[event - 1];
  enqueued.after_count = (cl_uint)(uintptr_t)a[event - 2];
  bool maps_to_write = self->creates && (uintptr_t)a[MAP_FLAGS] != CL_MAP_READ;
  for (size_t i = 0; i < COUNT(self->memory) && !(i && maps_to_write); i += 2) {
    int64_t *side = &enqueued.transfer[maps_to_write ? 2 : i];
    side[0] = self->memory[i] ? memory_id(a[self->memory[i]]) : 0;
    side[1] = self->memory[i + 1] ? (intptr_t)a[self->memory[i + 1]] : -1;
  }
  a[event] = begin_command(&enqueued, find_queue(a[0]), a[event]);
  word result = call_driver(self, a);
  end_command(&enqueued, self->creates ? *status : (cl_int)(intptr_t)result);
  return result;
}

static void note_slow_call(const call *self, int64_t began, word made) {
  if (made && self->makes_memory) {
    note_memory_object(self->name, made, began, 0);
    return;
  }
  int64_t ended = now();
  if (self->builds || ended - began > LONG_CALL)
    log_write(RECORD_CALL, NUMBERS(began, ended, thread_number(), find_place()->id), TEXTS(text_of(self->name)));
  if (made) note_object(self->name, made);
}

static word forward(const call *self, const word given[MOST_ARGUMENTS]) {
  word a[MOST_ARGUMENTS];
  memcpy(a, given, sizeof a);
  size_t last = self->count - 1;
  cl_int own = CL_SUCCESS;
  cl_int *status = self->creates && a[last] ? a[last] : &own;
  if (self->creates) a[last] = status;
  if (self->host_code && a[self->host_code]) commands_may_need_host = true;
  if (self->type) return forward_command(self, a, status);
  if (self->references) count_reference(a[0], self->references);
  int64_t began = (self->creates || self->may_be_slow || self->builds) && settings.sample ? now() : 0;
  word result = call_driver(self, a);
  if (began) note_slow_call(self, began, self->creates ? result : NULL);
  cl_int code = self->creates ? *status : (cl_int)(intptr_t)result;
  if (code != CL_SUCCESS) log_failed_call(self->name, code, a, self->count, result);
  return result;
}

/* With the type `word` these are parameters, and with none they are arguments. */
#define WORDS_1(type) type a0
#define WORDS_2(type) WORDS_1(type), type a1
#define WORDS_3(type) WORDS_2(type), type a2
#define WORDS_4(type) WORDS_3(type), type a3
#define WORDS_5(type) WORDS_4(type), type a4
#define WORDS_6(type) WORDS_5(type), type a5
#define WORDS_7(type) WORDS_6(type), type a6
#define WORDS_8(type) WORDS_7(type), type a7
#define WORDS_9(type) WORDS_8(type), type a8
#define WORDS_10(type) WORDS_9(type), type a9
#define WORDS_11(type) WORDS_10(type), type a10
#define WORDS_12(type) WORDS_11(type), type a11
#define WORDS_13(type) WORDS_12(type), type a12
#define WORDS_14(type) WORDS_13(type), type a13

#define DEFINE(function, count, ...)                                                                                   \
  static word log_##function(WORDS_##count(word)) {                                                                    \
    static const call self = {#function, offsetof(cl_icd_dispatch, function), count, __VA_ARGS__};                     \
    return forward(&self, (word[MOST_ARGUMENTS]){WORDS_##count()});                                                    \
  }
CALLS(DEFINE)

/* The program calls an extension's function at the driver itself, so the profile can only say what it may lack. */
static void *note_extension(const char *name, void *function) {
  if (function && strncmp(name, "clEnqueue", strlen("clEnqueue")) == 0)
    log_write(RECORD_EXTENSION, NUMBERS(now()), TEXTS(text_of(name)));
  return function;
}

static void *find_extension(const char *name) {
  return note_extension(name, driver.clGetExtensionFunctionAddress(name));
}

static void *find_platform_extension(cl_platform_id platform, const char *name) {
  return note_extension(name, driver.clGetExtensionFunctionAddressForPlatform(platform, name));
}

void hook_calls(cl_icd_dispatch *table) {
  table->clGetExtensionFunctionAddress = find_extension;
  table->clGetExtensionFunctionAddressForPlatform = find_platform_extension;
#define HOOK(function, ...) table->function = CAST(table->function, log_##function);
  CALLS(HOOK)
}

/* A call does not say which loader it came through, so each loader gets entry points of its own. */
#define ENTRY_POINT(loader, function, count)                                                                           \
  static word enter_##loader##_##function(WORDS_##count(word)) {                                                       \
    driver_table = &loader_tables[loader];                                                                             \
    return CAST(&enter_##loader##_##function, hooks.function)(WORDS_##count());                                        \
  }
#define ENTRY_NAME(loader, function, count) CAST(table->function, enter_##loader##_##function),
#define FOR_LOADERS(X, ...)                                                                                            \
  X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__)
#define ENTRY_POINTS(function, count, ...)                                                                             \
  FOR_LOADERS(ENTRY_POINT, function, count)                                                                            \
  static word enter_##function(WORDS_##count(word)) {                                                                  \
    return (needs_table ? enter_0_##function : CAST(&enter_##function, hooks.function))(WORDS_##count());              \
  }
CALLS(ENTRY_POINTS)
OTHER_CALLS(ENTRY_POINTS)

void set_entry_points(cl_icd_dispatch *table, size_t loader) {
#define SET(function, count, ...)                                                                                      \
  if (hooks.function)                                                                                                  \
    table->function =                                                                                                  \
        !needs_table ? CAST(table->function, enter_##function)                                                         \
                     : (__typeof__(table->function)[MOST_LOADERS]){FOR_LOADERS(ENTRY_NAME, function, count)}[loader];
  CALLS(SET)
  OTHER_CALLS(SET)
}
