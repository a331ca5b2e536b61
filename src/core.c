#include "lucl.h"

__attribute__((visibility("default"))) int luaopen_lucl_core(lua_State *L) {
  luaL_checkversion(L);
  /* A state opens the module once: its objects outlive any clearing of package.loaded. */
  if (luaL_getsubtable(L, LUA_REGISTRYINDEX, "lucl.core") && lua_getfield(L, -1, "opened") == LUA_TBOOLEAN) {
    lua_pop(L, 1);
    return 1;
  }
  lua_getfield(L, LUA_REGISTRYINDEX, "lucl.core");
#define OPEN_PART(name) lucl_open_##name(L);
  LUCL_PARTS(OPEN_PART)
  lua_pushboolean(L, true);
  lua_setfield(L, -2, "opened");
  return 1;
}
