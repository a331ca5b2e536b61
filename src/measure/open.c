#include "../lucl.h"

void lucl_open_measure(lua_State *L) { (void)L; }
