#include "../lucl.h"

void lucl_open_sweep(lua_State *L) { (void)L; }
