/* Opens this folder's parts, and lets the queue's transfers take images and shared memory as well as buffers. */
#include "memory.h"

enum { FOR_BUFFERS = 1, FOR_IMAGES, FOR_SHARED };

static int call_upvalue(lua_State *L, int upvalue) { return lua_tocfunction(L, lua_upvalueindex(upvalue))(L); }

/* Upvalues: a C function for each kind of memory. The method's first argument chooses. */
static int dispatch(lua_State *L) {
  if (lucl_test(L, 2, &lucl_image_class)) return call_upvalue(L, FOR_IMAGES);
  return call_upvalue(L, lucl_is_shared(L, 2) ? FOR_SHARED : FOR_BUFFERS);
}

static int dispatch_copy(lua_State *L) { return lucl_test(L, 3, &lucl_image_class) ? lucl_copy_image(L) : dispatch(L); }

/* With the queue's methods on top of the stack. */
static void extend(lua_State *L, const char *name, lua_CFunction choose, lua_CFunction images, lua_CFunction shared) {
  lua_getfield(L, -1, name);
  lua_pushcfunction(L, images);
  lua_pushcfunction(L, shared);
  lua_pushcclosure(L, choose, FOR_SHARED);
  lua_setfield(L, -2, name);
}

void lucl_open_memory(lua_State *L) {
#define OPEN_PART(name) lucl_open_##name(L);
  LUCL_MEMORY_PARTS(OPEN_PART)
  lua_getfield(L, -1, "methods");
  lua_getfield(L, -1, lucl_queue_class.name);
  extend(L, "read", dispatch, lucl_read_image, lucl_read_svm);
  extend(L, "write", dispatch, lucl_write_image, lucl_write_svm);
  extend(L, "fill", dispatch, lucl_fill_image, lucl_fill_svm);
  extend(L, "copy", dispatch_copy, lucl_copy_image, lucl_copy_svm);
  lua_pop(L, 2);
}
