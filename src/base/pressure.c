/* The collector sees a buffer as a few dozen bytes. This makes it run as if it saw the memory behind them. */
#include "base.h"

#define LEAST_ALLOWANCE ((size_t)192 << 20)

static size_t heap_bytes(lua_State *L) { return (size_t)lua_gc(L, LUA_GCCOUNT) * 1024; }

bool lucl_collect_young(lua_State *L) {
  /* Inside a finalizer this gives -1. */
  if (lua_gc(L, LUA_GCISRUNNING) != 1) return false;
  /* More debt than the generational collector allows between minor collections. A step of 0 would also start one,
     but would put off major collections for ever. */
  lua_gc(L, LUA_GCSTEP, lua_gc(L, LUA_GCCOUNT) / 4 + 1);
  return true;
}

void lucl_collect(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT);
  lucl_state *state = lucl_state_of(L);
  state->reap(state);
  if (state->free_spares) state->free_spares(state);
}

void lucl_before_allocating(lua_State *L, size_t bytes) {
  lucl_state *state = lucl_state_of(L);
  if (state->memory.held < state->memory.kept) state->memory.kept = state->memory.held;
  size_t grown = state->memory.held - state->memory.kept;
  if (!grown || grown + bytes <= LEAST_ALLOWANCE + state->memory.kept / 4) return;
  state->reap(state);
  if (!lucl_collect_young(L)) return;
  /* A full collection takes time in proportion to the heap, so it waits until as much could be gained. */
  grown = state->memory.held > state->memory.kept ? state->memory.held - state->memory.kept : 0;
  if (grown + bytes <= LEAST_ALLOWANCE / 2 + bytes / 2 || grown < heap_bytes(L)) return;
  lua_gc(L, LUA_GCCOLLECT);
  state->reap(state);
  state->memory.kept = state->memory.held;
}
