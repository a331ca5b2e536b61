/* The faulty driver: a layer of the OpenCL loader, which is also a Lua module that steers it. For one thread. */
#ifndef FAULTY_H
#define FAULTY_H

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- references.c: the references that the application holds ---- */

typedef struct {
  const void *handle;
  const char *maker; /* the call that made it */
  long references;
  bool distorted; /* an event whose timestamps are to be wrong */
} entry;
entry *references_find(const void *handle);
entry *references_add(const void *handle, const char *maker);
void references_drop(entry *held);
/* Notes the first call that broke the specification's rules of ownership. */
void references_blame(const char *call, const char *what);
int references_held(lua_State *L);
int references_misuse(lua_State *L);

/* ---- disguise.c ---- */

void disguise(cl_icd_dispatch *driver);

/* ---- layer.c ---- */

int layer_fail(lua_State *L);
int layer_failed(lua_State *L);

#endif
