/* Ending a Lua state, or the process, with commands in flight. PoCL may crash if the process exits while it compiles
   or runs, so they are waited for. Intel hangs in exit while a kernel spins, so after Ctrl-C they are abandoned. */
#include "queue.h"

#include <stdio.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *module);
extern void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

static void leave_at_once(int status, void *unused) {
  (void)unused;
  fflush(NULL);
  _exit(status);
}

/* Fails the open user events, and finishes every stream. Returns false if Ctrl-C has left a command running. */
static bool drain(lucl_state *state) {
  for (lucl_event *event = state->events.oldest; event; event = event->newer)
    if (!event->stream) lucl_end_user_event(event, LUCL_USER_FAILURE);
  fflush(stdout);
  for (lucl_stream *stream = state->streams; stream; stream = stream->next) {
    if (stream->interrupted) {
      on_exit(leave_at_once, NULL);
      return false;
    }
  }
  for (lucl_stream *stream = state->streams; stream; stream = stream->next) {
    if (stream->busy) lucl_block_until_idle(stream);
    stream->busy = false;
  }
  return true;
}

void lucl_shut_down(lucl_state *state) {
  state->closed = true;
  if (state->exit_handle) *state->exit_handle = NULL;
  /* A deferred call may enqueue another command, such as the unmap of pinned memory. */
  while (drain(state))
    if (!lucl_close_pending(state)) break;
}

static void at_exit(void *payload) {
  lucl_state **handle = payload;
  if (*handle) {
    drain(*handle);
    (*handle)->exit_handle = NULL;
  }
  free(handle);
}

void lucl_watch_exit(lucl_state *state) {
  /* os.exit need not close the state. The main thread's destructors run before every atexit handler, even those that
     a driver's compiler registers later. */
  if (state->exit_handle || gettid() != getpid()) return;
  state->exit_handle = malloc(sizeof state);
  if (!state->exit_handle) return;
  *state->exit_handle = state;
  __cxa_thread_atexit_impl(at_exit, state->exit_handle, &__dso_handle);
}
