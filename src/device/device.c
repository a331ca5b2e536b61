/* Devices. */
#include "device.h"

int lucl_device_version(cl_device_id device) {
  char text[256] = "";
  clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof text - 1, text, NULL);
  /* "OpenCL 1.2 ..." */
  return strlen(text) >= 10 ? (text[7] - '0') * 100 + (text[9] - '0') * 10 : 120;
}

bool lucl_device_has(cl_device_id device, const char *extension) {
  size_t size = 0, length = strlen(extension);
  if (!length || clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, NULL, &size) != CL_SUCCESS) return false;
  char *all = calloc(size + 1, 1);
  bool found = false;
  if (all && clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size, all, NULL) == CL_SUCCESS)
    for (const char *at = all; !found && (at = strstr(at, extension)); at += length)
      found = (at == all || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0');
  free(all);
  return found;
}

cl_ulong lucl_device_number(lua_State *L, cl_device_id device, cl_device_info id) {
  union {
    cl_uint narrow;
    cl_ulong wide;
  } value = {.wide = 0};
  size_t size = 0;
  cl_int code = clGetDeviceInfo(device, id, sizeof value, &value, &size);
  if (code == CL_INVALID_VALUE) return 0;
  lucl_check_code(L, code, "clGetDeviceInfo");
  return size == sizeof value.wide ? value.wide : value.narrow;
}

void lucl_raise_unsupported(lua_State *L, cl_device_id device, const char *call, const char *feature) {
  char name[256] = "this device";
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  lucl_raise(L, CL_INVALID_OPERATION, call, lua_pushfstring(L, "%s has no %s", name, feature));
}

void lucl_need_version(lua_State *L, cl_device_id device, int version, const char *feature) {
  int has = lucl_device_version(device);
  if (has >= version) return;
  char name[256] = "this device";
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
  lucl_raise(L, CL_INVALID_OPERATION, "clGetDeviceInfo",
             lua_pushfstring(L, "%s needs OpenCL %d.%d; %s has %d.%d", feature, version / 100, version / 10 % 10, name,
                             has / 100, has / 10 % 10));
}

void lucl_push_device(lua_State *L, cl_device_id handle) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, handle) == LUA_TUSERDATA) return;
  lua_pop(L, 1);
  ((lucl_device *)lucl_new(L, &lucl_device_class, 0))->handle = handle;
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
}

static int get_type(lua_State *L) {
  cl_device_type type = 0;
  LUCL_CALL(L, clGetDeviceInfo, lucl_check_device(L, 1), CL_DEVICE_TYPE, sizeof type, &type, NULL);
  /* Oclgrind claims to be every type at once. */
  lua_pushstring(L, type & CL_DEVICE_TYPE_CPU           ? "cpu"
                    : type & CL_DEVICE_TYPE_GPU         ? "gpu"
                    : type & CL_DEVICE_TYPE_ACCELERATOR ? "accelerator"
                                                        : "custom");
  return 1;
}

static int get_platform(lua_State *L) {
  cl_platform_id platform = NULL;
  LUCL_CALL(L, clGetDeviceInfo, lucl_check_device(L, 1), CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  lucl_push_platform(L, platform);
  return 1;
}

static int has(lua_State *L) {
  const char *extension = lucl_check_string(L, 2, NULL, "the extension's name");
  lua_pushboolean(L, lucl_device_has(lucl_check_device(L, 1), extension));
  return 1;
}

static int device_text(lua_State *L) {
  static const char *const keys[] = {"name", "type", "max_compute_units", "global_mem_size", "platform"};
  int version = lucl_device_version(lucl_check_device(L, 1));
  lua_settop(L, 1);
  for (size_t i = 0; i < LUCL_COUNT(keys); i++) lua_getfield(L, 1, keys[i]);
  lua_getfield(L, 6, "name");
  bool has_board = lua_getfield(L, 1, "board_name_amd") == LUA_TSTRING && lua_rawlen(L, -1);
  const char *board = has_board ? lua_pushfstring(L, "%s, ", lua_tostring(L, -1)) : "";
  lua_pushfstring(L, "%s (%s%s, %I compute unit%s, %s, OpenCL %d.%d, %s)", lua_tostring(L, 2), board,
                  lua_tostring(L, 3), lua_tointeger(L, 4), lua_tointeger(L, 4) == 1 ? "" : "s",
                  lucl_push_bytes(L, lua_tonumber(L, 5)), version / 100, version / 10 % 10, lua_tostring(L, 7));
  return 1;
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  return clGetDeviceInfo(((lucl_device *)object)->handle, id, size, value, needed);
}

static bool has_extension(const lucl_object *object, const char *extension) {
  return lucl_device_has(((const lucl_device *)object)->handle, extension);
}

const lucl_class lucl_device_class = {
    .name = "device",
    .size = sizeof(lucl_device),
    .user_values = 1,
    .methods = (const luaL_Reg[]){{"has", has}, {NULL, NULL}},
    .fields =
        (const luaL_Reg[]){
            {"type", get_type}, {"platform", get_platform}, {"parent_device", lucl_get_nothing}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", device_text}, {NULL, NULL}},
    .rows = lucl_device_rows,
    .query = query,
    .has_extension = has_extension,
};

void lucl_open_device(lua_State *L) {
  lucl_register(L, &lucl_device_class);
  lua_pushcfunction(L, lucl_push_quirks);
  lua_setfield(L, -2, "quirks");
}
