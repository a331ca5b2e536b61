/* Completion handlers. They run on Lua's thread, at the end of a wait or in cl.poll, in the order they were set. */
#include "queue.h"

/* A table of {event, function}, numbered from state->handlers.first to before .end. One that has run leaves a hole. */
#define HANDLERS "lucl.handlers"

/* event:on_complete(handler) */
static int on_complete(lua_State *L) {
  lucl_event *event = lucl_check(L, 1, &lucl_event_class);
  if (!lua_isfunction(L, 2)) lucl_error(L, "on_complete takes a function, got %s", lucl_push_shown(L, 2));
  lucl_state *state = event->object.state;
  lua_settop(L, 2);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, HANDLERS);
  lua_createtable(L, 2, 0);
  for (int i = 1; i <= 2; i++) {
    lua_pushvalue(L, i);
    lua_rawseti(L, -2, i);
  }
  lua_rawseti(L, 3, state->handlers.end);
  state->handlers.end++;
  lua_settop(L, 1);
  return 1;
}

/* Runs the handler under this number if its event has ended. Returns false if it has not. */
static bool try_handler(lua_State *L, int handlers, lua_Integer number, int *ran) {
  if (lua_rawgeti(L, handlers, number) == LUA_TNIL) return true;
  lua_rawgeti(L, -1, 2);
  lua_rawgeti(L, -2, 1);
  lucl_event *event = lua_touserdata(L, -1);
  if (event->stream) lucl_flush(event->stream);
  cl_int status = event->object.released ? CL_COMPLETE : lucl_event_poll(event);
  if (status > CL_COMPLETE) return false;
  lua_pushnil(L);
  lua_rawseti(L, handlers, number);
  if (event->object.released) return true;
  lua_pushstring(L, lucl_status_name(status));
  lua_call(L, 2, 0);
  ++*ran;
  return true;
}

static int run_all(lua_State *L) {
  lucl_state *state = lucl_state_of(L);
  int ran = 0;
  lua_getfield(L, LUA_REGISTRYINDEX, HANDLERS);
  for (lua_Integer number = state->handlers.first, end = state->handlers.end; number < end; number++) {
    if (try_handler(L, 1, number, &ran) && number == state->handlers.first) state->handlers.first++;
    lua_settop(L, 1);
  }
  lua_pushinteger(L, ran);
  return 1;
}

int lucl_run_handlers(lua_State *L) {
  lucl_state *state = lucl_state_of(L);
  /* A wait inside a handler, such as event:duration(), must not run the next handler. */
  if (state->handlers.first == state->handlers.end || state->handlers.running) return 0;
  lucl_need_stack(L, 2);
  state->handlers.running = true;
  lua_pushcfunction(L, run_all);
  int result = lua_pcall(L, 0, 1, 0);
  state->handlers.running = false;
  if (result != LUA_OK) return lua_error(L);
  int ran = (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return ran;
}

/* cl.poll() -> how many ran */
static int poll(lua_State *L) {
  lua_pushinteger(L, lucl_run_handlers(L));
  return 1;
}

void lucl_open_handlers(lua_State *L) {
  lucl_add_methods(L, &lucl_event_class, (const luaL_Reg[]){{"on_complete", on_complete}, {NULL, NULL}});
  lucl_publish(L, (const luaL_Reg[]){{"poll", poll}, {NULL, NULL}});
}
