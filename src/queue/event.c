/* Events: waiting for a command, and how long it took. */
#include "queue.h"

enum { QUEUED, SUBMITTED, STARTED, ENDED };

lucl_event *lucl_new_event(lua_State *L, lucl_state *state, const char *kind) {
  lucl_event *event = lucl_new_in(L, state, &lucl_event_class, 0);
  event->kind = kind;
  return event;
}

static lucl_event *check_event(lua_State *L) { return lucl_check(L, 1, &lucl_event_class); }

static const char *push_name(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_getiuservalue(L, index, LUCL_NAME_VALUE) == LUA_TSTRING) return lua_tostring(L, -1);
  lua_pop(L, 1);
  return lua_pushstring(L, ((lucl_event *)lua_touserdata(L, index))->kind);
}

/* This does not settle the event: that takes four queries, for timestamps that few callers want. */
void lucl_wait_event(lua_State *L, int index) {
  index = lua_absindex(L, index);
  lucl_event *event = lucl_check(L, index, &lucl_event_class);
  lucl_state *state = event->object.state;
  if (event->handle && event->status > CL_COMPLETE) {
    lucl_check_can_wait(L, event->user_events, "clWaitForEvents");
    lucl_stream *stream = event->stream;
    int64_t began = state->observed ? lucl_now() : 0;
    cl_int status = lucl_await(L, stream, event->handle);
    if (status == LUCL_INTERRUPTED) lucl_interrupt(L);
    event->status = status;
    /* The stream is idle if this was its last command, except after a failure: PoCL then ends commands out of order. */
    if (stream->last == event && !stream->out_of_order && lucl_user_events_status(stream->user_events) >= 0) {
      stream->busy = status != CL_COMPLETE;
      stream->interrupted = false;
    }
    lucl_reap_some(state);
    if (began) {
      lucl_observe_wait(L, push_name(L, index), began);
      lua_pop(L, 1);
    }
  }
  if (event->status == CL_COMPLETE) return;
  const char *meaning = event->status == LUCL_USER_FAILURE ? NULL : lucl_code_meaning(event->status);
  const char *name = strcmp(event->kind, "user") == 0 ? "the user event" : push_name(L, index);
  lucl_raise(L, event->status, "clWaitForEvents",
             lua_pushfstring(L, "%s failed%s%s", name, meaning ? ": " : "", meaning ? meaning : ""));
}

static int wait(lua_State *L) {
  lucl_wait_event(L, 1);
  lucl_run_handlers(L);
  lua_settop(L, 1);
  return 1;
}

/* cl.wait(events) */
static int wait_all(lua_State *L) {
  if (!lua_istable(L, 1)) {
    for (int i = lua_gettop(L); i > 1; i--) lucl_check(L, i, &lucl_event_class);
    for (int i = 1; i == 1 || i <= lua_gettop(L); i++) lucl_wait_event(L, i);
  } else {
    for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, 1); i <= count; i++) {
      lua_rawgeti(L, 1, i);
      lucl_wait_event(L, -1);
      lua_pop(L, 1);
    }
  }
  lucl_run_handlers(L);
  return 0;
}

static const lucl_event *check_stamps(lua_State *L) {
  lucl_event *event = check_event(L);
  const char *call = "clGetEventProfilingInfo";
  if (strcmp(event->kind, "user") == 0)
    lucl_raise(L, CL_PROFILING_INFO_NOT_AVAILABLE, call, "a user event has no times");
  if (!event->profiled)
    lucl_raise(L, CL_PROFILING_INFO_NOT_AVAILABLE, call,
               "this event has no times: its queue was made with profiling = false");
  lucl_wait_event(L, 1);
  if (check_event(L)->handle) lucl_event_settle(event, CL_COMPLETE);
  lucl_check_code(L, event->stamp_error, call);
  return event;
}

static int profile(lua_State *L) {
  static const char *const keys[] = {"queued", "submitted", "started", "ended"};
  const lucl_event *event = check_stamps(L);
  lucl_run_handlers(L);
  lua_createtable(L, 0, 4);
  for (int i = 0; i < 4; i++) {
    lucl_set_integer_field(L, keys[i], (lua_Integer)event->stamps[i]);
  }
  return 1;
}

/* What is wrong with the stamps, or NULL. A marker or a barrier does no work, and may take no time. */
static const char *fault_of(const lucl_event *event) {
  /* rusticl 22 stamps every command 0, 1, 2, 3. */
  if (event->stamps[STARTED] == STARTED && event->stamps[ENDED] == ENDED)
    return "the driver has no timer, and stamps every command 0, 1, 2, 3";
  if (event->stamps[ENDED] < event->stamps[STARTED]) return "the driver's timer says that it ended before it started";
  if (strcmp(event->kind, "marker") == 0 || strcmp(event->kind, "barrier") == 0) return NULL;
  if (event->stamps[STARTED] == 0) return "the driver's timer read zero";
  return event->stamps[ENDED] == event->stamps[STARTED] ? "it was too short for the driver's timer" : NULL;
}

static double seconds_of(const lucl_event *event) {
  return (double)(event->stamps[ENDED] - event->stamps[STARTED]) * 1e-9;
}

static int duration(lua_State *L) {
  const lucl_event *event = check_stamps(L);
  const char *fault = fault_of(event);
  if (fault)
    lucl_raise(L, CL_PROFILING_INFO_NOT_AVAILABLE, "clGetEventProfilingInfo",
               lua_pushfstring(L, "%s has no duration: %s", push_name(L, 1), fault));
  lucl_run_handlers(L);
  lua_pushnumber(L, seconds_of(event));
  return 1;
}

const char *lucl_status_name(cl_int status) {
  static const char *const names[] = {"complete", "running", "submitted", "queued"};
  return status < 0 ? "failed" : names[status & 3];
}

static int get_status(lua_State *L) {
  lucl_event *event = check_event(L);
  /* Without a flush, a loop that polls the status might never see the command start. */
  if (event->stream && event->status > CL_COMPLETE) lucl_flush(event->stream);
  cl_int status = lucl_event_poll(event);
  lucl_reap_some(event->object.state);
  lua_pushstring(L, lucl_status_name(status));
  return 1;
}

static int get_kind(lua_State *L) {
  lua_pushstring(L, check_event(L)->kind);
  return 1;
}
static int get_name(lua_State *L) {
  check_event(L);
  push_name(L, 1);
  return 1;
}

static int get_bytes(lua_State *L) {
  size_t bytes = check_event(L)->bytes;
  if (bytes) lua_pushinteger(L, (lua_Integer)bytes);
  return bytes != 0;
}

/* Waits, since the duration is what a person wants to see, unless a user event holds the command back. */
static int event_text(lua_State *L) {
  lucl_event *event = check_event(L);
  if (event->stream && event->status > CL_COMPLETE && lucl_user_events_status(event->user_events) == CL_COMPLETE) {
    cl_int status = lucl_await(L, event->stream, event->handle);
    if (status == LUCL_INTERRUPTED) lucl_interrupt(L);
    event->status = status;
  }
  if (event->handle && event->status <= CL_COMPLETE) lucl_event_settle(event, event->status);
  cl_int status = lucl_event_poll(event);
  bool is_user = strcmp(event->kind, "user") == 0;
  lua_settop(L, 1);
  if (is_user)
    lua_pushliteral(L, "user event");
  else
    push_name(L, 1);
  if (event->bytes) {
    lua_pushliteral(L, " ");
    lucl_push_bytes(L, (double)event->bytes);
  }
  lua_pushliteral(L, "  ");
  if (status < 0 && !is_user) {
    lua_pushfstring(L, "failed (%s)", lucl_code_name(status));
  } else if (status != CL_COMPLETE || is_user) {
    lua_pushfstring(L, "%s%s", lucl_status_name(status), is_user ? "" : ", behind a user event");
  } else if (event->stamp_error || fault_of(event)) {
    lua_pushfstring(L, "complete (no duration: %s)",
                    !event->profiled     ? "profiling is off"
                    : event->stamp_error ? lucl_code_name(event->stamp_error)
                                         : fault_of(event));
  } else if (lucl_push_seconds(L, seconds_of(event)) && event->bytes) {
    lua_pushliteral(L, "  ");
    lucl_push_rate(L, (double)event->bytes / seconds_of(event), "B/s");
  }
  lua_concat(L, lua_gettop(L) - 1);
  return 1;
}

static void release_event(lucl_object *object) {
  lucl_event *event = (lucl_event *)object;
  /* Nobody can complete a dropped user event, and what waits for it must not wait for ever. */
  if (event->handle && !event->stream) lucl_end_user_event(event, LUCL_USER_FAILURE);
  lucl_event_release_handle(event);
  lucl_user_events_drop(event->user_events);
  event->user_events = NULL;
}

static bool has_completed(const lucl_object *object) { return ((const lucl_event *)object)->status == CL_COMPLETE; }

const lucl_class lucl_event_class = {
    .name = "event",
    .size = sizeof(lucl_event),
    .user_values = 1,
    .methods = (const luaL_Reg[]){{"wait", wait}, {"profile", profile}, {"duration", duration}, {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"status", get_status},
                                 {"command_execution_status", get_status},
                                 {"kind", get_kind},
                                 {"command_type", get_kind},
                                 {"name", get_name},
                                 {"bytes", get_bytes},
                                 {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", event_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){{0}},
    .release = release_event,
    .has_completed = has_completed,
};

void lucl_open_event(lua_State *L) {
  lucl_register(L, &lucl_event_class);
  lucl_publish(L, (const luaL_Reg[]){{"wait", wait_all}, {NULL, NULL}});
}
