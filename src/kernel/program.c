/* Programs, as the driver builds them. What goes into one, and what its log means, is settled in Lua. */
#include "kernel.h"

enum { CONTEXT = 1, DEVICE, FLAGS, INPUT, MOST_PARTS = 256 };

static lucl_program *check_program(lua_State *L, int index) { return lucl_check(L, index, &lucl_program_class); }

/* Pushes a program with no handle yet. Each builder takes (context, device, flags, input). */
static lucl_program *push_program(lua_State *L) {
  luaL_checkstring(L, FLAGS);
  lua_settop(L, INPUT);
  lucl_program *program = lucl_new(L, &lucl_program_class, 0);
  lua_pushvalue(L, CONTEXT);
  lua_setiuservalue(L, -2, LUCL_CONTEXT_VALUE);
  lua_pushvalue(L, DEVICE);
  lucl_set_data(L, -2, "device");
  cl_context context = NULL;
  lucl_check_pair(L, CONTEXT, DEVICE, &context, &program->device);
  /* A handle may be used only while a reference to it is held, and the user may release the context's. */
  LUCL_CALL(L, clRetainContext, context);
  program->context = context;
  return program;
}

/* Returns the program, the code and the call: a failed build has a log to explain it. */
static int build(lua_State *L, lucl_program *program, bool links) {
  const char *flags = lua_tostring(L, FLAGS);
  cl_uint count = program->one_device ? 1 : 0;
  const cl_device_id *devices = count ? &program->device : NULL;
  lucl_process_settings saved;
  lucl_enter_driver(&saved);
  bool is_held = lucl_hold_stderr();
  cl_int code = links ? clBuildProgram(program->handle, count, devices, flags, NULL, NULL)
                      : clCompileProgram(program->handle, count, devices, flags, 0, NULL, NULL, NULL, NULL);
  lucl_release_stderr(is_held);
  lucl_leave_driver(&saved);
  lua_pushinteger(L, code);
  lua_pushstring(L, links ? "clBuildProgram" : "clCompileProgram");
  return 3;
}

static int from_source(lua_State *L, bool links) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, INPUT, &length);
  lucl_program *program = push_program(L);
  cl_int code = CL_SUCCESS;
  cl_program handle = clCreateProgramWithSource(program->context, 1, &text, &length, &code);
  lucl_check_code(L, code, "clCreateProgramWithSource");
  program->handle = handle;
  return build(L, program, links);
}

static int build_source(lua_State *L) { return from_source(L, true); }
static int compile_source(lua_State *L) { return from_source(L, false); }

static int build_binary(lua_State *L) {
  size_t length = 0;
  const unsigned char *bytes = (const unsigned char *)luaL_checklstring(L, INPUT, &length);
  lucl_program *program = push_program(L);
  cl_int code = CL_SUCCESS;
  cl_program handle = clCreateProgramWithBinary(program->context, 1, &program->device, &length, &bytes, NULL, &code);
  lucl_check_code(L, code, "clCreateProgramWithBinary");
  program->handle = handle;
  program->one_device = true;
  return build(L, program, true);
}

static int build_il(lua_State *L) {
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, INPUT, &length);
  lucl_program *program = push_program(L);
  lucl_need_version(L, program->device, 210, "SPIR-V");
  lucl_need_loader(L, 210, "SPIR-V");
  cl_int code = CL_SUCCESS;
  cl_program handle = lucl_loader.clCreateProgramWithIL(program->context, bytes, length, &code);
  lucl_check_code(L, code, "clCreateProgramWithIL");
  program->handle = handle;
  return build(L, program, true);
}

static int link_programs(lua_State *L) {
  luaL_checktype(L, INPUT, LUA_TTABLE);
  lucl_program *program = push_program(L);
  cl_program parts[MOST_PARTS];
  size_t count = lua_rawlen(L, INPUT);
  if (count < 1 || count > MOST_PARTS)
    lucl_error(L, "link takes 1 to %d programs, got %I", MOST_PARTS, (lua_Integer)count);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, INPUT, (lua_Integer)i + 1);
    const lucl_program *part = check_program(L, -1);
    if (part->context != program->context) lucl_error(L, "link: program %d belongs to another context", (int)i + 1);
    parts[i] = part->handle;
    lua_pop(L, 1);
  }
  cl_int code = CL_SUCCESS;
  lucl_process_settings saved;
  lucl_enter_driver(&saved);
  bool is_held = lucl_hold_stderr();
  const char *flags = lua_rawlen(L, FLAGS) ? lua_tostring(L, FLAGS) : NULL;
  program->handle = clLinkProgram(program->context, 0, NULL, flags, (cl_uint)count, parts, NULL, NULL, &code);
  lucl_release_stderr(is_held);
  lucl_leave_driver(&saved);
  if (!program->handle)
    lucl_raise(L, code, "clLinkProgram",
               code == CL_LINK_PROGRAM_FAILURE ? "the link failed: is a function missing, or defined twice?" : NULL);
  lua_pushinteger(L, code);
  lua_pushliteral(L, "clLinkProgram");
  return 3;
}

/* program:driver_binary() */
static int driver_binary(lua_State *L) {
  enum { MOST = 256 };
  const lucl_program *program = check_program(L, 1);
  cl_device_id devices[MOST];
  size_t sizes[MOST], listed = 0, own = 0, total = 0;
  LUCL_CALL(L, clGetProgramInfo, program->handle, CL_PROGRAM_DEVICES, sizeof devices, devices, &listed);
  size_t count = listed / sizeof devices[0];
  LUCL_CALL(L, clGetProgramInfo, program->handle, CL_PROGRAM_BINARY_SIZES, count * sizeof sizes[0], sizes, NULL);
  for (size_t i = 0; i < count; i++) {
    total += sizes[i];
    own = devices[i] == program->device ? i : own;
  }
  if (count == 0 || sizes[own] == 0) lucl_error(L, "the driver has no binary for this program");
  /* PoCL writes to every entry, even one that is NULL. */
  unsigned char *all = lua_newuserdatauv(L, total, 0), *binaries[MOST];
  for (size_t i = 0; i < count; all += sizes[i++]) binaries[i] = all;
  LUCL_CALL(L, clGetProgramInfo, check_program(L, 1)->handle, CL_PROGRAM_BINARIES, count * sizeof binaries[0], binaries,
            NULL);
  lua_pushlstring(L, (const char *)binaries[own], sizes[own]);
  return 1;
}

/* core.checksum(bytes): 64-bit FNV-1a, against damage and not against malice. */
static int checksum(lua_State *L) {
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, 1, &length);
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
  lua_pushinteger(L, (lua_Integer)hash);
  return 1;
}

static int get_context(lua_State *L) {
  lucl_push_context(L, 1, &check_program(L, 1)->context);
  return 1;
}

/* Lua leaves the text at [1] of the program's data. */
static int program_text(lua_State *L) {
  lucl_push_data(L, 1);
  if (lua_rawgeti(L, -1, 1) != LUA_TSTRING) lua_pushliteral(L, "program");
  return 1;
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  const lucl_program *program = (const lucl_program *)object;
  if (id >= CL_PROGRAM_BUILD_STATUS)
    return clGetProgramBuildInfo(program->handle, program->device, id, size, value, needed);
  if (id == CL_PROGRAM_KERNEL_NAMES) {
    /* Where there are none, NVIDIA reads their names from past the end of its own memory. */
    size_t kernels = 0;
    cl_int code = clGetProgramInfo(program->handle, CL_PROGRAM_NUM_KERNELS, sizeof kernels, &kernels, NULL);
    if (needed) *needed = 0;
    if (code != CL_SUCCESS || kernels == 0) return code;
  }
  return clGetProgramInfo(program->handle, id, size, value, needed);
}

static void release_program(lucl_object *object) {
  lucl_program *program = (lucl_program *)object;
  if (program->handle) clReleaseProgram(program->handle);
  if (program->context) clReleaseContext(program->context);
  program->handle = NULL;
}

static const lucl_enum statuses[] = {LUCL_NAME(CL_BUILD_, SUCCESS),
                                     LUCL_NAME(CL_BUILD_, NONE),
                                     LUCL_NAME(CL_BUILD_, ERROR),
                                     LUCL_NAME(CL_BUILD_, IN_PROGRESS),
                                     {0}};
#define TYPE(name) LUCL_NAME(CL_PROGRAM_BINARY_TYPE_, name)
static const lucl_enum binary_types[] = {TYPE(NONE), TYPE(COMPILED_OBJECT), TYPE(LIBRARY), TYPE(EXECUTABLE), {0}};
#define ROW(name, kind) LUCL_ROW(CL_PROGRAM_, name, kind)
static const lucl_info_row rows[] = {ROW(REFERENCE_COUNT, NUMBER),
                                     ROW(NUM_DEVICES, NUMBER),
                                     ROW(BINARY_SIZES, SIZES),
                                     ROW(NUM_KERNELS, NUMBER),
                                     ROW(KERNEL_NAMES, WORDS),
                                     ROW(SCOPE_GLOBAL_CTORS_PRESENT, BOOLEAN),
                                     ROW(SCOPE_GLOBAL_DTORS_PRESENT, BOOLEAN),
                                     ROW(BUILD_OPTIONS, STRING),
                                     ROW(BUILD_LOG, STRING),
                                     ROW(BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, NUMBER),
                                     LUCL_NAMED_ROW(CL_PROGRAM_, BUILD_STATUS, ENUM, statuses),
                                     LUCL_NAMED_ROW(CL_PROGRAM_, BINARY_TYPE, ENUM, binary_types),
                                     {0}};

const lucl_class lucl_program_class = {
    .name = "program",
    .size = sizeof(lucl_program),
    .user_values = LUCL_CONTEXT_VALUE,
    .methods = (const luaL_Reg[]){{"driver_binary", driver_binary}, {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"context", get_context},
                                 {"source", lucl_get_nothing},
                                 {"file", lucl_get_nothing},
                                 {"text", lucl_get_nothing},
                                 {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", program_text}, {NULL, NULL}},
    .rows = rows,
    .query = query,
    .release = release_program,
};

void lucl_open_program(lua_State *L) {
  static const luaL_Reg functions[] = {{"build_source", build_source},
                                       {"compile_source", compile_source},
                                       {"build_binary", build_binary},
                                       {"build_il", build_il},
                                       {"link_programs", link_programs},
                                       {"checksum", checksum},
                                       {NULL, NULL}};
  lucl_register(L, &lucl_program_class);
  luaL_setfuncs(L, functions, 0);
}
