/* Reading JSON with Jansson, which is opened on first use, so that building lucl needs none of its files. */
#include "json.h"

#include <dlfcn.h>
#include <pthread.h>

/* What lucl uses of Jansson's ABI, version 4. */
typedef struct {
  enum { OBJECT, ARRAY, STRING, INTEGER, REAL, TRUE, FALSE, NONE } type;
} json;
typedef struct {
  int line, column, position;
  char source[80], text[160];
} json_error;
enum { DECODE_ANY = 0x4, ALLOW_NUL = 0x10 };

// clang-format off
#define FUNCTIONS(X) \
  X(json *, loadb, (const char *, size_t, size_t, json_error *)) \
  X(void, delete, (json *)) \
  X(size_t, array_size, (const json *)) \
  X(json *, array_get, (const json *, size_t)) \
  X(int, array_clear, (json *)) \
  X(size_t, object_size, (const json *)) \
  X(void *, object_iter, (json *)) \
  X(void *, object_iter_next, (json *, void *)) \
  X(const char *, object_iter_key, (void *)) \
  X(json *, object_iter_value, (void *)) \
  X(const char *, string_value, (const json *)) \
  X(size_t, string_length, (const json *)) \
  X(long long, integer_value, (const json *)) \
  X(double, real_value, (const json *))
// clang-format on

#define DECLARE(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
static struct {
  FUNCTIONS(DECLARE)
  bool found;
} jansson;

static void open_jansson(void) {
  void *library = dlopen("libjansson.so.4", RTLD_NOW | RTLD_LOCAL);
  jansson.found = library != NULL;
#define FIND(result, name, parameters)                                                                                 \
  if (jansson.found) *(void **)&jansson.name = dlsym(library, "json_" #name);                                          \
  if (!jansson.name) jansson.found = false;
  FUNCTIONS(FIND)
}

static void push_value(lua_State *L, json *value) { // NOLINT(misc-no-recursion): Jansson limits the depth
  if (value->type == OBJECT) {
    lucl_need_stack(L, 8);
    lua_createtable(L, 0, (int)jansson.object_size(value));
    for (void *at = jansson.object_iter(value); at; at = jansson.object_iter_next(value, at)) {
      const char *name = jansson.object_iter_key(at);
      lucl_push_unescaped(L, name, strlen(name));
      push_value(L, jansson.object_iter_value(at));
      lua_rawset(L, -3);
    }
  } else if (value->type == ARRAY) {
    lucl_need_stack(L, 8);
    size_t size = jansson.array_size(value);
    lua_createtable(L, (int)size, 0);
    for (size_t i = 0; i < size; i++) {
      push_value(L, jansson.array_get(value, i));
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    jansson.array_clear(value); /* Lua's tables can then take its memory. */
  } else if (value->type == STRING) {
    lucl_push_unescaped(L, jansson.string_value(value), jansson.string_length(value));
  } else if (value->type == INTEGER) {
    lua_pushinteger(L, jansson.integer_value(value));
  } else if (value->type == REAL) {
    lua_pushnumber(L, jansson.real_value(value));
  } else if (value->type == NONE) {
    lua_pushnil(L);
  } else {
    lua_pushboolean(L, value->type == TRUE);
  }
}

static int convert(lua_State *L) {
  push_value(L, lua_touserdata(L, 1));
  return 1;
}

/* core.json_decode(text) -> value; or nil and why */
static int json_decode(lua_State *L) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_jansson);
  if (!jansson.found) lucl_error(L, "reading JSON needs the library Jansson (Debian: libjansson4; Fedora: jansson)");
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  json_error error;
  json *root = jansson.loadb(text, length, DECODE_ANY | ALLOW_NUL, &error);
  if (!root) {
    lua_pushnil(L);
    lua_pushfstring(L, "%s, at line %d, column %d", error.text, error.line, error.column);
    return 2;
  }
  lua_pushcfunction(L, convert);
  lua_pushlightuserdata(L, root);
  int status = lua_pcall(L, 1, 1, 0);
  jansson.delete(root);
  return status == LUA_OK ? 1 : lua_error(L);
}

void lucl_open_json_read(lua_State *L) {
  lua_pushcfunction(L, json_decode);
  lua_setfield(L, -2, "json_decode");
}
