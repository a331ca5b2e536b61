/* What sweeps need below Lua. Each function adds its part to the module's table, on top of the stack. */
#ifndef LUCL_SWEEP_H
#define LUCL_SWEEP_H

#include "../lucl.h"

void lucl_open_digest(lua_State *L);
void lucl_open_hold(lua_State *L);
void lucl_open_store(lua_State *L);
void lucl_open_process(lua_State *L);

#endif
