/* The list of the events that hold a driver's event, and keeping it short. With a large Lua heap the collector runs
   rarely, and hundreds of thousands of dropped events would pile up in the driver. */
#include "queue.h"

enum { TRIM_EVERY = 256, MOST_HELD = 4096, MOST_SKIPPED = 4, STEP_SHARE = 10, RELEASE_NS = 1000 };

static void link_newest(lucl_event *event) {
  lucl_state *state = event->object.state;
  event->older = state->events.newest;
  event->newer = NULL;
  *(event->older ? &event->older->newer : &state->events.oldest) = event;
  state->events.newest = event;
  state->events.count++;
}

static void unlink_event(lucl_event *event) {
  lucl_state *state = event->object.state;
  *(event->older ? &event->older->newer : &state->events.oldest) = event->newer;
  *(event->newer ? &event->newer->older : &state->events.newest) = event->older;
  state->events.count--;
}

void lucl_event_track(lucl_event *event) {
  event->status = CL_QUEUED;
  link_newest(event);
}

void lucl_event_release_handle(lucl_event *event) {
  if (!event->handle) return;
  lucl_stream *stream = event->stream;
  unlink_event(event);
  clReleaseEvent(event->handle);
  event->handle = NULL;
  event->stream = NULL;
  if (stream && stream->last == event) stream->last = NULL;
  lucl_stream_drop(stream);
}

void lucl_event_settle(lucl_event *event, cl_int status) {
  static const cl_profiling_info names[] = {CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT,
                                            CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END};
  event->status = status;
  event->stamp_error = status == CL_COMPLETE && event->profiled ? CL_SUCCESS : CL_PROFILING_INFO_NOT_AVAILABLE;
  for (int i = 0; i < 4 && event->stamp_error == CL_SUCCESS; i++)
    event->stamp_error = clGetEventProfilingInfo(event->handle, names[i], sizeof(cl_ulong), &event->stamps[i], NULL);
  lucl_event_release_handle(event);
}

cl_int lucl_event_poll(lucl_event *event) {
  if (!event->handle) return event->status;
  if (lucl_user_events_status(event->user_events) < 0) return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  return lucl_event_status(event->handle);
}

void lucl_trim_events(lua_State *L, lucl_state *state) {
  if (++state->events.made % TRIM_EVERY || state->events.count <= TRIM_EVERY) return;
  /* First let the collector release dropped events, which on NVIDIA costs a tenth of settling them. Its time, less what
     those releases should take, is kept to about 1 / STEP_SHARE of the wall time. Then settle the oldest. */
  int64_t now = lucl_now();
  if (now >= state->events.next_step && lucl_collect_young(L)) {
    int64_t end = lucl_now();
    state->events.next_step = end + STEP_SHARE * (end - now - RELEASE_NS * (int64_t)state->events.made);
    state->events.made = 0;
  }
  for (int skips = MOST_SKIPPED; skips && state->events.count > MOST_HELD;) {
    lucl_event *event = state->events.oldest;
    if (lucl_event_status(event->handle) == CL_COMPLETE && lucl_user_events_status(event->user_events) == CL_COMPLETE) {
      lucl_event_settle(event, CL_COMPLETE);
    } else {
      unlink_event(event);
      link_newest(event);
      skips--;
    }
  }
}
