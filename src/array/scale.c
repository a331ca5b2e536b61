/* The scale of expected data, by which allclose and sweeps multiply their default absolute tolerance. Each leaf of a
   type has its own. A leaf is a field of built-in type, at any depth; the items of a list count as one. */
#include "array.h"

/* A bin for each exponent of a double. The values in bin i are below 2^(i - ONE), and at least half of that. */
enum { BINS = 2047, ONE = 1022 };

typedef struct {
  lucl_scalar scalar;
  size_t bins[BINS]; /* of the finite values other than zero */
  size_t nonfinite;
} histogram;

static size_t count_leaves(const lucl_type *type) {
  if (lucl_is_builtin(type)) return 1;
  if (type->scalar == LUCL_LIST) return count_leaves(type->fields->type);
  size_t leaves = 0;
  for (size_t i = 0; i < type->count; i++) leaves += count_leaves(type->fields[i].type);
  return leaves;
}

static void add_numbers(histogram *sizes, const lucl_type *type, const char *data, size_t count, size_t stride) {
  sizes->scalar = type->scalar;
  if (!lucl_is_real(type)) return;
  for (const char *element = data; count > 0; count--, element += stride) {
    for (size_t i = 0; i < type->count; i++) {
      double value = type->scalar == LUCL_FLOAT ? ((const float *)element)[i] : lucl_get_real(type->scalar, element, i);
      uint64_t bits = 0;
      memcpy(&bits, &value, sizeof bits);
      if (!isfinite(value)) sizes->nonfinite++;
      if (isfinite(value) && value != 0) sizes->bins[bits >> 52 & 2047]++;
    }
  }
}

/* Adds `count` values that lie `stride` bytes apart. Returns the histogram after those of the type's leaves. */
static histogram *add_values(histogram *sizes, const lucl_type *type, const char *data, size_t count, size_t stride) {
  if (lucl_is_builtin(type)) {
    add_numbers(sizes, type, data, count, stride);
    return sizes + 1;
  }
  histogram *next = sizes;
  for (size_t i = 0; i < type->count; i++) {
    lucl_field member = lucl_member(type, i);
    next = add_values(type->scalar == LUCL_LIST ? sizes : next, member.type, data + member.offset, count, stride);
  }
  return next;
}

static size_t count_up_to(const histogram *sizes, int last) {
  size_t count = 0;
  for (int bin = 0; bin <= last && bin < BINS; bin++) count += sizes->bins[bin];
  return count;
}

/* Data below 1 takes its largest value, rounded up to a power of two. Larger data takes its median likewise, unless
   values far below the median are more common than a smooth distribution makes them. Such data mixes sizes, as when
   FLT_MAX marks most places, and its small values must still be checked. It takes 1. */
static double scale_of(const histogram *sizes) {
  size_t total = count_up_to(sizes, BINS);
  if (total == 0) return 1;
  int largest = BINS - 1;
  while (sizes->bins[largest] == 0) largest--;
  if (largest <= ONE) return ldexp(1, largest - ONE);
  int median = 0;
  for (size_t below = sizes->bins[0]; 2 * below < total; below += sizes->bins[median]) median++;
  if (median <= ONE) return 1;
  size_t below = 0;
  for (int bin = 0; bin <= median - 16; bin++) {
    below += sizes->bins[bin];
    if ((double)below > ldexp((double)total, 8 + bin - median)) return 1;
  }
  return ldexp(1, median - ONE);
}

double lucl_least_scale(lua_State *L, const lucl_array *array) {
  enum { SAMPLES = 256 };
  const char *data = lucl_array_contents(L, array);
  double largest = 0;
  for (size_t i = 0; lucl_is_real(array->type) && i < array->count; i += array->count / SAMPLES + 1) {
    double size = fabs(lucl_get_real(array->type->scalar, data + i * array->type->size, 0));
    if (size > largest && size < INFINITY) largest = size;
  }
  return largest > 0 ? fmin(ldexp(2, ilogb(largest)), 1) : 0;
}

const double *lucl_push_scales(lua_State *L, const lucl_array *array) {
  size_t leaves = count_leaves(array->type);
  histogram *sizes = memset(lua_newuserdatauv(L, leaves * sizeof *sizes, 0), 0, leaves * sizeof *sizes);
  add_values(sizes, array->type, lucl_array_contents(L, array), array->count, array->type->size);
  lua_pushliteral(L, "double");
  double *found = (double *)lucl_array_data(L, lucl_new_array(L, -1, leaves));
  size_t nonfinite = 0;
  size_t nonzero = 0;
  size_t negligible = 0;
  for (size_t i = 0; i < leaves; i++) {
    found[i] = scale_of(&sizes[i]);
    double atol = lucl_default_atol(sizes[i].scalar, found[i]);
    nonfinite += sizes[i].nonfinite;
    nonzero += count_up_to(&sizes[i], BINS);
    if (atol > 0) negligible += count_up_to(&sizes[i], ilogb(atol) + ONE);
  }
  lua_createtable(L, 0, 3);
  lucl_set_integer_field(L, "nonfinite", (lua_Integer)nonfinite);
  lucl_set_integer_field(L, "nonzero", (lua_Integer)nonzero);
  lucl_set_integer_field(L, "negligible", (lua_Integer)negligible);
  return found;
}

/* core.scales(array) -> scales, { nonfinite, nonzero, negligible } */
static int scales(lua_State *L) {
  lucl_push_scales(L, lucl_check(L, 1, &lucl_array_class));
  return 2;
}

void lucl_open_scale(lua_State *L) { lucl_set_function_field(L, "scales", scales); }
