/* Intel's CPU runtime crashes when a failure reaches a command twice. It comes from a user event, or from a command of
   another queue behind one. So there a command lists one user event of lucl's in place of all those: its joint, which
   fails with the first of the user's to fail, or completes with the last. */
#include "queue.h"

typedef struct lucl_joint {
  struct lucl_joint *next;
  cl_event handle;
  lucl_gates *gates;
} joint;

static void add_joint(lua_State *L, lucl_command *command) {
  joint *made = malloc(sizeof *made);
  if (!made) lucl_error(L, "not enough memory");
  cl_int code = CL_SUCCESS;
  cl_event handle = clCreateUserEvent(command->stream->context, &code);
  if (code != CL_SUCCESS) {
    free(made);
    lucl_raise(L, code, "clCreateUserEvent", NULL);
  }
  lucl_state *state = command->stream->state;
  *made = (joint){state->joints, handle, NULL};
  state->joints = command->joint = made;
  command->wait_list[command->wait_count++] = handle;
}

void lucl_wait_jointly(lua_State *L, lucl_command *command, const lucl_event *event) {
  lucl_stream *stream = command->stream;
  if (!command->joint) add_joint(L, command);
  lucl_join(L, &command->joint->gates, event->gates);
  if (!event->stream || event->stream == stream) return;
  /* The driver's queue is in order, and passes no failure along. The marker stays even if the command is refused. */
  lucl_join(L, &stream->gates, event->gates);
  lucl_join(L, &stream->barrier, event->gates);
  LUCL_CALL(L, clEnqueueMarkerWithWaitList, stream->handle, 1, &event->handle, NULL);
  stream->busy = true;
  stream->last = NULL;
}

void lucl_settle_joints(lucl_state *state) {
  for (joint **link = &state->joints, *one = NULL; (one = *link);) {
    cl_int status = lucl_gates_status(one->gates);
    if (status > CL_COMPLETE || clSetUserEventStatus(one->handle, status) != CL_SUCCESS) {
      link = &one->next;
      continue;
    }
    *link = one->next;
    clReleaseEvent(one->handle);
    lucl_gates_drop(one->gates);
    free(one);
  }
}
