/* Errors: who is blamed, the table of driver codes, and the error object. */
#include "base.h"

#include <stdarg.h>

#define ERROR_CLASS "lucl.error"
#define HOME_KEY "lucl.home"

typedef struct {
  cl_int code;
  const char *name, *meaning;
} code_row;

#define CODE(name)                                                                                                     \
  { CL_##name, "CL_" #name, NULL }
#define MEANS(name, meaning)                                                                                           \
  { CL_##name, "CL_" #name, meaning }
// clang-format off
static const code_row codes[] = {
  CODE(SUCCESS), CODE(DEVICE_NOT_FOUND), CODE(DEVICE_NOT_AVAILABLE), CODE(COMPILER_NOT_AVAILABLE),
  MEANS(MEM_OBJECT_ALLOCATION_FAILURE, "the device is out of memory"),
  MEANS(OUT_OF_RESOURCES, "the device ran out of resources, or a kernel reached outside its buffers"),
  MEANS(OUT_OF_HOST_MEMORY, "the host is out of memory"),
  CODE(PROFILING_INFO_NOT_AVAILABLE), MEANS(MEM_COPY_OVERLAP, "the source and the destination overlap"),
  CODE(IMAGE_FORMAT_MISMATCH), CODE(IMAGE_FORMAT_NOT_SUPPORTED), CODE(BUILD_PROGRAM_FAILURE), CODE(MAP_FAILURE),
  CODE(MISALIGNED_SUB_BUFFER_OFFSET),
  MEANS(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event that the command waited for has failed"),
  CODE(COMPILE_PROGRAM_FAILURE), CODE(LINKER_NOT_AVAILABLE), CODE(LINK_PROGRAM_FAILURE), CODE(DEVICE_PARTITION_FAILED),
  CODE(KERNEL_ARG_INFO_NOT_AVAILABLE), CODE(INVALID_VALUE), CODE(INVALID_DEVICE_TYPE), CODE(INVALID_PLATFORM),
  CODE(INVALID_DEVICE), CODE(INVALID_CONTEXT), CODE(INVALID_QUEUE_PROPERTIES), CODE(INVALID_COMMAND_QUEUE),
  CODE(INVALID_HOST_PTR), CODE(INVALID_MEM_OBJECT), CODE(INVALID_IMAGE_FORMAT_DESCRIPTOR), CODE(INVALID_IMAGE_SIZE),
  CODE(INVALID_SAMPLER), CODE(INVALID_BINARY), CODE(INVALID_BUILD_OPTIONS), CODE(INVALID_PROGRAM),
  CODE(INVALID_PROGRAM_EXECUTABLE), CODE(INVALID_KERNEL_NAME), CODE(INVALID_KERNEL_DEFINITION), CODE(INVALID_KERNEL),
  CODE(INVALID_ARG_INDEX), CODE(INVALID_ARG_VALUE), CODE(INVALID_ARG_SIZE), CODE(INVALID_KERNEL_ARGS),
  CODE(INVALID_WORK_DIMENSION), CODE(INVALID_WORK_GROUP_SIZE), CODE(INVALID_WORK_ITEM_SIZE),
  CODE(INVALID_GLOBAL_OFFSET), CODE(INVALID_EVENT_WAIT_LIST), CODE(INVALID_EVENT), CODE(INVALID_OPERATION),
  CODE(INVALID_GL_OBJECT), CODE(INVALID_BUFFER_SIZE), CODE(INVALID_MIP_LEVEL), CODE(INVALID_GLOBAL_WORK_SIZE),
  CODE(INVALID_PROPERTY), CODE(INVALID_IMAGE_DESCRIPTOR), CODE(INVALID_COMPILER_OPTIONS), CODE(INVALID_LINKER_OPTIONS),
  CODE(INVALID_DEVICE_PARTITION_COUNT), CODE(INVALID_PIPE_SIZE), CODE(INVALID_DEVICE_QUEUE), CODE(INVALID_SPEC_ID),
  CODE(MAX_SIZE_RESTRICTION_EXCEEDED), CODE(PLATFORM_NOT_FOUND_KHR),
  {LUCL_USER_FAILURE, "LUCL_USER_EVENT_FAILED", "a user event has failed"},
  {-9999, "NVIDIA_ILLEGAL_ACCESS", "a kernel reached outside its buffers; only a new process can use the device again"},
};
// clang-format on

static const code_row *find_code(cl_int code) {
  static const code_row unknown = {0, "CL_UNKNOWN_ERROR", NULL};
  for (size_t i = 0; i < LUCL_COUNT(codes); i++)
    if (codes[i].code == code) return &codes[i];
  return &unknown;
}

const char *lucl_code_name(cl_int code) { return find_code(code)->name; }
const char *lucl_code_meaning(cl_int code) { return find_code(code)->meaning; }

/* Finds the innermost Lua function that is not one of lucl's own. */
static bool find_caller(lua_State *L, lua_Debug *caller) {
  size_t length = 0;
  lua_getfield(L, LUA_REGISTRYINDEX, HOME_KEY);
  const char *home = lua_tolstring(L, -1, &length);
  lua_pop(L, 1);
  for (int level = 0; lua_getstack(L, level, caller); level++) {
    lua_getinfo(L, "Sl", caller);
    if (caller->currentline > 0 && !(home && strncmp(caller->source, home, length) == 0)) return true;
  }
  return false;
}

/* core.where() -> "file:line: " or "" */
static int where(lua_State *L) {
  lua_Debug caller;
  if (find_caller(L, &caller))
    lua_pushfstring(L, "%s:%d: ", caller.short_src, caller.currentline);
  else
    lua_pushliteral(L, "");
  return 1;
}

static _Noreturn void throw_top(lua_State *L) {
  lua_error(L);
  abort();
}

void lucl_error(lua_State *L, const char *format, ...) {
  lucl_need_stack(L, 4);
  where(L);
  va_list values;
  va_start(values, format);
  lua_pushvfstring(L, format, values);
  va_end(values);
  lua_concat(L, 2);
  throw_top(L);
}

static void push_error(lua_State *L, cl_int code, const char *call, const char *detail) {
  const code_row *row = find_code(code);
  lucl_need_stack(L, 8);
  lua_createtable(L, 0, 8);
  lucl_set_integer_field(L, "code", code);
  lucl_set_string_field(L, "name", row->name);
  lucl_set_string_field(L, "call", call);
  lua_Debug caller;
  if (find_caller(L, &caller)) {
    lucl_set_string_field(L, "file", caller.short_src);
    lucl_set_integer_field(L, "line", caller.currentline);
  }
  if (!detail) detail = row->meaning;
  where(L);
  if (detail) {
    /* The code goes on the first line, before any build log. */
    size_t first_line = strcspn(detail, "\n");
    lua_pushlstring(L, detail, first_line);
    lua_pushfstring(L, " (%s: %s, %d)%s", call, row->name, (int)code, detail + first_line);
  } else {
    lua_pushstring(L, call);
    lua_pushfstring(L, " failed: %s (%d)", row->name, (int)code);
  }
  lua_concat(L, 3);
  lua_setfield(L, -2, "message");
  luaL_setmetatable(L, ERROR_CLASS);
}

void lucl_raise(lua_State *L, cl_int code, const char *call, const char *detail) {
  push_error(L, code, call, detail);
  throw_top(L);
}

/* core.driver_error(code, call, detail) -> error object */
static int driver_error(lua_State *L) {
  push_error(L, (cl_int)luaL_checkinteger(L, 1), luaL_checkstring(L, 2), luaL_optstring(L, 3, NULL));
  return 1;
}

/* core.code_meaning(code) -> string or nil */
static int code_meaning(lua_State *L) {
  lua_pushstring(L, lucl_code_meaning((cl_int)luaL_checkinteger(L, 1)));
  return 1;
}

static int error_text(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  if (!lucl_option(L, 1, "message") || !lua_isstring(L, -1)) lua_pushliteral(L, "lucl error");
  return 1;
}

static int error_concat(lua_State *L) {
  lua_settop(L, 2);
  luaL_tolstring(L, 1, NULL);
  luaL_tolstring(L, 2, NULL);
  lua_concat(L, 2);
  return 1;
}

static int call_on_text(lua_State *L) {
  luaL_checkany(L, 1);
  luaL_tolstring(L, 1, NULL);
  lua_replace(L, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

/* String methods work on the message: err:match(...). */
static int error_index(lua_State *L) {
  lua_settop(L, 2);
  lua_pushliteral(L, "");
  lua_insert(L, 2);
  if (lua_gettable(L, 2) == LUA_TFUNCTION) lua_pushcclosure(L, call_on_text, 1);
  return 1;
}

/* core.set_home(prefix): chunks whose source starts so are never blamed. */
static int set_home(lua_State *L) {
  luaL_checkstring(L, 1);
  lua_settop(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, HOME_KEY);
  return 0;
}

void lucl_open_errors(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__tostring", error_text}, {"__concat", error_concat}, {"__index", error_index}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"where", where},
                                       {"driver_error", driver_error},
                                       {"code_meaning", code_meaning},
                                       {"set_home", set_home},
                                       {NULL, NULL}};
  luaL_newmetatable(L, ERROR_CLASS);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
  luaL_setfuncs(L, functions, 0);
}
