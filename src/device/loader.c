/* The functions that an OpenCL 1.2 loader lacks. */
#include "device.h"

#include <dlfcn.h>

struct lucl_newer_functions lucl_loader;

/* Searches where the linker would have: among what was preloaded, then in the loader that this module depends on. */
__attribute__((constructor)) static void look_up(void) {
#define LOOK_UP(name, version) lucl_loader.name = dlsym(RTLD_DEFAULT, #name);
  LUCL_NEWER_FUNCTIONS(LOOK_UP)
}

static _Noreturn void refuse(lua_State *L, const char *function, int version, const char *feature) {
  lucl_raise(L, CL_INVALID_OPERATION, function,
             lua_pushfstring(L,
                             "%s needs OpenCL %d.%d, and the OpenCL loader (libOpenCL.so.1) has no %s; use a newer "
                             "loader, such as ocl-icd",
                             feature, version / 100, version / 10 % 10, function));
}

void lucl_need_loader(lua_State *L, int version, const char *feature) {
#define CHECK(name, since)                                                                                             \
  if ((since) == version && !lucl_loader.name) refuse(L, #name, version, feature);
  LUCL_NEWER_FUNCTIONS(CHECK)
}
