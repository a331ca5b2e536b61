/* Intel's CPU runtime crashes when a failure reaches a command twice: from two user events, or from one and a marker
   behind it. So there the user's events are never in a wait list. A command waits for one of lucl's, its joint, which
   fails with the first of them to fail, or completes with the last. A marker's joint always completes. */
#include "lucl.h"

typedef struct lucl_joint {
  struct lucl_joint *next;
  cl_event handle;
  lucl_gates *gates;
  bool may_fail;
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
  *made = (joint){state->joints, handle, NULL, !lucl_only_orders(command->event)};
  state->joints = command->joint = made;
  command->wait_list[command->wait_count++] = handle;
}

void lucl_wait_jointly(lua_State *L, lucl_command *command, lucl_gates *gates) {
  if (!command->joint) add_joint(L, command);
  if (!lucl_gates_join(&command->joint->gates, gates)) lucl_error(L, "not enough memory");
}

void lucl_settle_joints(lucl_state *state) {
  for (joint **link = &state->joints, *one = NULL; (one = *link);) {
    cl_int status = lucl_gates_status(one->gates);
    if (status > CL_COMPLETE || clSetUserEventStatus(one->handle, one->may_fail ? status : CL_COMPLETE) != CL_SUCCESS) {
      link = &one->next;
      continue;
    }
    *link = one->next;
    clReleaseEvent(one->handle);
    lucl_gates_drop(one->gates);
    free(one);
  }
}
