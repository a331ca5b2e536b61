/* cl.allclose: whether two arrays hold nearly the same values, and where they do not. */
#include "array.h"

#include <float.h>

typedef struct {
  double rtol, atol;    /* negative for the default of the values' type */
  const double *scales; /* see scale.c. While this is NULL, a mismatch ends the search. */
  double least_scale;   /* stands in for `scales` until then */
  size_t leaf;          /* the position in `scales` of the field at hand */
  bool nan_matches;
  bool for_rounding; /* rtol is not for integers, where it would pass a wrong index or packed field */
  size_t element, last_counted, count, first, worst;
  double worst_excess, worst_gap;
} comparison;

/* By the less precise of two types. Integers must be equal. */
static double tolerance(double given, lucl_scalar a, lucl_scalar b, bool relative) {
  if (given >= 0) return given;
  if (a == LUCL_HALF || b == LUCL_HALF) return relative ? 1e-2 : 1e-3;
  if (a == LUCL_FLOAT || b == LUCL_FLOAT) return relative ? 1e-5 : 1e-6;
  if (a == LUCL_DOUBLE || b == LUCL_DOUBLE) return relative ? 1e-9 : 1e-12;
  return 0;
}

double lucl_default_atol(lucl_scalar scalar, double scale) {
  if (scalar < LUCL_HALF) return 0;
  static const double least_steps[] = {0x1p-24, FLT_TRUE_MIN, DBL_TRUE_MIN};
  return fmax(tolerance(-1, scalar, scalar, false) * scale, least_steps[scalar - LUCL_HALF]);
}

static double absolute_tolerance(const comparison *c, lucl_scalar a, lucl_scalar b) {
  if (c->atol >= 0) return c->atol;
  double scale = c->scales ? c->scales[c->leaf] : c->least_scale;
  return fmax(lucl_default_atol(a, scale), lucl_default_atol(b, scale));
}

/* Finding the scales takes longer than a comparison, so it waits until a value needs more than least_scale. */
static bool needs_scales(const comparison *c) { return c->count && c->atol < 0 && !c->scales; }

static void note_mismatch(comparison *c, size_t element, double gap, double allowed) {
  double excess = isnan(gap) || isinf(allowed) ? INFINITY : gap - allowed;
  if (c->count == 0) c->first = element;
  if (c->count == 0 || excess > c->worst_excess) {
    c->worst = element;
    c->worst_excess = excess;
    c->worst_gap = gap;
  }
  if (c->count == 0 || element != c->last_counted) c->count++;
  c->last_counted = element;
}

/* Exact, where doubles would lose the low bits of a long. */
static double integer_gap(lucl_scalar a, const char *x, lucl_scalar b, const char *y, size_t at) {
  __int128 gap = lucl_get_wide(a, x, at) - lucl_get_wide(b, y, at);
  return fabs((double)gap);
}

enum { BLOCK = 256 };

/* A quick test of one block, which the compiler can vectorize. Its margin covers rounding, so it passes no mismatch. */
static bool surely_close(const float *got, const float *wanted, float rtol, float atol) {
  int doubts = 0;
  for (int i = 0; i < BLOCK; i++) {
    float gap = fabsf(got[i] - wanted[i]);
    doubts |= !(gap <= 0.999F * (atol + rtol * fabsf(wanted[i]))) | !(gap <= FLT_MAX) | ((gap < FLT_MIN) & (gap != 0));
  }
  return !doubts;
}

/* Compares `count` built-in elements, which all count as element c->element if `inside` a struct. */
static void compare_numbers(comparison *c, const lucl_type *a, const char *x, const lucl_type *b, const char *y,
                            size_t count, bool inside) {
  bool floats = !inside && a->scalar == LUCL_FLOAT && b->scalar == LUCL_FLOAT;
  bool integers = !lucl_is_real(a) && !lucl_is_real(b);
  double rtol = integers && c->for_rounding ? 0 : tolerance(c->rtol, a->scalar, b->scalar, true);
  double atol = absolute_tolerance(c, a->scalar, b->scalar);
  if (integers && a == b && memcmp(x, y, count * a->size) == 0) return;
  size_t stride = lucl_stride(a);
  for (size_t at = 0; at < count * stride; at++) {
    if (floats && at % BLOCK == 0 && at + BLOCK <= count * stride && rtol + atol < 1e30 &&
        surely_close((const float *)x + at, (const float *)y + at, (float)rtol, (float)atol)) {
      at += BLOCK - 1;
      continue;
    }
    if (a->count == 3 && at % 4 == 3) continue;
    double got = floats ? ((const float *)x)[at] : lucl_get_real(a->scalar, x, at);
    double wanted = floats ? ((const float *)y)[at] : lucl_get_real(b->scalar, y, at);
    double gap = integers ? integer_gap(a->scalar, x, b->scalar, y, at) : fabs(got - wanted);
    double allowed = atol + rtol * fabs(wanted);
    if (gap <= allowed && gap < INFINITY) continue;
    if (c->nan_matches && isnan(got) && isnan(wanted)) continue;
    if (integers || got != wanted) note_mismatch(c, inside ? c->element : at / stride, gap, allowed);
    if (needs_scales(c)) return;
  }
}

static void compare_members(comparison *c, const lucl_type *type, const char *x, const char *y) {
  if (lucl_is_builtin(type)) {
    compare_numbers(c, type, x, type, y, 1, true);
    c->leaf++;
    return;
  }
  size_t first_leaf = c->leaf;
  for (size_t i = 0; i < type->count; i++) {
    if (type->scalar == LUCL_LIST) c->leaf = first_leaf;
    lucl_field member = lucl_member(type, i);
    compare_members(c, member.type, x + member.offset, y + member.offset);
  }
}

static comparison compare_arrays(lua_State *L, comparison c, const lucl_array *a, const lucl_array *b) {
  const char *x = lucl_array_contents(L, a);
  const char *y = lucl_array_contents(L, b);
  bool numbers = lucl_is_builtin(a->type);
  if (numbers) compare_numbers(&c, a->type, x, b->type, y, a->count, false);
  for (; !numbers && c.element < a->count && !needs_scales(&c); c.element++, c.leaf = 0)
    compare_members(&c, a->type, x + c.element * a->type->size, y + c.element * a->type->size);
  return c;
}

static double read_tolerance(lua_State *L, int options, const char *key) {
  if (!lucl_option(L, options, key)) return -1;
  double value = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
  if (!(value >= 0 && value < INFINITY))
    lucl_error(L, "%s must be a finite number, 0 or more, got %s", key, lucl_push_shown(L, -1));
  lua_pop(L, 1);
  return value;
}

static bool holds_only_integers(lua_State *L, int table) {
  bool only = true;
  for (lua_Integer i = (lua_Integer)lua_rawlen(L, table); only && i > 0; i--) {
    lua_rawgeti(L, table, i);
    only = lua_isinteger(L, -1);
    lua_pop(L, 1);
  }
  return only;
}

/* Turns a table into an array that loses none of its precision, with elements like those of the other side. */
static const lucl_array *check_side(lua_State *L, int index, int other_index) {
  if (lua_istable(L, index)) {
    lucl_make_plain(L, index);
    const lucl_array *other = lucl_test(L, other_index, &lucl_array_class);
    if (other && !lucl_is_builtin(other->type))
      lucl_push_type_of(L, other_index);
    else if (other && !lucl_is_real(other->type) && holds_only_integers(L, index))
      lua_pushstring(L, other->type->scalar == LUCL_ULONG ? "ulong" : "long");
    else
      lua_pushstring(L, lucl_builtin(LUCL_DOUBLE, other ? other->type->count : 1)->name);
    lucl_array_from_table(L, -1, index);
    lua_replace(L, index);
  }
  if (!lucl_test(L, index, &lucl_array_class))
    lucl_error(L, "allclose compares arrays or tables, got %s", lucl_push_shown(L, index));
  return lucl_check(L, index, &lucl_array_class);
}

static void add_pair(lua_State *L, luaL_Buffer *text, const char *label, const lucl_array *sides[2], size_t i,
                     char *room) {
  lucl_shape shape = lucl_shape_of(L, 1);
  if (shape.axes < 2) shape = lucl_shape_of(L, 2);
  lua_pushfstring(L, "; %s at [%I]%s: ", label, (lua_Integer)i + 1, lucl_push_place(L, &shape, i));
  lua_remove(L, -2);
  luaL_addvalue(text);
  for (int side = 0; side < 2; side++) {
    const lucl_type *type = sides[side]->type;
    if (side) luaL_addstring(text, " vs ");
    lucl_add_value_text(text, type, memcpy(room, lucl_array_contents(L, sides[side]) + i * type->size, type->size));
  }
}

/* Compares the values at 1 and 2, with the options at 3. */
static int compare(lua_State *L, const double *scales) {
  static const char *const keys[] = {"rtol", "atol", NULL};
  int options = lucl_options(L, 3, keys, "allclose");
  comparison start = {.rtol = read_tolerance(L, options, "rtol"),
                      .atol = read_tolerance(L, options, "atol"),
                      .scales = scales,
                      .nan_matches = scales != NULL,
                      .for_rounding = scales && lua_toboolean(L, 5)};
  const lucl_array *a = check_side(L, 1, 2);
  const lucl_array *b = check_side(L, 2, 1);
  start.least_scale = lucl_least_scale(L, b);
  bool numbers = lucl_is_builtin(a->type) && lucl_is_builtin(b->type);
  if (numbers ? a->type->count != b->type->count : !lucl_same_type(a->type, b->type))
    lucl_error(L, "allclose cannot compare %s with %s", a->type->name, b->type->name);
  lua_pushboolean(L, false);
  if (a->count != b->count) {
    lua_pushfstring(L, "the lengths differ: %I vs %I elements", (lua_Integer)a->count, (lua_Integer)b->count);
    return 2;
  }
  if (lucl_push_shape_conflict(L, 1, 2)) {
    lua_pushboolean(L, false);
    lua_pushfstring(L, "the shapes differ: %s", lua_tostring(L, -2));
    return 2;
  }
  comparison c = compare_arrays(L, start, a, b);
  if (needs_scales(&c)) {
    start.scales = lucl_push_scales(L, b);
    c = compare_arrays(L, start, a, b);
  }
  if (c.count == 0) {
    lua_pushboolean(L, true);
    return 1;
  }

  char *room = lua_newuserdatauv(L, a->type->size + b->type->size, 0);
  lua_pushboolean(L, false);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  lua_pushfstring(L, "%I of %I elements differ", (lua_Integer)c.count, (lua_Integer)a->count);
  luaL_addvalue(&text);
  add_pair(L, &text, "first", (const lucl_array *[]){a, b}, c.first, room);
  add_pair(L, &text, "worst", (const lucl_array *[]){a, b}, c.worst, room);
  luaL_addstring(&text, ", off by ");
  lucl_add_value_text(&text, lucl_builtin(LUCL_FLOAT, 1), &(float){(float)c.worst_gap});
  luaL_pushresult(&text);
  return 2;
}

static int allclose(lua_State *L) {
  lucl_ignore_read_event(L);
  lua_settop(L, 3);
  return compare(L, NULL);
}

/* core.matches(got, wanted, options, core.scales(wanted), for_rounding): as allclose, but NaN matches NaN. */
static int matches(lua_State *L) {
  lua_settop(L, 5);
  return compare(L, (const double *)lucl_array_contents(L, lucl_check(L, 4, &lucl_array_class)));
}

/* core.default_tolerances(type, type) -> rtol, atol */
static int default_tolerances(lua_State *L) {
  lucl_scalar a = lucl_check_type(L, 1)->scalar;
  lucl_scalar b = lucl_check_type(L, 2)->scalar;
  lua_pushnumber(L, tolerance(-1, a, b, true));
  lua_pushnumber(L, tolerance(-1, a, b, false));
  return 2;
}

void lucl_open_allclose(lua_State *L) {
  lucl_publish(L, (const luaL_Reg[]){{"allclose", allclose}, {NULL, NULL}});
  lucl_set_function_field(L, "matches", matches);
  lucl_set_function_field(L, "default_tolerances", default_tolerances);
}
