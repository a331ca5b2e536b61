/* What one Lua state knows of lucl, and how that ends. */
#include "base.h"

#include <signal.h>
#include <time.h>

static const char state_key = 0;

lucl_state *lucl_state_of(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
  lucl_state *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state;
}

int lucl_start_thread(pthread_t *thread, void *(*run)(void *), void *data) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(thread, NULL, run, data);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

int64_t lucl_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static int now(lua_State *L) {
  lua_pushnumber(L, (double)lucl_now() * 1e-9);
  return 1;
}

/* The state is older than every object, so its finalizer runs after theirs. */
static int close_state(lua_State *L) {
  lucl_state *state = lucl_state_of(L);
  if (!state->closed && state->shut_down) state->shut_down(state);
  return 0;
}

void lucl_open_state(lua_State *L) {
  if (!lucl_state_of(L)) {
    lucl_state *state = memset(lua_newuserdatauv(L, sizeof *state, 0), 0, sizeof *state);
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    state->main = lua_tothread(L, -1);
    lua_pop(L, 1);
    lua_createtable(L, 0, 1);
    lucl_set_function_field(L, "__gc", close_state);
    lua_pushvalue(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
    lua_setmetatable(L, -2);
    lua_pop(L, 1);
  }
  lucl_publish(L, (const luaL_Reg[]){{"now", now}, {NULL, NULL}});
  lucl_set_function_field(L, "now", now);
}
