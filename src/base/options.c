/* Reading what users pass: option tables, sizes, strings and enumerations. */
#include "base.h"

/* Raises for `word`, with the nearest of the names in the list at `names`, and all of them. */
static _Noreturn void raise_unknown(lua_State *L, const char *complaint, const char *word, int names) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, names);
  lua_newtable(L);
  int set = lua_gettop(L);
  luaL_Buffer all;
  luaL_buffinit(L, &all);
  for (lua_Integer i = 1; i <= count; i++) {
    if (i > 1) luaL_addstring(&all, ", ");
    lua_rawgeti(L, names, i);
    lua_pushvalue(L, -1);
    lua_pushboolean(L, true);
    lua_rawset(L, set);
    luaL_addvalue(&all);
  }
  luaL_pushresult(&all);
  const char *known = count ? lua_tostring(L, -1) : "none";
  lucl_error(L, "%s '%s'%s; known: %s", complaint, word, lucl_push_suggestion(L, word, set), known);
}

void lucl_unknown_key(lua_State *L, int key, const char *const *keys, const char *what) {
  key = lua_absindex(L, key);
  lucl_need_stack(L, 12);
  lua_newtable(L);
  for (int i = 0; keys[i]; i++) {
    lua_pushstring(L, keys[i]);
    lua_rawseti(L, -2, i + 1);
  }
  int names = lua_gettop(L);
  const char *word = lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : lucl_push_shown(L, key);
  raise_unknown(L, lua_pushfstring(L, "%s: unknown key", what), word, names);
}

int lucl_options(lua_State *L, int index, const char *const *keys, const char *what) {
  if (lua_isnoneornil(L, index)) return 0;
  if (!lua_istable(L, index)) lucl_error(L, "%s: expected a table of options, got %s", what, lucl_push_shown(L, index));
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
    const char *const *known = keys;
    while (*known && strcmp(*known, key) != 0) known++;
    if (!*known) lucl_unknown_key(L, -2, keys, what);
  }
  return index;
}

/* core.check_options(options or nil, keys, what) */
static int check_options(lua_State *L) {
  luaL_checktype(L, 2, LUA_TTABLE);
  const char *what = luaL_checkstring(L, 3);
  int count = (int)lua_rawlen(L, 2);
  const char **keys = lua_newuserdatauv(L, (count + 1) * sizeof *keys, 0);
  lucl_need_stack(L, count + LUA_MINSTACK);
  for (int i = 0; i <= count; i++) keys[i] = lua_rawgeti(L, 2, i + 1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lucl_options(L, 1, keys, what);
  return 0;
}

bool lucl_option(lua_State *L, int options, const char *key) {
  if (!options) return false;
  lua_pushstring(L, key);
  if (lua_rawget(L, options) != LUA_TNIL) return true;
  lua_pop(L, 1);
  return false;
}

bool lucl_option_boolean(lua_State *L, int options, const char *key, bool fallback) {
  if (!lucl_option(L, options, key)) return fallback;
  if (!lua_isboolean(L, -1)) lucl_error(L, "%s must be true or false, got %s", key, lucl_push_shown(L, -1));
  bool value = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return value;
}

size_t lucl_option_size(lua_State *L, int options, const char *key, size_t least, size_t fallback) {
  if (!lucl_option(L, options, key)) return fallback;
  size_t value = lucl_check_size(L, -1, least, key);
  lua_pop(L, 1);
  return value;
}

size_t lucl_check_size(lua_State *L, int index, size_t least, const char *what) {
  int whole = 0;
  lua_Integer value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (!whole || value < (lua_Integer)least || (lua_Unsigned)value > SIZE_MAX / 2)
    lucl_error(L, "%s must be a whole number, %d or more, got %s", what, (int)least, lucl_push_shown(L, index));
  return (size_t)value;
}

const char *lucl_check_string(lua_State *L, int index, size_t *length, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING) lucl_error(L, "%s must be a string, got %s", what, lucl_push_shown(L, index));
  return lua_tolstring(L, index, length);
}

bool lucl_make_plain(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (!lua_istable(L, index) || !luaL_callmeta(L, index, LUCL_PLAIN)) return false;
  luaL_checktype(L, -1, LUA_TTABLE);
  lua_replace(L, index);
  return true;
}

size_t lucl_check_sizes(lua_State *L, int index, size_t most, size_t *values, const char *what) {
  if (!lua_istable(L, index)) {
    values[0] = lucl_check_size(L, index, 1, what);
    return 1;
  }
  index = lua_absindex(L, index);
  lucl_make_plain(L, index);
  size_t count = lua_rawlen(L, index), keys = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) keys++;
  if (keys != count) lucl_error(L, "%s must be a plain list of numbers, such as {8, 4}", what);
  if (count < 1 || count > most)
    lucl_error(L, "%s has %I numbers; it takes %s%I", what, (lua_Integer)count, most > 1 ? "1 to " : "",
               (lua_Integer)most);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    values[i] = lucl_check_size(L, -1, 1, what);
    lua_pop(L, 1);
  }
  return count;
}

size_t lucl_option_sizes(lua_State *L, int options, const char *key, size_t most, size_t *values) {
  if (!lucl_option(L, options, key)) return 0;
  size_t count = lucl_check_sizes(L, -1, most, values, key);
  lua_pop(L, 1);
  return count;
}

void lucl_option_origin(lua_State *L, int options, const char *key, size_t most, size_t origin[3]) {
  size_t given[3] = {1, 1, 1};
  lucl_option_sizes(L, options, key, most, given);
  for (int i = 0; i < 3; i++) origin[i] = given[i] - 1;
}

void lucl_push_sizes(lua_State *L, const size_t *values, size_t count) {
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(L, (lua_Integer)values[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

void lucl_check_span(lua_State *L, size_t first, size_t count, size_t length, const char *what) {
  if (first - 1 <= length && count <= length - (first - 1)) return;
  lucl_error(L, "%I elements from %I do not fit: the %s has %I", (lua_Integer)count, (lua_Integer)first, what,
             (lua_Integer)length);
}

size_t lucl_option_span(lua_State *L, int options, size_t length, size_t *offset, const char *what) {
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  size_t count = lucl_option_size(L, options, "count", 1, first <= length ? length - first + 1 : 1);
  lucl_check_span(L, first, count, length, what);
  *offset = first - 1;
  return count;
}

const char *lucl_push_lower(lua_State *L, const char *name) {
  char lower[96];
  size_t length = 0;
  for (; name[length] && length < sizeof lower; length++) lower[length] = lucl_lower(name[length]);
  return lua_pushlstring(L, lower, length);
}

static bool same_letters(const char *a, const char *b) {
  size_t i = 0;
  while (a[i] && lucl_lower(a[i]) == lucl_lower(b[i])) i++;
  return a[i] == b[i];
}

cl_long lucl_check_enum(lua_State *L, int index, const lucl_enum *names, const char *what) {
  const char *word = lucl_check_string(L, index, NULL, what);
  for (const lucl_enum *row = names; row->name; row++)
    if (same_letters(row->name, word)) return row->value;
  lucl_need_stack(L, 12);
  lua_newtable(L);
  int list = lua_gettop(L);
  for (int i = 0; names[i].name; i++) {
    lucl_push_lower(L, names[i].name);
    lua_rawseti(L, list, i + 1);
  }
  raise_unknown(L, lua_pushfstring(L, "unknown %s", what), word, list);
}

cl_long lucl_option_enum(lua_State *L, int options, const char *key, const lucl_enum *names, cl_long fallback) {
  if (!lucl_option(L, options, key)) return fallback;
  cl_long value = lucl_check_enum(L, lua_gettop(L), names, key);
  lua_pop(L, 1);
  return value;
}

void lucl_push_enum(lua_State *L, const lucl_enum *names, cl_long value) {
  while (names->name && names->value != value) names++;
  if (names->name)
    lucl_push_lower(L, names->name);
  else
    lua_pushinteger(L, value);
}

void lucl_open_options(lua_State *L) { lucl_set_function_field(L, "check_options", check_options); }
