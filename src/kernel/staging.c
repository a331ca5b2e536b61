/* Holding a launch at the moment it would start. PoCL compiles a kernel again at its first launch, and then calls the
   event's CL_RUNNING callbacks on the thread that is about to run it. Blocking there lets a worker do that compilation
   ahead of time, without the kernel running before its turn. */
#include "kernel.h"

#include <errno.h>
#include <unistd.h>

static void CL_CALLBACK wait_for_pipe(cl_event event, cl_int status, void *descriptor) {
  (void)event;
  (void)status;
  char byte;
  while (read((int)(intptr_t)descriptor, &byte, 1) < 0 && errno == EINTR) continue;
  close((int)(intptr_t)descriptor);
}

/* core.hold_launch(event, descriptor): the launch, which must not be ready yet, waits until the other end of this pipe
   is closed. Takes the descriptor over. */
static int hold_launch(lua_State *L) {
  intptr_t descriptor = (int)luaL_checkinteger(L, 2);
  const lucl_event *event = lucl_check(L, 1, &lucl_event_class);
  if (!event->handle) lucl_error(L, "the launch has ended");
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): a callback's data is a pointer. */
  LUCL_CALL(L, clSetEventCallback, event->handle, CL_RUNNING, wait_for_pipe, (void *)descriptor);
  return 0;
}

void lucl_open_staging(lua_State *L) {
  static const luaL_Reg functions[] = {{"hold_launch", hold_launch}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
