#include "../lucl.h"

void lucl_open_search(lua_State *L) { (void)L; }
