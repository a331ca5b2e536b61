/* array:convert: the same values in another type, rounded as by NumPy's astype. Where NumPy would wrap or overflow to
   infinity, it raises. */
#include "array.h"

enum { BLOCK = 512 };

/* A block of components, widened to a type that holds every value of the source exactly. */
typedef struct {
  enum { REALS, SIGNED, UNSIGNED } kind;
  union {
    double reals[BLOCK];
    int64_t signed_values[BLOCK];
    uint64_t unsigned_values[BLOCK];
  };
} block;

#define EACH for (size_t i = 0; i < count; i++)

static void load(block *values, lucl_scalar scalar, const void *from, size_t count) {
  values->kind = scalar == LUCL_ULONG ? UNSIGNED : SIGNED;
  if (scalar >= LUCL_HALF) values->kind = REALS;
  switch (scalar) {
#define CASE(name, c_type, least, greatest)                                                                            \
  case LUCL_##name:                                                                                                    \
    EACH values->signed_values[i] = (int64_t)((const c_type *)from)[i];                                                \
    break;
    LUCL_INTEGERS(CASE)
#undef CASE
  case LUCL_FLOAT:
    EACH values->reals[i] = ((const float *)from)[i];
    break;
  default:
    EACH values->reals[i] = lucl_get_real(scalar, from, i);
  }
}

static double real_at(const block *values, size_t i) {
  if (values->kind == REALS) return values->reals[i];
  return values->kind == SIGNED ? (double)values->signed_values[i] : (double)values->unsigned_values[i];
}

/* The position of the first value that does not fit, else `count`. With `exact`, a fraction fits no integer. */
static size_t find_misfit(const block *values, lucl_scalar scalar, size_t count, bool exact) {
  if (scalar >= LUCL_HALF) {
    EACH if (!lucl_real_fits(scalar, real_at(values, i))) return i;
    return count;
  }
  int64_t least = scalar == LUCL_ULONG ? 0 : lucl_integer_ranges[scalar].least;
  uint64_t greatest = scalar == LUCL_ULONG ? UINT64_MAX : (uint64_t)lucl_integer_ranges[scalar].greatest;
  if (values->kind == REALS) {
    /* The first values outside the range. As doubles, the 64-bit bounds absorb the 1. */
    double below = scalar == LUCL_LONG ? nextafter((double)least, -INFINITY) : (double)least - 1;
    double above = (double)greatest + 1;
    EACH {
      double value = values->reals[i];
      if (!(value > below && value < above) || (exact && value != trunc(value))) return i;
    }
    return count;
  }
  EACH {
    bool negative = values->kind == SIGNED && values->signed_values[i] < 0;
    if (negative ? values->signed_values[i] < least : values->unsigned_values[i] > greatest) return i;
  }
  return count;
}

/* C's own conversions round once, and drop a fraction, as NumPy's do. */
static void store(const block *values, lucl_scalar scalar, void *to, size_t count) {
#define STORE(c_type)                                                                                                  \
  if (values->kind == REALS) EACH((c_type *)to)[i] = (c_type)values->reals[i];                                         \
  if (values->kind == SIGNED) EACH((c_type *)to)[i] = (c_type)values->signed_values[i];                                \
  if (values->kind == UNSIGNED) EACH((c_type *)to)[i] = (c_type)values->unsigned_values[i];
#define CASE(name, c_type, ...)                                                                                        \
  case LUCL_##name:                                                                                                    \
    STORE(c_type)                                                                                                      \
    break;
  switch (scalar) {
    LUCL_INTEGERS(CASE)
    CASE(FLOAT, float, )
    CASE(DOUBLE, double, )
  default:
    EACH lucl_set_real(LUCL_HALF, to, i, real_at(values, i));
  }
}

static _Noreturn void refuse(lua_State *L, const lucl_array *array, size_t at, const block *values, size_t i,
                             const lucl_type *wanted) {
  char number[32];
  if (values->kind == REALS)
    lucl_format(number, sizeof number, "%.*g", array->type->scalar == LUCL_DOUBLE ? 17 : 9, values->reals[i]);
  else
    lucl_format(number, sizeof number, values->kind == SIGNED ? "%lld" : "%llu", (long long)values->signed_values[i]);
  size_t element = at / lucl_stride(array->type);
  lucl_shape shape = lucl_shape_of(L, 1);
  lucl_error(L, "convert: element %I%s holds %s, which is outside the range of %s", (lua_Integer)element + 1,
             lucl_push_place(L, &shape, element), number, lucl_builtin(wanted->scalar, 1)->name);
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
  block values;
  for (size_t at = 0; at < total; at += BLOCK) {
    size_t count = total - at < BLOCK ? total - at : BLOCK;
    load(&values, source->scalar, from + at * (source->size / stride), count);
    /* A kernel may have left anything in the padding of a vector of 3. */
    for (size_t i = 3; source->count == 3 && i < count; i += 4) values.signed_values[i] = 0;
    size_t misfit = find_misfit(&values, wanted->scalar, count, exact);
    if (misfit < count) refuse(L, array, at + misfit, &values, misfit, wanted);
    store(&values, wanted->scalar, to + at * (result->type->size / stride), count);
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
