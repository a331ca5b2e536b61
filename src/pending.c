/* What must stay alive until a command has ended. Nothing here runs on a driver's thread. */
#include "lucl.h"

typedef struct lucl_pending {
  struct lucl_pending *next;
  cl_event event;
  void (*done)(void *);
  void *payload;
} pending;

bool lucl_defer(lucl_state *state, cl_event event, void (*done)(void *), void *payload) {
  pending *entry = malloc(sizeof *entry);
  if (!entry) return false;
  if (event && clRetainEvent(event) != CL_SUCCESS) event = NULL;
  *entry = (pending){NULL, event, done, payload};
  *(state->pending.last ? &state->pending.last->next : &state->pending.first) = entry;
  state->pending.last = entry;
  state->pending.count++;
  return event != NULL;
}

static bool has_ended(const lucl_state *state, cl_event event) {
  if (!event) {
    const lucl_stream *stream = state->streams;
    while (stream && !stream->busy) stream = stream->next;
    return !stream;
  }
  cl_int status = CL_QUEUED;
  return clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL) == CL_SUCCESS &&
         status <= CL_COMPLETE;
}

static void free_entry(pending *entry) {
  if (entry->event) clReleaseEvent(entry->event);
  free(entry);
}

/* PoCL touches a failed event whenever a command that it waited for ends, even once it is freed. */
static void discard(lucl_state *state, pending *entry) {
  if (!entry->event || !state->pending.may_fail || lucl_event_status(entry->event) >= 0) return free_entry(entry);
  entry->next = state->pending.failed;
  state->pending.failed = entry;
}

/* Stops after `patience` entries that have not ended. The first `ended` entries are known to have. */
static void reap(lucl_state *state, size_t patience, size_t ended) {
  if (state->pending.reaping) return;
  state->pending.reaping = true;
  pending *before = NULL, *entry = NULL;
  for (pending **link = &state->pending.first; patience && (entry = *link); ended -= ended > 0) {
    if (!ended && !has_ended(state, entry->event)) {
      before = entry, link = &entry->next, patience--;
      continue;
    }
    *link = entry->next;
    if (state->pending.last == entry) state->pending.last = before;
    state->pending.count--;
    entry->done(entry->payload); /* may add entries */
    discard(state, entry);
  }
  state->pending.reaping = false;
}

void lucl_reap(lucl_state *state) {
  reap(state, SIZE_MAX, 0);
  state->pending.reap_at = 2 * state->pending.count + 64;
}

void lucl_reap_some(lucl_state *state) {
  if (state->pending.count > state->pending.reap_at)
    lucl_reap(state);
  else if (state->pending.count)
    reap(state, 4, 0);
}

bool lucl_close_pending(lucl_state *state) {
  size_t count = state->pending.count;
  reap(state, 1, count);
  for (pending *entry = NULL; !count && (entry = state->pending.failed); free_entry(entry))
    state->pending.failed = entry->next;
  return count > 0;
}
