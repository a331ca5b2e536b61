#include "../lucl.h"

void lucl_open_memory(lua_State *L) { (void)L; }
