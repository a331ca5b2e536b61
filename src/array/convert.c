/* array:convert: the same values in another type, rounded as by NumPy's astype. Where NumPy would wrap or overflow to
   infinity, it raises. */
#include "array.h"

enum { BLOCK = 1 << 13 }; /* scalars that are checked and then cast, while they are in the cache */

/* The preprocessor does not expand a list inside itself, so the targets are written out. */
#define CAST(name, target)                                                                                             \
  case LUCL_##name:                                                                                                    \
    for (size_t i = 0; i < count; i++) ((target *)to)[i] = (target)from[i];                                            \
    break;

/* C's own conversions round once, and drop a fraction, as NumPy's do. */
LUCL_VECTORIZED static void cast(lucl_scalar target, void *to, lucl_scalar source, const void *data, size_t count) {
// clang-format off
#define CASE(name, c_type, ...)                                                                                        \
  if (source == LUCL_##name) {                                                                                         \
    const c_type *from = data;                                                                                         \
    switch (target) {                                                                                                  \
      CAST(CHAR, int8_t) CAST(UCHAR, uint8_t) CAST(SHORT, int16_t) CAST(USHORT, uint16_t) CAST(INT, int32_t)           \
      CAST(UINT, uint32_t) CAST(LONG, int64_t) CAST(ULONG, uint64_t) CAST(FLOAT, float) CAST(DOUBLE, double)           \
      default: break;                                                                                                  \
    }                                                                                                                  \
  }
  // clang-format on
  LUCL_NUMBERS(CASE) // NOLINT(bugprone-signed-char-misuse,cert-str34-c): a char is a number here
#undef CASE
}

/* The values of a type lie between these. */
static lucl_extremes bounds_of(lucl_scalar scalar) {
  if (scalar == LUCL_DOUBLE) return (lucl_extremes){-INFINITY, INFINITY};
  if (scalar == LUCL_FLOAT) return (lucl_extremes){-LUCL_FLOAT_OVERFLOW, LUCL_FLOAT_OVERFLOW};
  if (scalar == LUCL_HALF) return (lucl_extremes){-LUCL_HALF_OVERFLOW, LUCL_HALF_OVERFLOW};
  if (scalar == LUCL_ULONG) return (lucl_extremes){-1, 0x1p64L};
  return (lucl_extremes){lucl_integer_ranges[scalar].least - 1.0L, lucl_integer_ranges[scalar].greatest + 1.0L};
}

static long double value_at(lucl_scalar scalar, const void *data, size_t i) {
  return scalar >= LUCL_HALF ? lucl_get_real(scalar, data, i) : (long double)lucl_get_wide(scalar, data, i);
}

/* The position of the first value that does not fit, else `count`. With `exact`, a fraction fits no integer. */
static size_t find_misfit(lucl_scalar target, lucl_scalar source, const void *data, size_t count, bool exact) {
  lucl_extremes bounds = bounds_of(target), own = bounds_of(source), found;
  bool drops_special = source >= LUCL_HALF && target < LUCL_HALF; /* NaN, an infinity or a fraction */
  if (!drops_special && own.least >= bounds.least && own.greatest <= bounds.greatest) return count;
  lucl_find_extremes(source, data, count, 1, &found);
  exact = exact && drops_special;
  if (!exact && found.least > bounds.least && found.greatest < bounds.greatest) return count;
  for (size_t i = 0; i < count; i++) {
    long double value = value_at(source, data, i);
    bool fits = isfinite(value) ? value > bounds.least && value < bounds.greatest : target >= LUCL_HALF;
    if (!fits || (exact && (double)value != trunc((double)value))) return i;
  }
  return count;
}

static _Noreturn void refuse(lua_State *L, const lucl_array *array, size_t at, lucl_scalar target) {
  char number[32];
  lucl_scalar source = array->type->scalar;
  int digits = source < LUCL_HALF ? 20 : source == LUCL_DOUBLE ? 17 : 9;
  lucl_format(number, sizeof number, "%.*Lg", digits, value_at(source, lucl_array_contents(L, array), at));
  size_t element = at / lucl_stride(array->type);
  lucl_shape shape = lucl_shape_of(L, 1);
  lucl_error(L, "convert: element %I%s holds %s, which is outside the range of %s", (lua_Integer)element + 1,
             lucl_push_place(L, &shape, element), number, lucl_builtin(target, 1)->name);
}

/* Converts `count` scalars of this type's elements. Returns how many fit. */
static size_t convert_block(lucl_scalar target, void *to, const lucl_type *type, const void *from, size_t count,
                            bool exact) {
  double copy[BLOCK], doubles[BLOCK];
  lucl_scalar source = type->scalar == LUCL_HALF ? LUCL_FLOAT : type->scalar;
  size_t size = lucl_builtin(source, 1)->size;
  if (type->scalar == LUCL_HALF) {
    lucl_widen_halves((float *)copy, from, count);
    from = copy;
  } else if (type->count == 3) {
    from = memcpy(copy, from, count * size);
  }
  /* A kernel may have left anything in the padding of a vector of 3. */
  for (size_t i = 3; type->count == 3 && i < count; i += 4) memset((char *)copy + i * size, 0, size);
  count = find_misfit(target, source, from, count, exact);
  cast(target == LUCL_HALF ? LUCL_DOUBLE : target, target == LUCL_HALF ? doubles : to, source, from, count);
  if (target == LUCL_HALF) lucl_round_to_halves(to, doubles, count);
  return count;
}

static int convert(lua_State *L, bool exact) {
  const lucl_array *array = lucl_check_numeric(L, 1, "convert");
  const lucl_type *source = array->type;
  const lucl_type *wanted = lucl_check_type(L, 2);
  if (!lucl_is_builtin(wanted) || (wanted->count != 1 && wanted->count != source->count))
    lucl_error(L, "cannot convert %s to %s: only the type of the components can change", source->name, wanted->name);
  lua_settop(L, 2);
  lua_pushstring(L, lucl_builtin(wanted->scalar, source->count)->name);
  const lucl_array *result = lucl_new_array(L, 3, array->count);
  lucl_copy_shape(L, 4, 1);
  const char *from = lucl_array_contents(L, array);
  char *to = lucl_array_data(L, result);
  size_t stride = lucl_stride(source);
  size_t total = array->count * stride;
  for (size_t at = 0; at < total; at += BLOCK) {
    size_t count = total - at < BLOCK ? total - at : BLOCK;
    size_t done = convert_block(wanted->scalar, to + at * (result->type->size / stride), source,
                                from + at * (source->size / stride), count, exact);
    if (done < count) refuse(L, array, at + done, wanted->scalar);
  }
  return 1;
}

/* array:convert(type) */
static int convert_rounding(lua_State *L) { return convert(L, false); }
/* core.convert_exactly(array, type) also refuses to drop a fraction. */
static int convert_exactly(lua_State *L) { return convert(L, true); }

void lucl_open_convert(lua_State *L) {
  lucl_add_methods(L, &lucl_array_class, (const luaL_Reg[]){{"convert", convert_rounding}, {NULL, NULL}});
  lucl_set_function_field(L, "convert_exactly", convert_exactly);
}
