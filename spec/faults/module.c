/* The Lua side of the faulty driver, with what else a spec cannot do from Lua: starve a state, time its collector,
   and open another. */
#include "faulty.h"

#include <lualib.h>

static struct {
  lua_Alloc real;
  void *data;
  lua_Integer countdown, refusals;
} heap;

static void *allocate(void *data, void *block, size_t before, size_t after) {
  bool grows = after > (block ? before : 0);
  if (grows && --heap.countdown <= 0 && heap.refusals > 0) {
    heap.refusals--;
    return NULL;
  }
  return heap.real(data, block, before, after);
}

/* faulty.starve(n, refusals, action) -> whether it came to the nth allocation, then pcall's first two results.
   Lua collects and asks again before it gives up, so it takes two refusals to fail one allocation. */
static int starve(lua_State *L) {
  heap.countdown = luaL_checkinteger(L, 1);
  heap.refusals = luaL_checkinteger(L, 2);
  heap.real = lua_getallocf(L, &heap.data);
  lua_settop(L, 3);
  lua_setallocf(L, allocate, heap.data);
  int status = lua_pcall(L, 0, 1, 0);
  lua_setallocf(L, heap.real, heap.data);
  lua_pushboolean(L, heap.countdown <= 0);
  lua_pushboolean(L, status == LUA_OK);
  lua_rotate(L, 3, -1);
  return 3;
}

typedef struct {
  lua_State *L;
  lua_Alloc real;
  void *data;
  lua_Integer countdown;
} trigger;

/* For a new object, Lua passes its type as the size before. Strings are not counted, since whether one is new depends
   on when the last collection was. */
static void *allocate_and_count(void *data, void *block, size_t before, size_t after) {
  trigger *self = data;
  bool is_object = !block && (before == LUA_TTABLE || before == LUA_TUSERDATA || before == LUA_TFUNCTION);
  if (is_object && --self->countdown == 0) lua_gc(self->L, LUA_GCRESTART);
  return self->real(self->data, block, before, after);
}

/* faulty.collect_at(n, action) restarts a stopped collector, so that it takes a step, at the
   nth object that `action` makes, or else after it. */
static int collect_at(lua_State *L) {
  trigger self = {.L = L, .countdown = luaL_checkinteger(L, 1)};
  self.real = lua_getallocf(L, &self.data);
  lua_settop(L, 2);
  lua_setallocf(L, allocate_and_count, &self);
  int status = lua_pcall(L, 0, 0, 0);
  lua_setallocf(L, self.real, self.data);
  lua_gc(L, LUA_GCRESTART);
  return status == LUA_OK ? 0 : lua_error(L);
}

#define STATE "faulty.state"

/* state:run(source) -> its result as a string; raises its error */
static int run(lua_State *L) {
  lua_State *other = *(lua_State **)luaL_checkudata(L, 1, STATE);
  luaL_argcheck(L, other, 1, "closed");
  lua_settop(other, 0);
  bool failed = luaL_loadstring(other, luaL_checkstring(L, 2)) != LUA_OK || lua_pcall(other, 0, 1, 0) != LUA_OK;
  lua_pushstring(L, luaL_tolstring(other, -1, NULL));
  return failed ? lua_error(L) : 1;
}

static int close_state(lua_State *L) {
  lua_State **other = luaL_checkudata(L, 1, STATE);
  if (*other) lua_close(*other);
  *other = NULL;
  return 0;
}

/* faulty.state() -> another Lua state in this process */
static int new_state(lua_State *L) {
  lua_State **other = lua_newuserdatauv(L, sizeof(lua_State *), 0);
  *other = luaL_newstate();
  luaL_openlibs(*other);
  luaL_setmetatable(L, STATE);
  return 1;
}

int luaopen_faulty(lua_State *L) {
  static const luaL_Reg methods[] = {{"run", run}, {"close", close_state}, {"__gc", close_state}, {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"fail", layer_fail}, {"failed", layer_failed},   {"held", references_held}, {"misuse", references_misuse},
      {"starve", starve},   {"collect_at", collect_at}, {"state", new_state},      {NULL, NULL}};
  luaL_newmetatable(L, STATE);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  luaL_newlib(L, functions);
  return 1;
}
