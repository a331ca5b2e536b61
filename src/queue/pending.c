/* Calls that are deferred until a command has ended, mostly to free what it used. None runs on a driver's thread. */
#include "queue.h"

#include <stdatomic.h>

static atomic_size_t kept; /* failed events that were never released, in all states */

typedef struct lucl_pending {
  struct lucl_pending *next;
  cl_event event;
  void (*done)(void *);
  void *payload;
  bool may_end_early; /* the event may end before the commands that it stands for */
} pending;

static void add(lucl_state *state, cl_event event, bool may_end_early, void (*done)(void *), void *payload) {
  pending *entry = malloc(sizeof *entry);
  if (!entry) return;
  if (event && clRetainEvent(event) != CL_SUCCESS) event = NULL;
  for (lucl_stream *stream = state->streams; !event && stream; stream = stream->next) stream->unmarked = stream->busy;
  *entry = (pending){NULL, event, done, payload, may_end_early};
  *(state->pending.last ? &state->pending.last->next : &state->pending.first) = entry;
  state->pending.last = entry;
  state->pending.count++;
}

void lucl_defer(lucl_state *state, cl_event event, void (*done)(void *), void *payload) {
  add(state, event, false, done, payload);
}

void lucl_defer_to_marker(lucl_stream *stream, cl_event marker, void (*done)(void *), void *payload) {
  /* After a failure, PoCL lets later commands overtake those before it. */
  add(stream->state, marker, lucl_user_events_status(stream->user_events) < 0, done, payload);
}

/* Whether no stream is busy. This finishes each stream for which no event can tell: one whose commands a user event has
   failed, or on which the driver refused a marker. */
static bool all_idle(lucl_state *state) {
  bool idle = true;
  for (lucl_stream *stream = state->streams; stream; stream = stream->next) {
    bool in_doubt = stream->unmarked || lucl_user_events_status(stream->user_events) < 0;
    if (stream->busy && in_doubt && !stream->interrupted && !lucl_user_events_open(stream->user_events))
      stream->busy = stream->unmarked = lucl_block_until_idle(stream) != CL_SUCCESS;
    idle = idle && !stream->busy;
  }
  return idle;
}

/* rusticl blocks a query until the command has ended, and a command that Ctrl-C abandoned may never end. */
static bool query_may_hang(const lucl_state *state) {
  for (const lucl_stream *stream = state->streams; stream; stream = stream->next)
    if (stream->interrupted && stream->quirks.blocks_status_queries) return true;
  return false;
}

static bool has_ended(lucl_state *state, pending *entry) {
  if (query_may_hang(state)) return false;
  if (!entry->event) return all_idle(state);
  cl_int status = CL_QUEUED;
  if (clGetEventInfo(entry->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL) != CL_SUCCESS)
    return false;
  /* PoCL marks a command as failed while those before it still run, so that says nothing of them. */
  bool failed = status < 0 && state->pending.may_fail;
  return status <= CL_COMPLETE && (!(failed || entry->may_end_early) || all_idle(state));
}

/* An event that a user event has failed is never released. PoCL's threads still use it after clFinish has returned,
   and no call tells when they are done. */
static void discard(const lucl_state *state, pending *entry) {
  if (entry->event && state->pending.may_fail && lucl_event_status(entry->event) < 0)
    kept++;
  else if (entry->event)
    clReleaseEvent(entry->event);
  free(entry);
}

/* Makes the calls whose events have ended, from the oldest. It gives up after passing over `skips` others. The first
   `ended` entries are taken to have ended, without asking the driver. */
static void reap(lucl_state *state, size_t skips, size_t ended) {
  if (state->pending.reaping) return;
  state->pending.reaping = true;
  pending *before = NULL, *entry = NULL;
  for (pending **link = &state->pending.first; skips && (entry = *link); ended -= ended > 0) {
    if (!ended && !has_ended(state, entry)) {
      before = entry;
      link = &entry->next;
      skips--;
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
  return count > 0;
}

/* core.memory() -> bytes held by arrays and buffers, driver events held, things that wait for a command to end,
   events that the process keeps because a user event failed them */
static int memory(lua_State *L) {
  const lucl_state *state = lucl_state_of(L);
  lua_pushinteger(L, (lua_Integer)state->memory.held);
  lua_pushinteger(L, (lua_Integer)state->events.count);
  lua_pushinteger(L, (lua_Integer)state->pending.count);
  lua_pushinteger(L, (lua_Integer)kept);
  return 4;
}

void lucl_open_pending(lua_State *L) {
  lucl_state *state = lucl_state_of(L);
  state->reap = lucl_reap;
  state->reap_some = lucl_reap_some;
  state->shut_down = lucl_shut_down;
  lucl_set_function_field(L, "memory", memory);
}
