#include "search.h"

void lucl_open_search(lua_State *L) {
  lucl_open_walk(L);
  lucl_open_model(L);
}
