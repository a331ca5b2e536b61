/* Waiting for a command inside one of the program's calls, which the program expects to return at once. The command may
   depend on the program: on a user event that it sets later, or on a callback that holds up the driver's thread while
   it waits for a lock. So the layer counts both, and gives up a wait during which either lasts. */
#include "plan.h"

#include "../device/quirks.h"

#include <unistd.h>

#define PATIENCE 2000000000 /* nanoseconds */

typedef void (*event_callback)(cl_event, cl_int, void *);
typedef void (*memory_callback)(cl_mem, void *);

typedef struct {
  event_callback on_event;
  memory_callback on_memory;
  void *data;
} callback;

_Atomic bool commands_may_need_host;

static _Atomic int64_t open_user_events, running_callbacks;
static _Thread_local int callback_depth;

bool is_in_callback(void) { return callback_depth > 0; }

/* A flush of such a queue never returns while one of its commands waits for a user event. */
static bool runs_in_flush(cl_command_queue queue) {
  cl_device_id device = NULL;
  lucl_quirks quirks;
  driver.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  lucl_read_quirks(&quirks, device, driver.clGetDeviceInfo, driver.clGetPlatformInfo);
  return quirks.runs_in_flush;
}

cl_int await_event(cl_event event, bool may_be_gated) {
  cl_command_queue queue = NULL;
  cl_int error = driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
  if (queue && may_be_gated && open_user_events > 0 && runs_in_flush(queue)) return CL_QUEUED;
  if (queue) driver.clFlush(queue);
  int64_t began = now();
  int64_t last_free = began; /* when the program last held nothing up */
  while (!error) {
    cl_int status = CL_QUEUED;
    error = driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status <= CL_COMPLETE) return status;
    bool may_be_held = running_callbacks > 0 || (may_be_gated && (open_user_events > 0 || commands_may_need_host));
    if (!may_be_held || status == CL_RUNNING) last_free = now();
    if (now() - last_free > PATIENCE) return CL_QUEUED;
    usleep(now() - began < 10000000 ? 20 : 1000);
  }
  return error;
}

/* A driver calls each callback once. */
static void run_callback(callback *self, void *object, cl_int status) {
  running_callbacks++;
  callback_depth++;
  if (self->on_event) self->on_event(object, status, self->data);
  if (self->on_memory) self->on_memory(object, self->data);
  callback_depth--;
  running_callbacks--;
  free(self);
}

static void on_event(cl_event event, cl_int status, void *self) { run_callback(self, event, status); }
static void on_memory(cl_mem memory, void *self) { run_callback(self, memory, CL_COMPLETE); }

static cl_int set_event_callback(cl_event event, cl_int when, event_callback function, void *data) {
  callback *wrapped = function ? malloc(sizeof *wrapped) : NULL;
  if (!wrapped) return logged.clSetEventCallback(event, when, function, data);
  *wrapped = (callback){.on_event = function, .data = data};
  cl_int status = logged.clSetEventCallback(event, when, on_event, wrapped);
  if (status != CL_SUCCESS) free(wrapped);
  return status;
}

static cl_int set_destructor_callback(cl_mem memory, memory_callback function, void *data) {
  callback *wrapped = function ? malloc(sizeof *wrapped) : NULL;
  if (!wrapped) return logged.clSetMemObjectDestructorCallback(memory, function, data);
  *wrapped = (callback){.on_memory = function, .data = data};
  cl_int status = logged.clSetMemObjectDestructorCallback(memory, on_memory, wrapped);
  if (status != CL_SUCCESS) free(wrapped);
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

void hook_callbacks(cl_icd_dispatch *table) {
  table->clSetEventCallback = set_event_callback;
  table->clSetMemObjectDestructorCallback = set_destructor_callback;
  table->clCreateUserEvent = create_user_event;
  table->clSetUserEventStatus = set_user_event_status;
}
