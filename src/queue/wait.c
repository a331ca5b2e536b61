/* Waiting for the device, in a way that Ctrl-C can end. No signal interrupts clWaitForEvents, so lucl calls it only
   once the command is known to have ended. */
#include "queue.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { SLICE_NS = 20000000, SPIN_NS = 20000000, NAP_NS = 50000, SLOTS = 64, COMMANDS_AHEAD = 4096 };
#define FREED_AHEAD ((size_t)128 << 20)

/* Shared by all states. A driver's callback may come after its waiter has gone, so it gets a number, not a pointer. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t woken = PTHREAD_COND_INITIALIZER;
static uintptr_t tickets, called[SLOTS];

bool lucl_interrupt_pending(lua_State *L) {
  /* The interpreter answers SIGINT with a hook for every event, to run at the next instruction. */
  enum { EVERY_EVENT = LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT };
  lua_State *main = lucl_state_of(L)->main;
  return (lua_gethookmask(main) & EVERY_EVENT) == EVERY_EVENT && lua_gethookcount(main) == 1;
}

void lucl_interrupt(lua_State *L) {
  lua_sethook(lucl_state_of(L)->main, NULL, 0, 0);
  /* The REPL may want to set its own hook again. */
  if (lua_getfield(L, LUA_REGISTRYINDEX, "lucl.interrupted") == LUA_TFUNCTION) lua_call(L, 0, 0);
  lucl_error(L, "interrupted!");
}

cl_int lucl_event_status(cl_event event) {
  cl_int status = CL_QUEUED;
  cl_int code = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  return code == CL_SUCCESS ? status : code;
}

static void CL_CALLBACK wake(cl_event event, cl_int status, void *ticket) {
  (void)event;
  (void)status;
  pthread_mutex_lock(&lock);
  called[(uintptr_t)ticket % SLOTS] = (uintptr_t)ticket;
  pthread_mutex_unlock(&lock);
  pthread_cond_broadcast(&woken);
}

/* This and the two other ways to wait return false for Ctrl-C. Sleeping leaves the cores to a CPU device. */
static bool sleep_until_ended(lua_State *L, cl_event event) {
  uintptr_t ticket = __atomic_add_fetch(&tickets, 1, __ATOMIC_RELAXED);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  clSetEventCallback(event, CL_COMPLETE, wake, (void *)ticket);
  for (;;) {
    int64_t until = lucl_now() + SLICE_NS;
    struct timespec deadline = {until / 1000000000, until % 1000000000};
    pthread_mutex_lock(&lock);
    if (called[ticket % SLOTS] != ticket) pthread_cond_clockwait(&woken, &lock, CLOCK_MONOTONIC, &deadline);
    bool ended = called[ticket % SLOTS] == ticket;
    pthread_mutex_unlock(&lock);
    if (ended || lucl_event_status(event) <= CL_COMPLETE) return true;
    if (lucl_interrupt_pending(L)) return false;
  }
}

/* For GPUs. NVIDIA calls a callback long after the command has ended, and its own wait polls too. */
static bool poll_until_ended(lua_State *L, cl_event event) {
  for (int64_t start = lucl_now(); lucl_event_status(event) > CL_COMPLETE;) {
    if (lucl_now() - start < SPIN_NS) continue;
    if (lucl_interrupt_pending(L)) return false;
    nanosleep(&(struct timespec){0, NAP_NS}, NULL);
  }
  return true;
}

static void *wait_and_release(void *event) {
  clWaitForEvents(1, (cl_event[]){event});
  clReleaseEvent(event);
  return NULL;
}

/* rusticl locks an event while its command runs, so any call on it blocks. Another thread makes that call. */
static bool wait_in_thread(lua_State *L, cl_event event) {
  if (clRetainEvent(event) != CL_SUCCESS) return true;
  pthread_t thread;
  if (pthread_create(&thread, NULL, wait_and_release, event)) {
    clReleaseEvent(event);
    return true;
  }
  while (!lucl_interrupt_pending(L)) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + SLICE_NS) / 1000000000;
    deadline.tv_nsec = (deadline.tv_nsec + SLICE_NS) % 1000000000;
    if (pthread_timedjoin_np(thread, NULL, &deadline) == 0) return true;
  }
  pthread_detach(thread);
  return false;
}

static bool wait_until_ended(lua_State *L, const lucl_stream *stream, cl_event event) {
  if (stream->quirks.runs_in_flush) return true;
  if (!stream->quirks.blocks_status_queries && lucl_event_status(event) <= CL_COMPLETE) return true;
  clFlush(stream->handle); /* If this fails, so does the command, or the next call of the driver. */
  if (stream->quirks.blocks_status_queries) return wait_in_thread(L, event);
  return stream->on_host ? sleep_until_ended(L, event) : poll_until_ended(L, event);
}

cl_int lucl_await(lua_State *L, lucl_stream *stream, cl_event event) {
  bool prints = stream->state->prints;
  if (prints) fflush(stdout);
  if (!wait_until_ended(L, stream, event)) {
    stream->interrupted = true;
    return LUCL_INTERRUPTED;
  }
  cl_int code = clWaitForEvents(1, &event);
  cl_int status = lucl_event_status(event);
  if (prints) fflush(stdout);
  return status < 0 ? status : code;
}

void lucl_check_can_wait(lua_State *L, const lucl_user_events *user_events, const char *call) {
  if (lucl_user_events_status(user_events) < 0)
    lucl_raise(L, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, call,
               "a command did not run, because a user event that it waited for has failed");
  if (lucl_user_events_open(user_events))
    lucl_error(
        L, "this wait would never end: it depends on a user event that is not complete; call its :complete() first");
}

void lucl_finish(lua_State *L, lucl_stream *stream) {
  if (lucl_user_events_open(stream->user_events)) lucl_check_can_wait(L, stream->user_events, "clFinish");
  bool user_event_failed = lucl_user_events_status(stream->user_events) < 0;
  cl_int status = CL_COMPLETE;
  if (stream->last && !stream->out_of_order && !user_event_failed) {
    status = lucl_await(L, stream, stream->last->handle);
  } else if (stream->busy) {
    cl_event marker = NULL;
    LUCL_CALL(L, clEnqueueMarkerWithWaitList, stream->handle, 0, NULL, &marker);
    status = lucl_await(L, stream, marker);
    clReleaseEvent(marker);
  }
  if (status == LUCL_INTERRUPTED) lucl_interrupt(L);
  cl_int code = lucl_block_until_idle(stream);
  if (stream->state->prints) fflush(stdout);
  stream->busy = stream->interrupted = false;
  stream->last = NULL;
  if (stream->checkpoint) clReleaseEvent(stream->checkpoint);
  stream->checkpoint = NULL;
  lucl_user_events_drop(stream->user_events);
  stream->user_events = NULL;
  lucl_user_events_drop(stream->barrier);
  stream->barrier = NULL;
  lucl_reap_some(stream->state);
  if (user_event_failed) status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  lucl_check_code(L, status < 0 ? status : code, "clFinish");
}

void lucl_throttle(lua_State *L, lucl_stream *stream) {
  /* The driver keeps each command, and each dropped buffer that one uses, until it has run. */
  size_t freed = stream->state->memory.freed;
  if (++stream->since_checkpoint < COMMANDS_AHEAD && freed - stream->freed_at_checkpoint < FREED_AHEAD) return;
  stream->since_checkpoint = 0;
  stream->freed_at_checkpoint = freed;
  if (!stream->busy || lucl_user_events_status(stream->user_events) != CL_COMPLETE) return;
  cl_event earlier = stream->checkpoint;
  if (clEnqueueMarkerWithWaitList(stream->handle, 0, NULL, &stream->checkpoint) != CL_SUCCESS)
    stream->checkpoint = NULL;
  if (!earlier) return;
  cl_int status = lucl_await(L, stream, earlier);
  clReleaseEvent(earlier);
  if (status == LUCL_INTERRUPTED) lucl_interrupt(L);
}
