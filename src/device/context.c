/* Contexts. */
#include "device.h"

enum { DEVICES = 2, MOST_DEVICES = 256 };

/* core.new_context(devices) */
static int new_context(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  int count = (int)lua_rawlen(L, 1);
  if (count < 1 || count > MOST_DEVICES) lucl_error(L, "a context takes 1 to %d devices, got %d", MOST_DEVICES, count);
  lua_settop(L, 1);
  lucl_context *context = lucl_new(L, &lucl_context_class, 0);
  lua_createtable(L, count, 0);
  cl_device_id devices[MOST_DEVICES];
  cl_platform_id platform = NULL, own = NULL;
  for (int i = 0; i < count; i++, platform = own) {
    lua_rawgeti(L, 1, i + 1);
    devices[i] = lucl_check_device(L, -1);
    lua_rawseti(L, 3, i + 1);
    LUCL_CALL(L, clGetDeviceInfo, devices[i], CL_DEVICE_PLATFORM, sizeof own, &own, NULL);
    if (i && own != platform) lucl_error(L, "the devices of a context must all be of one platform");
    for (int j = 0; j < i; j++)
      if (devices[j] == devices[i]) lucl_error(L, "devices %d and %d of the context are the same", j + 1, i + 1);
  }
  lua_setiuservalue(L, 2, DEVICES);
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  cl_int code = CL_SUCCESS;
  lucl_process_settings saved;
  lucl_enter_driver(&saved);
  cl_context handle = clCreateContext(properties, (cl_uint)count, devices, NULL, NULL, &code);
  lucl_leave_driver(&saved);
  lucl_check_code(L, code, "clCreateContext");
  context->handle = handle;
  return 1;
}

void lucl_push_context(lua_State *L, int owner, const cl_context *handle) {
  owner = lua_absindex(L, owner);
  lua_getiuservalue(L, owner, LUCL_CONTEXT_VALUE);
  const lucl_object *known = lua_touserdata(L, -1);
  if (!known->released) return;
  lucl_context *context = lucl_new(L, &lucl_context_class, 0);
  lua_getiuservalue(L, -2, DEVICES);
  lua_setiuservalue(L, -2, DEVICES);
  lua_remove(L, -2);
  lucl_check_live(L, owner);
  LUCL_CALL(L, clRetainContext, *handle);
  context->handle = *handle;
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, owner, LUCL_CONTEXT_VALUE);
}

void lucl_wrap_context(lua_State *L, const cl_context *handle, int owner) {
  owner = lua_absindex(L, owner);
  cl_device_id devices[MOST_DEVICES];
  size_t size = 0;
  LUCL_CALL(L, clGetContextInfo, *handle, CL_CONTEXT_DEVICES, sizeof devices, devices, &size);
  lucl_context *context = lucl_new(L, &lucl_context_class, 0);
  lua_newtable(L);
  for (size_t i = 0; i < size / sizeof devices[0]; i++) {
    lucl_push_device(L, devices[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setiuservalue(L, -2, DEVICES);
  lucl_check_live(L, owner);
  LUCL_CALL(L, clRetainContext, *handle);
  context->handle = *handle;
}

void lucl_check_pair(lua_State *L, int context_index, int device_index, cl_context *context, cl_device_id *device) {
  *context = ((lucl_context *)lucl_check(L, context_index, &lucl_context_class))->handle;
  *device = lucl_check_device(L, device_index);
  bool member = false;
  lua_getiuservalue(L, context_index, DEVICES);
  for (int i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; lua_pop(L, 1), i++) member |= lua_rawequal(L, -1, device_index);
  lua_pop(L, 2);
  if (!member) lucl_error(L, "the device is not one of the context's");
}

static int get_devices(lua_State *L) {
  lucl_check(L, 1, &lucl_context_class);
  lua_getiuservalue(L, 1, DEVICES);
  lua_newtable(L);
  for (int i = 1; lua_rawgeti(L, -2, i) != LUA_TNIL; i++) lua_rawseti(L, -2, i);
  lua_pop(L, 1);
  return 1;
}

static int context_text(lua_State *L) {
  lua_settop(L, 1);
  get_devices(L);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (int i = 1; i <= (int)lua_rawlen(L, 3); i++) {
    luaL_addstring(&text, i == 1 ? "context on " : ", ");
    lua_rawgeti(L, 3, i);
    lua_getfield(L, -1, "name");
    lua_remove(L, -2);
    luaL_addvalue(&text);
  }
  luaL_pushresult(&text);
  return 1;
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  return clGetContextInfo(((lucl_context *)object)->handle, id, size, value, needed);
}

static void release_context(lucl_object *object) {
  lucl_context *context = (lucl_context *)object;
  if (context->handle) clReleaseContext(context->handle);
  context->handle = NULL;
}

const lucl_class lucl_context_class = {
    .name = "context",
    .size = sizeof(lucl_context),
    .user_values = DEVICES,
    .fields = (const luaL_Reg[]){{"devices", get_devices}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", context_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){LUCL_ROW(CL_CONTEXT_, NUM_DEVICES, NUMBER),
                                    LUCL_ROW(CL_CONTEXT_, REFERENCE_COUNT, NUMBER),
                                    LUCL_ROW(CL_CONTEXT_, PROPERTIES, SIZES),
                                    {0}},
    .query = query,
    .release = release_context,
};

void lucl_open_context(lua_State *L) {
  lucl_register(L, &lucl_context_class);
  lucl_set_function_field(L, "new_context", new_context);
}
