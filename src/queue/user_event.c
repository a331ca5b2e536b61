/* User events, with which a script holds commands back. */
#include "queue.h"

cl_int lucl_end_user_event(lucl_event *event, cl_int status) {
  if (event->status <= CL_COMPLETE) return CL_INVALID_OPERATION;
  cl_int code = clSetUserEventStatus(event->handle, status);
  if (code != CL_SUCCESS) return code;
  event->status = status;
  event->object.state->pending.may_fail |= status < 0;
  lucl_user_events_end(event->user_events, status);
  lucl_end_proxies(event->object.state);
  return CL_SUCCESS;
}

/* cl.user_event(context or queue) */
static int new_user_event(lua_State *L) {
  lua_settop(L, 1);
  lucl_event *event = lucl_new_event(L, lucl_state_of(L), "user");
  cl_context context = lucl_test(L, 1, &lucl_queue_class)
                           ? lucl_check_stream(L, 1)->context
                           : ((lucl_context *)lucl_check(L, 1, &lucl_context_class))->handle;
  event->user_events = lucl_user_events_new();
  if (!event->user_events) lucl_error(L, "not enough memory");
  cl_int code = CL_SUCCESS;
  cl_event handle = clCreateUserEvent(context, &code);
  lucl_check_code(L, code, "clCreateUserEvent");
  event->handle = handle;
  event->context = context;
  lucl_event_track(event);
  return 1;
}

static int end(lua_State *L, cl_int status) {
  lucl_event *event = lucl_check(L, 1, &lucl_event_class);
  if (strcmp(event->kind, "user") != 0) lucl_error(L, "only a user event can be completed or failed");
  if (event->status <= CL_COMPLETE)
    lucl_error(L, "this user event has already %s", event->status ? "failed" : "been completed");
  lucl_check_code(L, lucl_end_user_event(event, status), "clSetUserEventStatus");
  lua_settop(L, 1);
  return 1;
}

static int complete(lua_State *L) { return end(L, CL_COMPLETE); }
static int fail(lua_State *L) { return end(L, LUCL_USER_FAILURE); }

void lucl_open_user_event(lua_State *L) {
  lucl_add_methods(L, &lucl_event_class, (const luaL_Reg[]){{"complete", complete}, {"fail", fail}, {NULL, NULL}});
  lucl_publish(L, (const luaL_Reg[]){{"user_event", new_user_event}, {NULL, NULL}});
}
