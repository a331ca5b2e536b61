/* Lua values to and from the bytes of an element. A packed struct's fields may lie at any address. */
#include "array.h"

#include <stdio.h>

/* A half's exponent and fraction, moved to a double's places, are its value times 2^-1008. */
static double from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31;
  int fraction = bits & 1023;
  double size = fraction * 0x1p-24;
  if (exponent == 31) {
    size = fraction ? NAN : INFINITY;
  } else if (exponent) {
    uint64_t wide = (uint64_t)(bits & 0x7fff) << 42;
    memcpy(&size, &wide, sizeof size);
    size *= 0x1p1008;
  }
  return bits >> 15 ? -size : size;
}

/* Rounds to the nearest, ties to even. A carry out of the fraction raises the exponent, as it should. */
static uint16_t to_half(double value) {
  int sign = signbit(value) ? 0x8000 : 0;
  double size = fabs(value);
  if (!(size < LUCL_HALF_OVERFLOW)) return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
  if (size < 0x1p-14) return (uint16_t)(sign | (int)nearbyint(size * 0x1p24));
  size *= 0x1p-1008;
  uint64_t wide = 0;
  memcpy(&wide, &size, sizeof wide);
  uint64_t rounding = ((uint64_t)1 << 41) - 1 + (wide >> 42 & 1);
  return (uint16_t)(sign | (int)((wide + rounding) >> 42));
}

void lucl_widen_halves(float *to, const uint16_t *from, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = (float)from_half(from[i]);
}

void lucl_round_to_halves(uint16_t *to, const double *from, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = to_half(from[i]);
}

#define LOAD(c_type) (memcpy(&(c_type){0}, (const char *)data + index * sizeof(c_type), sizeof(c_type)))
#define GET(c_type) (*(c_type *)LOAD(c_type))
#define SET(c_type, value) memcpy((char *)data + index * sizeof(c_type), &(c_type){(c_type)(value)}, sizeof(c_type))

lua_Integer lucl_get_integer(lucl_scalar scalar, const void *data, size_t index) {
  switch (scalar) {
#define CASE(name, c_type, least, greatest)                                                                            \
  case LUCL_##name:                                                                                                    \
    return (lua_Integer)GET(c_type);
    LUCL_INTEGERS(CASE)
#undef CASE
  default:
    return 0;
  }
}

double lucl_get_real(lucl_scalar scalar, const void *data, size_t index) {
  switch (scalar) {
  case LUCL_FLOAT:
    return GET(float);
  case LUCL_DOUBLE:
    return GET(double);
  case LUCL_HALF:
    return from_half(GET(uint16_t));
  case LUCL_ULONG:
    return (double)GET(uint64_t);
  default:
    return (double)lucl_get_integer(scalar, data, index);
  }
}

void lucl_set_integer(lucl_scalar scalar, void *data, size_t index, lua_Integer value) {
  switch (scalar) {
#define CASE(name, c_type, least, greatest)                                                                            \
  case LUCL_##name:                                                                                                    \
    SET(c_type, value);                                                                                                \
    break;
    LUCL_INTEGERS(CASE)
#undef CASE
  default:
    lucl_set_real(scalar, data, index, (double)value);
  }
}

void lucl_set_real(lucl_scalar scalar, void *data, size_t index, double value) {
  if (scalar == LUCL_FLOAT) SET(float, value);
  if (scalar == LUCL_DOUBLE) SET(double, value);
  if (scalar == LUCL_HALF) SET(uint16_t, to_half(value));
}

#define RANGE(name, c_type, least, greatest) {least, greatest},
const lucl_range lucl_integer_ranges[] = {LUCL_INTEGERS(RANGE)};

static bool refuse(lua_State *L, int index, const char *why, const char *type) {
  lua_pushfstring(L, why, lucl_push_shown(L, index), type);
  lua_remove(L, -2);
  return false;
}

static bool store_integer(lua_State *L, int index, lucl_scalar scalar, void *to, size_t component) {
  int whole = 0;
  lua_Integer value = lua_tointegerx(L, index, &whole);
  const lucl_range *range = &lucl_integer_ranges[scalar];
  /* Lua writes the top half of a ulong as negative integers (0xFFFFFFFFFFFFFFFF is -1), or as large floats. */
  if (scalar == LUCL_ULONG && !lua_isinteger(L, index)) {
    double real = lua_tonumber(L, index);
    whole = real >= 0 && real < 0x1p64 && real == floor(real);
    if (whole) value = (lua_Integer)(uint64_t)real;
  }
  if (whole && value >= range->least && value <= range->greatest) {
    lucl_set_integer(scalar, to, component, value);
    return true;
  }
  double real = lua_tonumber(L, index);
  if (real != floor(real))
    return refuse(L, index, "%s is not a whole number, as %s needs", lucl_builtin(scalar, 1)->name);
  char limits[96] = "ulong (0 to 18446744073709551615)";
  if (scalar != LUCL_ULONG)
    snprintf(limits, sizeof limits, "%s (%lld to %lld)", lucl_builtin(scalar, 1)->name, range->least, range->greatest);
  return refuse(L, index, "%s is outside the range of %s", limits);
}

static bool store_scalar(lua_State *L, int index, lucl_scalar scalar, void *to, size_t component) {
  if (lua_type(L, index) != LUA_TNUMBER) return refuse(L, index, "%s is not a number", NULL);
  if (scalar < LUCL_HALF) return store_integer(L, index, scalar, to, component);
  double value = lua_tonumber(L, index);
  if (!lucl_real_fits(scalar, value))
    return refuse(L, index, "%s is outside the range of %s", lucl_builtin(scalar, 1)->name);
  lucl_set_real(scalar, to, component, value);
  return true;
}

/* The stack holds a member, then why it was refused. Leaves that reason alone, with the member's place before it. */
static bool blame_member(lua_State *L, const char *field, const char *noun, size_t position) {
  if (field)
    lua_pushfstring(L, "field '%s': %s", field, lua_tostring(L, -1));
  else
    lua_pushfstring(L, "%s %I: %s", noun, (lua_Integer)position, lua_tostring(L, -1));
  lua_replace(L, -3);
  lua_pop(L, 1);
  return false;
}

static size_t count_keys(lua_State *L, int table) {
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
  return count;
}

static bool store_items(lua_State *L, int table, const lucl_type *type, char *to) {
  const lucl_type *item = lucl_member(type, 0).type;
  size_t given = count_keys(L, table);
  if (given != type->count) {
    lua_pushfstring(L, "%s takes a list of %I values, got %I", type->name, (lua_Integer)type->count,
                    (lua_Integer)given);
    return false;
  }
  for (size_t i = 0; i < type->count; i++) {
    lua_rawgeti(L, table, (lua_Integer)i + 1);
    if (!lucl_store(L, -1, item, to + i * item->size))
      return blame_member(L, NULL, lucl_is_builtin(type) ? "component" : "item", i + 1);
    lua_pop(L, 1);
  }
  return true;
}

/* Pushes a complaint about a key that is no field and returns true, or pushes nothing. */
static bool find_stray_key(lua_State *L, int table, const lucl_type *type) {
  lua_newtable(L);
  int names = lua_gettop(L);
  for (size_t i = 0; i < type->count; i++) {
    lua_pushboolean(L, true);
    lua_setfield(L, names, type->fields[i].name);
  }
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 2)) {
    lua_pushvalue(L, -2);
    if (lua_rawget(L, names) != LUA_TNIL) continue;
    const char *key = lua_type(L, -3) == LUA_TSTRING ? lua_tostring(L, -3) : lucl_push_shown(L, -3);
    lua_pushfstring(L, "%s has no field '%s'%s", type->name, key, lucl_push_suggestion(L, key, names));
    lua_replace(L, names);
    lua_settop(L, names);
    return true;
  }
  lua_pop(L, 1);
  return false;
}

static bool store_fields(lua_State *L, int table, const lucl_type *type, char *to) {
  if (count_keys(L, table) > type->count && find_stray_key(L, table, type)) return false;
  for (const lucl_field *field = type->fields; field < type->fields + type->count; field++) {
    if (!lucl_option(L, table, field->name)) {
      if (!find_stray_key(L, table, type)) lua_pushfstring(L, "field '%s' of %s is missing", field->name, type->name);
      return false;
    }
    if (!lucl_store(L, -1, field->type, to + field->offset)) return blame_member(L, field->name, NULL, 0);
    lua_pop(L, 1);
  }
  return true;
}

bool lucl_store(lua_State *L, int index, const lucl_type *type, void *to) {
  if (lucl_is_scalar(type)) return store_scalar(L, index, type->scalar, to, 0);
  lucl_need_stack(L, 12);
  if (!lua_istable(L, index)) return refuse(L, index, "%s is not a table, as %s needs", type->name);
  index = lua_absindex(L, index);
  lucl_make_plain(L, index);
  memset(to, 0, type->size);
  return type->scalar == LUCL_STRUCT ? store_fields(L, index, type, to) : store_items(L, index, type, to);
}

void *lucl_push_pattern(lua_State *L, int index, const lucl_type *type, const char *what) {
  index = lua_absindex(L, index);
  if (lua_isnone(L, index)) lucl_error(L, "%s: the value is missing", what);
  char *pattern = memset(lua_newuserdatauv(L, type->size, 0), 0, type->size);
  bool spread = lucl_is_builtin(type) && !lua_istable(L, index);
  for (size_t i = 0; i < (spread ? type->count : 1); i++)
    if (!(spread ? store_scalar(L, index, type->scalar, pattern, i) : lucl_store(L, index, type, pattern)))
      lucl_error(L, "%s: %s", what, lua_tostring(L, -1));
  return pattern;
}

lucl_field lucl_member(const lucl_type *type, size_t i) {
  if (type->scalar == LUCL_STRUCT) return type->fields[i];
  const lucl_type *item = type->scalar == LUCL_LIST ? type->fields[0].type : lucl_builtin(type->scalar, 1);
  return (lucl_field){NULL, i * item->size, item};
}

void lucl_push_value(lua_State *L, const lucl_type *type, const void *from) {
  if (lucl_is_scalar(type)) {
    if (lucl_is_real(type))
      lua_pushnumber(L, lucl_get_real(type->scalar, from, 0));
    else
      lua_pushinteger(L, lucl_get_integer(type->scalar, from, 0));
    return;
  }
  lucl_need_stack(L, 4);
  int count = (int)type->count, named = type->scalar == LUCL_STRUCT ? count : 0;
  lua_createtable(L, count - named, named);
  for (int i = 0; i < count; i++) {
    lucl_field member = lucl_member(type, (size_t)i);
    lucl_push_value(L, member.type, (const char *)from + member.offset);
    if (named)
      lua_setfield(L, -2, member.name);
    else
      lua_rawseti(L, -2, i + 1);
  }
}

void lucl_add_value_text(luaL_Buffer *text, const lucl_type *type, const void *from) {
  enum { MOST_SHOWN = 16 };
  if (lucl_is_scalar(type)) {
    char number[32];
    if (lucl_is_real(type))
      lucl_format(number, sizeof number, "%.*g",
                  type->scalar == LUCL_DOUBLE  ? 15
                  : type->scalar == LUCL_FLOAT ? 7
                                               : 4,
                  lucl_get_real(type->scalar, from, 0));
    else
      snprintf(number, sizeof number, type->scalar == LUCL_ULONG ? "%llu" : "%lld",
               lucl_get_integer(type->scalar, from, 0));
    luaL_addstring(text, number);
    return;
  }
  luaL_addchar(text, '{');
  for (size_t i = 0; i < type->count && i < MOST_SHOWN; i++) {
    lucl_field member = lucl_member(type, i);
    if (i) luaL_addstring(text, ", ");
    if (member.name) {
      luaL_addstring(text, member.name);
      luaL_addstring(text, " = ");
    }
    lucl_add_value_text(text, member.type, (const char *)from + member.offset);
  }
  luaL_addstring(text, type->count > MOST_SHOWN ? ", ...}" : "}");
}
