/* Sums, means and extremes. For vectors, each component has its own. */
#include "array.h"

typedef enum { SUM, MEAN, MIN, MAX } reduction;

/* Compensated, so the sum of a long array of floats can serve as a reference. */
static double sum_reals(const lucl_array *array, const char *data, size_t component) {
  lucl_scalar scalar = array->type->scalar;
  size_t stride = lucl_stride(array->type);
  double sum = 0, lost = 0;
  for (size_t at = component; at < array->count * stride; at += stride) {
    double value = scalar == LUCL_FLOAT ? ((const float *)data)[at] : lucl_get_real(scalar, data, at);
    double next = sum + value;
    lost += fabs(sum) >= fabs(value) ? sum - next + value : value - next + sum;
    sum = next;
  }
  return isfinite(sum) ? sum + lost : sum;
}

static __int128 sum_integers(const lucl_array *array, const char *data, size_t component) {
  __int128 sum = 0;
  for (size_t i = 0; i < array->count; i++)
    sum += lucl_get_wide(array->type->scalar, data, i * lucl_stride(array->type) + component);
  return sum;
}

static void push_sum(lua_State *L, const lucl_array *array, size_t component, bool mean) {
  const char *data = lucl_array_contents(L, array);
  bool real = lucl_is_real(array->type);
  __int128 exact = real ? 0 : sum_integers(array, data, component);
  double sum = real ? sum_reals(array, data, component) : (double)exact;
  if (real || mean || exact < INT64_MIN || exact > INT64_MAX)
    lua_pushnumber(L, mean ? sum / (double)array->count : sum);
  else
    lua_pushinteger(L, (lua_Integer)exact);
}

static void push_extreme(lua_State *L, const lucl_array *array, size_t component, int sign) {
  const char *data = lucl_array_contents(L, array);
  lucl_scalar scalar = array->type->scalar;
  size_t stride = lucl_stride(array->type), end = array->count * stride;
  if (lucl_is_real(array->type)) {
    double best = -INFINITY;
    for (size_t at = component; at < end && !isnan(best); at += stride) {
      double value = sign * (scalar == LUCL_FLOAT ? ((const float *)data)[at] : lucl_get_real(scalar, data, at));
      if (!(value <= best)) best = value;
    }
    lua_pushnumber(L, sign * best);
  } else {
    __int128 best = sign * lucl_get_wide(scalar, data, component);
    for (size_t at = component; at < end; at += stride) {
      __int128 value = sign * lucl_get_wide(scalar, data, at);
      if (value > best) best = value;
    }
    lua_pushinteger(L, (lua_Integer)(uint64_t)(sign * best));
  }
}

static int reduce(lua_State *L, const char *name, reduction wanted) {
  const lucl_array *array = lucl_check_numeric(L, 1, name);
  if (wanted != SUM && array->count == 0) lucl_error(L, "an empty array has no %s", name);
  bool is_vector = array->type->count > 1;
  if (is_vector) lua_createtable(L, (int)array->type->count, 0);
  for (size_t i = 0; i < array->type->count; i++) {
    if (wanted == SUM || wanted == MEAN)
      push_sum(L, array, i, wanted == MEAN);
    else
      push_extreme(L, array, i, wanted == MIN ? -1 : 1);
    if (is_vector) lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int sum(lua_State *L) { return reduce(L, "sum", SUM); }
static int mean(lua_State *L) { return reduce(L, "mean", MEAN); }
static int least(lua_State *L) { return reduce(L, "min", MIN); }
static int greatest(lua_State *L) { return reduce(L, "max", MAX); }

void lucl_open_array_reduce(lua_State *L) {
  lucl_add_methods(L, &lucl_array_class,
                   (const luaL_Reg[]){{"sum", sum}, {"mean", mean}, {"min", least}, {"max", greatest}, {NULL, NULL}});
}
