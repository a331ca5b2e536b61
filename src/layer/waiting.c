/* Waiting for a command inside one of the program's calls, which the program expects to return at once. The command may
   depend on the program: on a user event that it sets later, or on a callback that holds up the driver's thread while
   it waits for a lock. So the layer counts both, and gives up a wait during which either lasts. It also keeps
   other threads' commands from coming between a captured launch and the reading of its memory. */
#include "waiting.h"
#include "plan.h"

#include "../device/quirks.h"

#include <unistd.h>

/* Nanoseconds to wait where the program may be the cause: by a callback or a user event that some command waits for; by
   other code of its own; or by a user event that only an extension's command could be waiting for. */
#define PATIENCE 2000000000
#define PATIENCE_WITH_HOST 10000000000
#define MOST_PATIENCE 60000000000
#define TIME_TO_ENQUEUE 100000000 /* a call that has lasted longer is waiting, and its command is in the queue */

enum { OPEN = 1, AWAITED };

typedef void (*event_callback)(cl_event, cl_int, void *);
typedef void (*memory_callback)(cl_mem, void *);

typedef struct {
  event_callback on_event;
  memory_callback on_memory;
  void *data;
} callback;

_Atomic bool commands_may_need_host;

static map user_events; /* OPEN, AWAITED or 0 */
static _Atomic int64_t open_user_events, awaited_user_events, running_callbacks, holding_threads, enqueueing_threads;
static _Thread_local int callback_depth;
static _Thread_local bool is_holding;

bool is_in_callback(void) { return callback_depth > 0; }

void note_wait_list(cl_uint count, const cl_event *events) {
  for (cl_uint i = 0; events && i < count && open_user_events > 0; i++) {
    _Atomic int *state = map_get(&user_events, (uintptr_t)events[i]);
    if (state && atomic_compare_exchange_strong(state, &(int){OPEN}, AWAITED)) awaited_user_events++;
  }
}

void enter_command(const command *self) {
  note_wait_list(self->after_count, self->after);
  int64_t began = 0;
  for (enqueueing_threads++; holding_threads && !is_holding && !callback_depth; enqueueing_threads++) {
    if (!began) began = now();
    if (now() - began > PATIENCE) return;
    enqueueing_threads--;
    usleep(200);
  }
}

void leave_command(void) { enqueueing_threads--; }

void hold_other_threads(bool holds) {
  if (holds != is_holding) holding_threads += holds ? 1 : -1;
  is_holding = holds;
  for (int64_t began = now(); holds && enqueueing_threads > 0 && now() - began < TIME_TO_ENQUEUE;) usleep(50);
}

static int64_t patience(bool may_be_gated) {
  if (running_callbacks > 0 || (may_be_gated && awaited_user_events > 0)) return PATIENCE;
  if (may_be_gated && commands_may_need_host) return PATIENCE_WITH_HOST;
  return may_be_gated && open_user_events > 0 ? MOST_PATIENCE : 0;
}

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
  if (queue && may_be_gated && awaited_user_events > 0 && runs_in_flush(queue)) return CL_QUEUED;
  if (queue) driver.clFlush(queue);
  int64_t began = now();
  int64_t last_free = began; /* when the program last held nothing up */
  while (!error) {
    cl_int status = CL_QUEUED;
    error = driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status <= CL_COMPLETE) return status;
    int64_t longest = status == CL_RUNNING ? 0 : patience(may_be_gated);
    if (!longest) last_free = now();
    if (longest && now() - last_free > longest) return CL_QUEUED;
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
  _Atomic int *state = map_record(&user_events, (uintptr_t)event, sizeof *state);
  if (state) *state = OPEN;
  if (event) open_user_events++;
  return event;
}

static cl_int set_user_event_status(cl_event event, cl_int value) {
  cl_int status = logged.clSetUserEventStatus(event, value);
  if (status != CL_SUCCESS) return status;
  _Atomic int *state = map_get(&user_events, (uintptr_t)event);
  if (state && atomic_exchange(state, 0) == AWAITED) awaited_user_events--;
  open_user_events--;
  return status;
}

static cl_int enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event *events) {
  note_wait_list(count, events);
  return logged.clEnqueueWaitForEvents(queue, count, events);
}

void hook_callbacks(cl_icd_dispatch *table) {
  table->clSetEventCallback = set_event_callback;
  table->clSetMemObjectDestructorCallback = set_destructor_callback;
  table->clEnqueueWaitForEvents = enqueue_wait;
  table->clCreateUserEvent = create_user_event;
  table->clSetUserEventStatus = set_user_event_status;
}
