/* Intel's CPU runtime crashes when a failure reaches a command by two paths. A path is a user event in its wait list,
   or a command of another queue that is behind one. So on that driver, a command lists one user event of lucl's, its
   proxy, in place of all those. The proxy fails as soon as one of the user's events does, and completes with the last.
 */
#include "queue.h"

typedef struct lucl_proxy {
  struct lucl_proxy *next;
  cl_event handle;
  lucl_user_events *user_events;
} proxy;

static void add_proxy(lua_State *L, lucl_command *command) {
  proxy *made = malloc(sizeof *made);
  if (!made) lucl_error(L, "not enough memory");
  cl_int code = CL_SUCCESS;
  cl_event handle = clCreateUserEvent(command->stream->context, &code);
  if (code != CL_SUCCESS) {
    free(made);
    lucl_raise(L, code, "clCreateUserEvent", NULL);
  }
  lucl_state *state = command->stream->state;
  *made = (proxy){state->proxies, handle, NULL};
  state->proxies = command->proxy = made;
  command->wait_list[command->wait_count++] = handle;
}

void lucl_wait_through_proxy(lua_State *L, lucl_command *command, const lucl_event *event) {
  lucl_stream *stream = command->stream;
  if (!command->proxy) add_proxy(L, command);
  lucl_depend_on(L, &command->proxy->user_events, event->user_events);
  if (!event->stream || event->stream == stream) return;
  /* The command must still wait for the other queue's. A marker before it does that, since this queue runs in order and
     passes no failure on. The marker stays even if the command is refused, so its user events are recorded here. */
  lucl_depend_on(L, &stream->user_events, event->user_events);
  lucl_depend_on(L, &stream->barrier, event->user_events);
  LUCL_CALL(L, clEnqueueMarkerWithWaitList, stream->handle, 1, &event->handle, NULL);
  stream->busy = true;
  stream->last = NULL;
}

void lucl_end_proxies(lucl_state *state) {
  for (proxy **link = &state->proxies, *one = NULL; (one = *link);) {
    cl_int status = lucl_user_events_status(one->user_events);
    if (status > CL_COMPLETE || clSetUserEventStatus(one->handle, status) != CL_SUCCESS) {
      link = &one->next;
      continue;
    }
    *link = one->next;
    clReleaseEvent(one->handle);
    lucl_user_events_drop(one->user_events);
    free(one);
  }
}
