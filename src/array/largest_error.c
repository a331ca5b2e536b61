/* core.largest_error: how far an array is from what was expected of it. */
#include "array.h"

typedef struct {
  double absolute, relative, ulps;
} largest;

/* A number's place among those of a floating-point type, counted from zero. It is first rounded to that type. */
static inline int64_t place_of(lucl_scalar scalar, double value) {
  int64_t place = 0;
  if (scalar == LUCL_FLOAT) {
    uint32_t bits = 0;
    memcpy(&bits, &(float){(float)fabs(value)}, sizeof bits);
    place = bits;
  } else if (scalar == LUCL_DOUBLE) {
    memcpy(&place, &(double){fabs(value)}, sizeof place);
  } else {
    uint16_t bits = 0;
    lucl_set_real(scalar, &bits, 0, fabs(value));
    place = bits;
  }
  return value < 0 ? -place : place;
}

/* Takes in two numbers that differ. Nothing is relative to zero. */
static inline void note(largest *found, double gap, double wanted, double ulps) {
  if (gap > found->absolute) found->absolute = gap;
  if (gap > found->relative * fabs(wanted) && wanted != 0) found->relative = gap / fabs(wanted);
  if (ulps > found->ulps) found->ulps = ulps;
}

static inline void note_reals(largest *found, lucl_scalar scalar, double got, double wanted) {
  if (got == wanted || (isnan(got) && isnan(wanted))) return;
  if (!isfinite(got) || !isfinite(wanted)) {
    *found = (largest){INFINITY, INFINITY, INFINITY};
    return;
  }
  double gap = fabs(got - wanted);
  if (scalar < LUCL_HALF) {
    note(found, gap, wanted, gap);
    return;
  }
  int64_t a = place_of(scalar, got);
  int64_t b = place_of(scalar, wanted);
  note(found, gap, wanted, (double)(a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a));
}

static void add_numbers(largest *found, const lucl_type *a, const char *x, const lucl_type *b, const char *y,
                        size_t count) {
  size_t total = count * lucl_stride(a);
  bool floats = a->scalar == LUCL_FLOAT && b->scalar == LUCL_FLOAT;
  bool integers = !lucl_is_real(a) && !lucl_is_real(b);
  bool padded = a->count == 3;
  for (size_t at = 0; at < total; at++) {
    if (padded && at % 4 == 3) continue;
    if (floats) {
      note_reals(found, LUCL_FLOAT, ((const float *)x)[at], ((const float *)y)[at]);
    } else if (integers) { /* doubles would lose the low bits of a long */
      double gap = fabs((double)(lucl_get_wide(a->scalar, x, at) - lucl_get_wide(b->scalar, y, at)));
      note(found, gap, lucl_get_real(b->scalar, y, at), gap);
    } else {
      note_reals(found, a->scalar, lucl_get_real(a->scalar, x, at), lucl_get_real(b->scalar, y, at));
    }
  }
}

static void add_elements(largest *found, const lucl_type *a, const char *x, const lucl_type *b, const char *y,
                         size_t count) {
  if (count == 0 || (a == b && memcmp(x, y, count * a->size) == 0)) return;
  if (lucl_is_builtin(a)) {
    add_numbers(found, a, x, b, y, count);
    return;
  }
  for (size_t at = 0; at < count * a->size; at += a->size) {
    for (size_t i = 0; i < a->count; i++) {
      lucl_field member = lucl_member(a, i);
      add_elements(found, member.type, x + at + member.offset, member.type, y + at + member.offset, 1);
    }
  }
}

/* core.largest_error(got, wanted) -> { absolute, relative, ulps } */
static int largest_error(lua_State *L) {
  const lucl_array *a = lucl_check(L, 1, &lucl_array_class);
  const lucl_array *b = lucl_check(L, 2, &lucl_array_class);
  bool numbers = lucl_is_builtin(a->type) && lucl_is_builtin(b->type);
  if (a->count != b->count || (numbers ? a->type->count != b->type->count : !lucl_same_type(a->type, b->type)))
    lucl_error(L, "these arrays of %s and of %s cannot be compared", a->type->name, b->type->name);
  largest found = {0};
  add_elements(&found, a->type, lucl_array_contents(L, a), b->type, lucl_array_contents(L, b), a->count);
  lua_createtable(L, 0, 3);
  lua_pushnumber(L, found.absolute);
  lua_setfield(L, -2, "absolute");
  lua_pushnumber(L, found.relative);
  lua_setfield(L, -2, "relative");
  lua_pushnumber(L, found.ulps);
  lua_setfield(L, -2, "ulps");
  return 1;
}

void lucl_open_largest_error(lua_State *L) { lucl_set_function_field(L, "largest_error", largest_error); }
