/* The hot loops of spaces and of searching them. */
#ifndef LUCL_SEARCH_H
#define LUCL_SEARCH_H

#include "../lucl.h"

/* The most parameters that a space may have. */
enum { LUCL_MAX_PARAMETERS = 256 };

/* With the module's table on top of the stack. */
void lucl_open_walk(lua_State *L);
void lucl_open_model(lua_State *L);

#endif
