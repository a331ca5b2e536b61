/* lucl.jansson: reading JSON. It is a module of its own so that the core needs no Jansson. */
#include <jansson.h>
#include <lauxlib.h>
#include <string.h>

enum { TEXT = 1, UNESCAPE = 2, ROOT = 1 };

/* Only text with the byte 0xf4 can hold one of the escapes of json/escape.c. */
static void push_string(lua_State *L, const char *text, size_t length) {
  lua_pushlstring(L, text, length);
  if (!memchr(text, 0xf4, length)) return;
  lua_pushvalue(L, UNESCAPE);
  lua_insert(L, -2);
  lua_call(L, 1, 1);
}

static void push_value(lua_State *L, json_t *value) { // NOLINT(misc-no-recursion): Jansson limits the depth
  if (!lua_checkstack(L, 4)) luaL_error(L, "not enough memory");
  if (json_is_object(value)) {
    lua_createtable(L, 0, (int)json_object_size(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
      const char *name = json_object_iter_key(at);
      push_string(L, name, strlen(name));
      push_value(L, json_object_iter_value(at));
      lua_rawset(L, -3);
    }
  } else if (json_is_array(value)) {
    size_t size = json_array_size(value);
    lua_createtable(L, (int)size, 0);
    for (size_t i = 0; i < size; i++) {
      push_value(L, json_array_get(value, i));
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    json_array_clear(value); /* Lua's tables can then take its memory. */
  } else if (json_is_string(value)) {
    push_string(L, json_string_value(value), json_string_length(value));
  } else if (json_is_integer(value)) {
    lua_pushinteger(L, json_integer_value(value));
  } else if (json_is_real(value)) {
    lua_pushnumber(L, json_real_value(value));
  } else if (json_is_null(value)) {
    lua_pushnil(L);
  } else {
    lua_pushboolean(L, json_is_true(value));
  }
}

static int convert(lua_State *L) {
  push_value(L, lua_touserdata(L, ROOT));
  return 1;
}

/* jansson.decode(text, unescape) -> value; or nil and why */
static int decode(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, TEXT, &length);
  json_error_t error;
  json_t *root = json_loadb(text, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
  if (!root) {
    lua_pushnil(L);
    lua_pushfstring(L, "%s, at line %d, column %d", error.text, error.line, error.column);
    return 2;
  }
  lua_pushcfunction(L, convert);
  lua_pushlightuserdata(L, root);
  lua_pushvalue(L, UNESCAPE);
  int status = lua_pcall(L, 2, 1, 0);
  json_decref(root);
  return status == LUA_OK ? 1 : lua_error(L);
}

__attribute__((visibility("default"))) int luaopen_lucl_jansson(lua_State *L) {
  static const luaL_Reg functions[] = {{"decode", decode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
