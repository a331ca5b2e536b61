/* Text for people: quantities with units, values in messages, and spelling suggestions. */
#include "base.h"

#include <math.h>
#include <stdio.h>

/* Three significant digits, in the largest unit that leaves the number at 1 or more. */
static const char *push_scaled(lua_State *L, double value, double step, const char *const *prefixes, const char *unit) {
  while (isfinite(value) && fabs(value) >= step - 0.5 && prefixes[1]) {
    value /= step;
    prefixes++;
  }
  double size = fabs(value);
  char number[32];
  lucl_format(number, sizeof number,
              size >= 999.5 && size < 1e9  ? "%.0f"
              : size >= 99.95 || size == 0 ? "%.3g"
                                           : "%#.3g",
              value);
  return lua_pushfstring(L, "%s %s%s", number, *prefixes, unit);
}

const char *lucl_push_seconds(lua_State *L, double seconds) {
  static const char *const prefixes[] = {"n", "µ", "m", "", NULL};
  if (seconds == 0) return lua_pushliteral(L, "0 s");
  return push_scaled(L, seconds * 1e9, 1000, prefixes, "s");
}

const char *lucl_push_bytes(lua_State *L, double bytes) {
  static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", NULL};
  double scaled = bytes;
  size_t steps = 0;
  for (; fabs(scaled) >= 1024 && prefixes[steps + 1]; steps++) scaled /= 1024;
  if (fabs(scaled) < 1024 && scaled == floor(scaled)) return lua_pushfstring(L, "%d %sB", (int)scaled, prefixes[steps]);
  return push_scaled(L, bytes, 1024, prefixes, "B");
}

const char *lucl_push_rate(lua_State *L, double rate, const char *unit) {
  static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", NULL};
  return push_scaled(L, rate, 1000, prefixes, unit);
}

const char *lucl_push_extent(lua_State *L, const size_t *extent, size_t count) {
  for (size_t i = 0; i < count; i++) lua_pushfstring(L, i ? " x %I" : "%I", (lua_Integer)extent[i]);
  lua_concat(L, (int)count);
  return lua_tostring(L, -1);
}

const char *lucl_push_with_article(lua_State *L, const char *adjective, const char *noun) {
  const char *first = adjective ? adjective : noun;
  const char *article = strchr("aeioAEIO", first[0]) ? "an" : "a";
  if (adjective) return lua_pushfstring(L, "%s %s %s", article, adjective, noun);
  return lua_pushfstring(L, "%s %s", article, noun);
}

const char *lucl_push_shown(lua_State *L, int index) {
  enum { LONGEST = 40 };
  lucl_need_stack(L, 4);
  const lucl_object *object = lucl_to_object(L, index);
  if (object && !object->released && object->class->describe) return object->class->describe(L, index);
  if (object) return lucl_push_with_article(L, object->released ? "released" : NULL, object->class->name);
  switch (lua_type(L, index)) {
  case LUA_TNONE:
    return lua_pushliteral(L, "nothing");
  case LUA_TNIL:
    return lua_pushliteral(L, "nil");
  case LUA_TBOOLEAN:
    return lua_pushstring(L, lua_toboolean(L, index) ? "true" : "false");
  case LUA_TNUMBER:
    if (lua_isinteger(L, index)) return lua_pushfstring(L, "%I", lua_tointeger(L, index));
    return lucl_push_real(L, lua_tonumber(L, index));
  case LUA_TSTRING: {
    char start[LONGEST + 1];
    snprintf(start, sizeof start, "%s", lua_tostring(L, index));
    return lua_pushfstring(L, "the string \"%s%s\"", start, lua_rawlen(L, index) > LONGEST ? "..." : "");
  }
  default:
    return lucl_push_with_article(L, NULL, luaL_typename(L, index));
  }
}

enum { LONGEST_WORD = 64, FAR = 1000 };

/* Edits from one word to the other, whatever their case. A swap of neighbours is one edit. */
static size_t distance(const char *a, const char *b) {
  size_t m = strlen(a);
  size_t n = strlen(b);
  if (m > LONGEST_WORD || n > LONGEST_WORD) return FAR;
  unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
  for (size_t i = 0; i <= m; i++) {
    for (size_t j = 0; j <= n; j++) {
      int best = (int)(i + j);
      if (i && j) {
        best = cost[i - 1][j - 1] + (lucl_lower(a[i - 1]) != lucl_lower(b[j - 1]));
        if (cost[i - 1][j] + 1 < best) best = cost[i - 1][j] + 1;
        if (cost[i][j - 1] + 1 < best) best = cost[i][j - 1] + 1;
        bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
        if (swapped && cost[i - 2][j - 2] + 1 < best) best = cost[i - 2][j - 2] + 1;
      }
      cost[i][j] = (unsigned char)best;
    }
  }
  return cost[m][n];
}

/* The table's nearest string key, or NULL where none is near. */
static const char *find_nearest(lua_State *L, const char *word, int table) {
  const char *nearest = NULL;
  size_t least = FAR, length = strlen(word), allowed = length / 3 + 1;
  table = lua_absindex(L, table);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) continue;
    const char *name = lua_tostring(L, -2);
    size_t edits = distance(word, name);
    bool part = length >= 3 && strlen(name) >= 3 && (strstr(name, word) || strstr(word, name));
    if (edits > allowed && !part) continue;
    if (edits < least || (edits == least && nearest && strcmp(name, nearest) < 0)) {
      nearest = name;
      least = edits;
    }
  }
  return nearest;
}

const char *lucl_push_suggestion(lua_State *L, const char *word, int table) {
  const char *nearest = find_nearest(L, word, table);
  return nearest ? lua_pushfstring(L, " (did you mean '%s'?)", nearest) : lua_pushliteral(L, "");
}

/* core.nearest(word, set) -> key or nil */
static int nearest(lua_State *L) {
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_pushstring(L, find_nearest(L, luaL_checkstring(L, 1), 2));
  return 1;
}

static int show_value(lua_State *L) {
  lucl_push_shown(L, 1);
  return 1;
}
static int show_seconds(lua_State *L) {
  lucl_push_seconds(L, luaL_checknumber(L, 1));
  return 1;
}
static int show_bytes(lua_State *L) {
  lucl_push_bytes(L, luaL_checknumber(L, 1));
  return 1;
}
static int show_rate(lua_State *L) {
  lucl_push_rate(L, luaL_checknumber(L, 1), luaL_checkstring(L, 2));
  return 1;
}

void lucl_open_text(lua_State *L) {
  static const luaL_Reg functions[] = {{"nearest", nearest},           {"show_value", show_value},
                                       {"show_seconds", show_seconds}, {"show_bytes", show_bytes},
                                       {"show_rate", show_rate},       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
