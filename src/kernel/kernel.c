/* Kernels and their signatures. */
#include "kernel.h"

enum { PARAMETERS = LUCL_KERNEL_NAME_VALUE + 1, ANCHORS };

static lucl_kernel *check_kernel(lua_State *L) { return lucl_check(L, 1, &lucl_kernel_class); }

/* core.new_kernel(program, name, prints [, driver_name]) -> a kernel whose parameters are not yet known */
static int new_kernel(lua_State *L) {
  const char *name = luaL_checkstring(L, 2);
  const char *driver_name = luaL_optstring(L, 4, name);
  bool prints = lua_toboolean(L, 3);
  lua_settop(L, 4);
  lucl_kernel *kernel = lucl_new(L, &lucl_kernel_class, 0);
  kernel->name = name;
  kernel->prints = prints;
  kernel->object.state->prints |= prints;
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, 5, LUCL_KERNEL_NAME_VALUE);
  lua_pushvalue(L, 1);
  lucl_set_data(L, 5, "program");

  const lucl_program *program = lucl_check(L, 1, &lucl_program_class);
  cl_int code = CL_SUCCESS;
  cl_kernel handle = clCreateKernel(program->handle, driver_name, &code);
  lucl_check_code(L, code, "clCreateKernel");
  kernel->handle = handle;
  kernel->context = program->context;
  kernel->device = program->device;
  kernel->one_device = program->one_device;
  LUCL_CALL(L, clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS, sizeof kernel->count, &kernel->count, NULL);
  LUCL_CALL(L, clGetKernelWorkGroupInfo, handle, kernel->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
            sizeof kernel->required, kernel->required, NULL);
  /* Before any argument is set, this is what the kernel itself declares. */
  LUCL_CALL(L, clGetKernelWorkGroupInfo, handle, kernel->device, CL_KERNEL_LOCAL_MEM_SIZE,
            sizeof kernel->own_local_memory, &kernel->own_local_memory, NULL);
  size_t size = kernel->count * sizeof(lucl_parameter);
  kernel->parameters = memset(lua_newuserdatauv(L, size, 0), 0, size);
  lua_setiuservalue(L, 5, PARAMETERS);
  return 1;
}

static void set_enum(lua_State *L, const char *key, const lucl_enum *names, cl_uint value) {
  lucl_push_enum(L, names, value);
  lua_setfield(L, -2, key);
}

/* core.argument_info(kernel) -> {{name, type, space, access, const, pipe}, ...}, or nil where the driver has none */
static int argument_info(lua_State *L) {
#define NAME(prefix, name) LUCL_NAME(CL_KERNEL_ARG_##prefix, name)
  static const lucl_enum spaces[] = {
      NAME(ADDRESS_, GLOBAL), NAME(ADDRESS_, LOCAL), NAME(ADDRESS_, CONSTANT), NAME(ADDRESS_, PRIVATE), {0}};
  static const lucl_enum accesses[] = {
      NAME(ACCESS_, READ_ONLY), NAME(ACCESS_, WRITE_ONLY), NAME(ACCESS_, READ_WRITE), NAME(ACCESS_, NONE), {0}};
  cl_uint count = check_kernel(L)->count;
  lua_createtable(L, (int)count, 0);
  for (cl_uint i = 0; i < count; i++) {
    cl_kernel handle = check_kernel(L)->handle;
    char name[1024] = "", type[1024] = "";
    cl_uint space = 0, access = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    cl_int code = clGetKernelArgInfo(handle, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type, NULL);
    if (code == CL_KERNEL_ARG_INFO_NOT_AVAILABLE) {
      lua_pushnil(L);
      return 1;
    }
    lucl_check_code(L, code, "clGetKernelArgInfo");
    code = clGetKernelArgInfo(handle, i, CL_KERNEL_ARG_NAME, sizeof name - 1, name, NULL);
    if (code != CL_KERNEL_ARG_INFO_NOT_AVAILABLE) lucl_check_code(L, code, "clGetKernelArgInfo");
    LUCL_CALL(L, clGetKernelArgInfo, handle, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL);
    LUCL_CALL(L, clGetKernelArgInfo, handle, i, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL);
    LUCL_CALL(L, clGetKernelArgInfo, handle, i, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers, NULL);
    lua_createtable(L, 0, 7);
    lucl_set_string_field(L, "name", name);
    lucl_set_string_field(L, "type", type);
    set_enum(L, "space", spaces, space);
    if (access != CL_KERNEL_ARG_ACCESS_NONE) set_enum(L, "access", accesses, access);
    lua_pushboolean(L, (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0);
    lua_setfield(L, -2, "const");
    lua_pushboolean(L, (qualifiers & CL_KERNEL_ARG_TYPE_RESTRICT) != 0);
    lua_setfield(L, -2, "restrict");
    lua_pushboolean(L, (qualifiers & CL_KERNEL_ARG_TYPE_PIPE) != 0);
    lua_setfield(L, -2, "pipe");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static const char *read_text(lua_State *L, int table, const char *key) {
  const char *text = lucl_option(L, table, key) ? lucl_check_string(L, -1, NULL, key) : NULL;
  lua_settop(L, table);
  return text;
}

/* core.set_signature(kernel, {{kind, name, declared, base, element, size, reads, writes, why, refusal}, ...})
   The kernel keeps the list, which must not change afterwards. */
static int set_signature(lua_State *L) {
#define KIND(name) LUCL_NAME(LUCL_, name)
  static const lucl_enum kinds[] = {KIND(VALUE), KIND(GLOBAL),  KIND(CONSTANT), KIND(LOCAL),
                                    KIND(IMAGE), KIND(SAMPLER), KIND(PIPE),     {0}};
  lucl_kernel *kernel = check_kernel(L);
  luaL_checktype(L, 2, LUA_TTABLE);
  if (lua_rawlen(L, 2) != kernel->count || lua_getiuservalue(L, 1, ANCHORS) != LUA_TNIL)
    lucl_error(L, "the signature does not fit kernel %s", kernel->name);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, 1, ANCHORS);
  for (cl_uint i = 0; i < kernel->count; i++) {
    lua_settop(L, 2);
    lua_rawgeti(L, 2, i + 1);
    luaL_checktype(L, 3, LUA_TTABLE);
    lucl_parameter parameter = {.name = read_text(L, 3, "name"),
                                .declared = read_text(L, 3, "declared"),
                                .base = read_text(L, 3, "base"),
                                .why = read_text(L, 3, "why"),
                                .refusal = read_text(L, 3, "refusal")};
    parameter.size = lucl_option_size(L, 3, "size", 0, 0);
    parameter.reads = lucl_option_boolean(L, 3, "reads", false);
    parameter.writes = lucl_option_boolean(L, 3, "writes", false);
    parameter.type = lucl_option(L, 3, "element") ? lucl_check_type(L, -1) : NULL;
    parameter.unsigned_type = lucl_option(L, 3, "unsigned_element") ? lucl_check_type(L, -1) : NULL;
    lua_getfield(L, 3, "kind");
    parameter.kind = (lucl_parameter_kind)lucl_check_enum(L, -1, kinds, "kind");
    kernel->parameters[i] = parameter;
  }
  return 0;
}

static int get_name(lua_State *L) {
  check_kernel(L);
  lua_getiuservalue(L, 1, LUCL_KERNEL_NAME_VALUE);
  return 1;
}

static int kernel_text(lua_State *L) {
  const lucl_kernel *kernel = check_kernel(L);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  lua_pushfstring(L, "kernel %s(", kernel->name);
  luaL_addvalue(&text);
  for (cl_uint i = 0; i < kernel->count; i++) {
    const lucl_parameter *parameter = &kernel->parameters[i];
    if (i) luaL_addstring(&text, ", ");
    if (parameter->kind == LUCL_UNKNOWN) {
      luaL_addchar(&text, '?');
    } else {
      lua_pushfstring(L, "%s %s", parameter->declared, parameter->name);
      luaL_addvalue(&text);
    }
  }
  luaL_addchar(&text, ')');
  luaL_pushresult(&text);
  return 1;
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  const lucl_kernel *kernel = (const lucl_kernel *)object;
  if (id >= CL_KERNEL_WORK_GROUP_SIZE)
    return clGetKernelWorkGroupInfo(kernel->handle, kernel->device, id, size, value, needed);
  return clGetKernelInfo(kernel->handle, id, size, value, needed);
}

static void release_handle(void *handle) { clReleaseKernel(handle); }

static void release_kernel(lucl_object *object) {
  lucl_kernel *kernel = (lucl_kernel *)object;
  /* NVIDIA holds no reference to the kernel of a launch that waits, so the handle outlives the commands in flight. */
  if (kernel->handle) lucl_after_commands(object->state, kernel->context, release_handle, kernel->handle);
  kernel->handle = NULL;
  object->state->releases++;
}

#define ROW(name, kind) LUCL_ROW(CL_KERNEL_, name, kind)
const lucl_class lucl_kernel_class = {
    .name = "kernel",
    .size = sizeof(lucl_kernel),
    .user_values = ANCHORS,
    .fields = (const luaL_Reg[]){{"name", get_name}, {"args", lucl_get_nothing}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", kernel_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){ROW(FUNCTION_NAME, STRING),
                                    ROW(NUM_ARGS, NUMBER),
                                    ROW(REFERENCE_COUNT, NUMBER),
                                    ROW(ATTRIBUTES, STRING),
                                    ROW(WORK_GROUP_SIZE, NUMBER),
                                    ROW(COMPILE_WORK_GROUP_SIZE, SIZES),
                                    ROW(LOCAL_MEM_SIZE, NUMBER),
                                    ROW(PREFERRED_WORK_GROUP_SIZE_MULTIPLE, NUMBER),
                                    ROW(PRIVATE_MEM_SIZE, NUMBER),
                                    {0}},
    .query = query,
    .release = release_kernel,
};

void lucl_open_kernel(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"new_kernel", new_kernel}, {"argument_info", argument_info}, {"set_signature", set_signature}, {NULL, NULL}};
  lucl_register(L, &lucl_kernel_class);
  luaL_setfuncs(L, functions, 0);
}
