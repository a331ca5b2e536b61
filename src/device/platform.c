/* Platforms, and finding their devices. */
#include "device.h"

typedef struct {
  lucl_object object;
  cl_platform_id handle;
} platform;

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  return clGetPlatformInfo(((platform *)object)->handle, id, size, value, needed);
}

static const lucl_class platform_class;
enum { MOST = 256 }; /* platforms, and devices of one */

void lucl_push_platform(lua_State *L, cl_platform_id handle) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, handle) == LUA_TUSERDATA) return;
  lua_pop(L, 1);
  ((platform *)lucl_new(L, &platform_class, 0))->handle = handle;
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
}

static int get_devices(lua_State *L) {
  const platform *self = lucl_check(L, 1, &platform_class);
  cl_device_id handles[MOST];
  cl_uint count = 0;
  lucl_process_settings saved;
  lucl_enter_driver(&saved);
  cl_int code = clGetDeviceIDs(self->handle, CL_DEVICE_TYPE_ALL, MOST, handles, &count);
  lucl_leave_driver(&saved);
  if (code == CL_DEVICE_NOT_FOUND)
    count = 0;
  else
    lucl_check_code(L, code, "clGetDeviceIDs");
  lua_newtable(L);
  for (cl_uint i = 0; i < count && i < MOST; i++) {
    lucl_push_device(L, handles[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int platform_text(lua_State *L) {
  lucl_check(L, 1, &platform_class);
  lua_getfield(L, 1, "name");
  lua_getfield(L, 1, "version");
  lua_pushfstring(L, "%s (%s)", lua_tostring(L, -2), lua_tostring(L, -1));
  return 1;
}

#define ROW(name, kind) LUCL_ROW(CL_PLATFORM_, name, kind)
static const lucl_class platform_class = {
    .name = "platform",
    .size = sizeof(platform),
    .user_values = 1,
    .fields = (const luaL_Reg[]){{"devices", get_devices}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", platform_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){ROW(NAME, STRING),
                                    ROW(VENDOR, STRING),
                                    ROW(VERSION, STRING),
                                    ROW(PROFILE, STRING),
                                    ROW(EXTENSIONS, WORDS),
                                    ROW(NUMERIC_VERSION, VERSION),
                                    ROW(EXTENSIONS_WITH_VERSION, NAME_VERSIONS),
                                    ROW(HOST_TIMER_RESOLUTION, NUMBER),
                                    ROW(ICD_SUFFIX_KHR, STRING),
                                    {0}},
    .query = query,
};

/* cl.platforms() */
static int platforms(lua_State *L) {
  cl_platform_id handles[MOST];
  cl_uint count = 0;
  /* ocl-icd overwrites the colons of this variable, and child processes would get only its first layer. */
  const char *layers = lua_pushstring(L, getenv("OPENCL_LAYERS"));
  lucl_process_settings saved;
  lucl_enter_driver(&saved);
  cl_int code = clGetPlatformIDs(MOST, handles, &count);
  lucl_leave_driver(&saved);
  const char *left = getenv("OPENCL_LAYERS");
  if (layers && left && strcmp(layers, left) != 0) setenv("OPENCL_LAYERS", layers, 1);
  if (code == CL_PLATFORM_NOT_FOUND_KHR)
    count = 0;
  else
    lucl_check_code(L, code, "clGetPlatformIDs");
  lua_newtable(L);
  for (cl_uint i = 0; i < count && i < MOST; i++) {
    lucl_push_platform(L, handles[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

void lucl_open_platform(lua_State *L) {
  lucl_register(L, &platform_class);
  lucl_publish(L, (const luaL_Reg[]){{"platforms", platforms}, {NULL, NULL}});
}
