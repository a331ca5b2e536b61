/* The hot loops of spaces and of searching them. */
#ifndef LUCL_SEARCH_H
#define LUCL_SEARCH_H

#include <lauxlib.h>
#include <lua.h>

/* The most parameters that a space may have. */
enum { LUCL_MAX_PARAMETERS = 256 };

int lucl_walk_space(lua_State *L);
int lucl_new_model(lua_State *L);

#endif
