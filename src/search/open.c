#include "../lucl.h"
#include "search.h"

void lucl_open_search(lua_State *L) {
  static const luaL_Reg functions[] = {{"walk_space", lucl_walk_space}, {"new_model", lucl_new_model}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
