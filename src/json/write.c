/* Spelling Lua values as JSON. No library does it as stored results need: a float stays a float with all its digits and
   no more, members come in a fixed order, and a string may hold any bytes. */
#include "json.h"

#include <math.h>
#include <stdio.h>

enum { VALUE = 1, RANKS, OBJECT_METATABLE, STORAGE };
enum { MAX_DEPTH = 200, FEW_MEMBERS = 32 };

/* luaL_Buffer wants the top of the stack, which a walk through tables needs too. */
typedef struct {
  lua_State *L;
  char *data;
  size_t size, capacity;
} output;

static void put(output *out, const char *bytes, size_t size) {
  if (size > out->capacity - out->size) {
    out->capacity = 2 * (out->size + size);
    out->data = memcpy(lua_newuserdatauv(out->L, out->capacity, 0), out->data, out->size);
    lua_replace(out->L, STORAGE);
  }
  memcpy(out->data + out->size, bytes, size);
  out->size += size;
}

static void put_text(output *out, const char *text) { put(out, text, strlen(text)); }

/* Jansson reads no \u0000 in a name. */
static void put_string(output *out, const char *text, size_t length, bool is_name) {
  put_text(out, "\"");
  size_t plain = 0;
  for (size_t at = 0; at < length; at++) {
    unsigned char byte = (unsigned char)text[at];
    if (byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\') continue;
    size_t size = byte < 0x80 ? 0 : lucl_character_size(text + at, length - at);
    if (size) {
      at += size - 1;
      continue;
    }
    char spelled[8] = {'\\', (char)(byte == '\n' ? 'n' : byte)};
    if (byte >= 0x80 || (is_name && !byte)) {
      lucl_escape_byte(byte, spelled);
    } else if ((byte < ' ' && byte != '\n') || byte == 0x7f) {
      snprintf(spelled, sizeof spelled, "\\u%04x", byte);
    }
    put(out, text + plain, at - plain);
    put_text(out, spelled);
    plain = at + 1;
  }
  put(out, text + plain, length - plain);
  put_text(out, "\"");
}

/* Whether 15 digits read back as this number. Up to 10^22 powers of ten are exact, and the division rounds as reading
   does, which spares printing and reading the digits. */
static bool is_short(double number) {
  double scale = 1;
  for (int power = 0; power < 22 && fabs(number) * scale < 1e14; power++) scale *= 10;
  double digits = fabs(number) * scale;
  if (digits >= 1e14 && digits < 1e15) return round(number * scale) / scale == number;
  char spelled[32];
  snprintf(spelled, sizeof spelled, "%.15g", number);
  return strtod(spelled, NULL) == number;
}

static void put_float(output *out, double number) {
  char spelled[40];
  snprintf(spelled, sizeof spelled, "%.*g", is_short(number) ? 15 : 17, number);
  size_t whole = strspn(spelled, "-0123456789");
  const char *rest = spelled + whole + strcspn(spelled + whole, "0123456789e"); /* past the locale's decimal mark */
  put(out, spelled, whole);
  if (*rest != 'e') put_text(out, *rest ? "." : ".0");
  put_text(out, rest);
}

static void put_integer(output *out, lua_Integer number) {
  char spelled[24];
  char *first = spelled + sizeof spelled;
  lua_Unsigned rest = number < 0 ? 0 - (lua_Unsigned)number : (lua_Unsigned)number;
  do {
    *--first = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest);
  if (number < 0) *--first = '-';
  put(out, first, (size_t)(spelled + sizeof spelled - first));
}

static bool is_null(lua_State *L, int index) {
  return lua_isnil(L, index) || (lua_type(L, index) == LUA_TNUMBER && !isfinite(lua_tonumber(L, index)));
}

typedef struct {
  lua_Integer rank;
  const char *name;
  size_t length;
  int value; /* its index in the stack */
} member;

static int compare_members(const void *first, const void *second) {
  const member *a = first;
  const member *b = second;
  if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
  return strcmp(a->name, b->name);
}

static void put_value(output *out, int index, int depth);

static void put_object(output *out, int table, int depth) { // NOLINT(misc-no-recursion)
  lua_State *L = out->L;
  int top = lua_gettop(L);
  lua_pushnil(L);
  while (lua_next(L, table)) { /* each name and value stays on the stack */
    lucl_need_stack(L, 8);
    lua_pushvalue(L, -2);
  }
  size_t count = (size_t)(lua_gettop(L) - top) / 2;
  member few[FEW_MEMBERS];
  member *members = count <= FEW_MEMBERS ? few : lua_newuserdatauv(L, count * sizeof(member), 0);
  for (size_t i = 0; i < count; i++) {
    int name = top + 1 + 2 * (int)i;
    lua_pushvalue(L, name);
    members[i].rank = lua_rawget(L, RANKS) == LUA_TNIL ? LUA_MAXINTEGER : lua_tointeger(L, -1);
    lua_pop(L, 1);
    members[i].name = lua_tolstring(L, name, &members[i].length);
    members[i].value = name + 1;
    if (!members[i].name) lucl_error(L, "JSON cannot have a %s as a name", luaL_typename(L, name));
  }
  qsort(members, count, sizeof(member), compare_members);
  put_text(out, "{");
  size_t start = out->size;
  for (size_t i = 0; i < count; i++) {
    if (is_null(L, members[i].value)) continue;
    if (out->size > start) put_text(out, ",");
    put_string(out, members[i].name, members[i].length, true);
    put_text(out, ":");
    put_value(out, members[i].value, depth + 1);
  }
  put_text(out, "}");
  lua_settop(L, top);
}

static void put_table(output *out, int table, int depth) { // NOLINT(misc-no-recursion)
  lua_State *L = out->L;
  if (depth > MAX_DEPTH) lucl_error(L, "cannot write JSON that is nested so deeply");
  lucl_need_stack(L, 8);
  int top = lua_gettop(L);
  lua_Integer length = (lua_Integer)lua_rawlen(L, table);
  lua_pushnil(L);
  bool is_object =
      !length && (lua_next(L, table) || (lua_getmetatable(L, table) && lua_rawequal(L, -1, OBJECT_METATABLE)));
  lua_settop(L, top);
  if (is_object) {
    put_object(out, table, depth);
    return;
  }
  put_text(out, "[");
  for (lua_Integer i = 1; i <= length; i++) {
    if (i > 1) put_text(out, ",");
    lua_rawgeti(L, table, i);
    put_value(out, top + 1, depth + 1);
    lua_pop(L, 1);
  }
  put_text(out, "]");
}

static void put_value(output *out, int index, int depth) { // NOLINT(misc-no-recursion)
  lua_State *L = out->L;
  int type = lua_type(L, index);
  if (type == LUA_TSTRING) {
    put_string(out, lua_tostring(L, index), lua_rawlen(L, index), false);
  } else if (type == LUA_TTABLE) {
    put_table(out, index, depth);
  } else if (type == LUA_TBOOLEAN) {
    put_text(out, lua_toboolean(L, index) ? "true" : "false");
  } else if (lua_isinteger(L, index)) {
    put_integer(out, lua_tointeger(L, index));
  } else if (is_null(L, index)) {
    put_text(out, "null");
  } else if (type == LUA_TNUMBER) {
    put_float(out, lua_tonumber(L, index));
  } else {
    lucl_error(L, "JSON cannot hold a %s", lua_typename(L, type));
  }
}

/* core.json_encode(value, ranks, object_metatable) -> text */
static int json_encode(lua_State *L) {
  luaL_checktype(L, RANKS, LUA_TTABLE);
  lua_settop(L, STORAGE);
  char start[1024];
  output out = {L, start, 0, sizeof start};
  put_value(&out, VALUE, 0);
  lua_pushlstring(L, out.data, out.size);
  return 1;
}

void lucl_open_json_write(lua_State *L) {
  lua_pushcfunction(L, json_encode);
  lua_setfield(L, -2, "json_encode");
}
