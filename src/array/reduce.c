/* Sums, means and extremes. For vectors, each component has its own.

   The scalars are read as rows of LANES, with a result for each lane, which the compiler turns into vector code. Every
   stride divides LANES, so a lane holds one component. */
#include "array.h"

enum { LANES = 64, HALVES = 16 * LANES, AHEAD = 8192 };
typedef enum { SUM, MEAN, MIN, MAX } reduction;

/* The whole rows have a loop of their own, since only one of a fixed length is vectorized. */
#define EACH_LANE(c_type, step)                                                                                        \
  const c_type *row = data;                                                                                            \
  for (; count >= LANES; count -= LANES, row += LANES) {                                                               \
    for (size_t line = 0; line < sizeof(c_type); line++) __builtin_prefetch((const char *)row + AHEAD + line * LANES); \
    for (size_t lane = 0; lane < LANES; lane++) step(row[lane]);                                                       \
  }                                                                                                                    \
  for (size_t lane = 0; lane < count; lane++) step(row[lane]);

typedef struct {
  double sum[LANES], lost[LANES]; /* of reals */
  int64_t high[LANES];            /* of integers: the sums of their upper and lower 32 bits */
  int64_t low[LANES];
} lane_sums;

/* Adds without loss: what the sum rounds away goes to `lost`. */
__attribute__((always_inline)) static inline void add_real(double *sum, double *lost, double value) {
  double next = *sum + value, added = next - *sum;
  *lost += (*sum - (next - added)) + (value - added);
  *sum = next;
}

#define ADD_REAL(value) add_real(&sums->sum[lane], &sums->lost[lane], value)
#define ADD_INTEGER(value)                                                                                             \
  sizeof(value) < 8                                                                                                    \
      ? sums->low[lane] += (int64_t)(value)                                                                            \
      : (sums->low[lane] += (uint32_t)(value), sums->high[lane] += (int64_t)((value) >> 4 * sizeof(value)))

LUCL_VECTORIZED static void add_lanes(lucl_scalar scalar, const void *restrict data, size_t count,
                                      lane_sums *restrict sums) {
#define CASE(name, c_type, ...)                                                                                        \
  if (scalar == LUCL_##name) {                                                                                         \
    EACH_LANE(c_type, ADD_INTEGER)                                                                                     \
  }
  LUCL_INTEGERS(CASE)
#undef CASE
  if (scalar == LUCL_FLOAT) {
    EACH_LANE(float, ADD_REAL)
  }
  if (scalar == LUCL_DOUBLE) {
    EACH_LANE(double, ADD_REAL)
  }
}

static void push_sum(lua_State *L, const lucl_array *array, const lane_sums *sums, size_t component, bool mean) {
  __int128 exact = 0;
  double sum = 0, lost = 0;
  for (size_t lane = component; lane < LANES; lane += lucl_stride(array->type)) {
    exact += (__int128)sums->high[lane] * (1LL << 32) + sums->low[lane];
    add_real(&sum, &lost, sums->sum[lane]);
    lost += sums->lost[lane];
  }
  bool real = lucl_is_real(array->type);
  if (isfinite(sum)) sum += real ? lost : (double)exact;
  if (real || mean || exact < INT64_MIN || exact > INT64_MAX)
    lua_pushnumber(L, mean ? sum / (double)array->count : sum);
  else
    lua_pushinteger(L, (lua_Integer)exact);
}

/* A NaN takes the place of the least, and stays there. */
#define WIDEN(value)                                                                                                   \
  (least[lane] = (((value) < least[lane]) | ((value) != (value))) ? (value) : least[lane],                             \
   greatest[lane] = (value) > greatest[lane] ? (value) : greatest[lane])

static void include(lucl_extremes *found, long double least, long double greatest) {
  if (least < found->least || isnan(least)) found->least = least;
  if (greatest > found->greatest) found->greatest = greatest;
  if (isnan(found->least)) found->greatest = NAN;
}

LUCL_VECTORIZED static void include_all(lucl_scalar scalar, const void *data, size_t count, size_t stride,
                                        lucl_extremes *found) {
  size_t used = count < LANES ? count : LANES;
#define CASE(name, c_type, ...)                                                                                        \
  if (scalar == LUCL_##name) {                                                                                         \
    c_type least[LANES], greatest[LANES];                                                                              \
    memcpy(least, data, used * sizeof(c_type));                                                                        \
    memcpy(greatest, data, used * sizeof(c_type));                                                                     \
    EACH_LANE(c_type, WIDEN)                                                                                           \
    for (size_t half = LANES / 2; half >= stride; half /= 2)                                                           \
      for (size_t lane = 0; lane < half && lane + half < used; lane++)                                                 \
        WIDEN(least[lane + half]), WIDEN(greatest[lane + half]);                                                       \
    for (size_t lane = 0; lane < used && lane < stride; lane++) include(&found[lane], least[lane], greatest[lane]);    \
  }
  LUCL_NUMBERS(CASE) // NOLINT(misc-redundant-expression): only a NaN differs from itself
#undef CASE
}

/* Adds `count` scalars to `sums`, or else to `found`. */
static void gather(lucl_scalar scalar, const void *data, size_t count, size_t stride, lane_sums *sums,
                   lucl_extremes *found) {
  float floats[HALVES];
  bool is_half = scalar == LUCL_HALF;
  for (size_t done = 0, part = 0; done < count; done += part) {
    part = is_half && count - done > HALVES ? HALVES : count - done;
    if (is_half) lucl_widen_halves(floats, (const uint16_t *)data + done, part);
    if (sums)
      add_lanes(is_half ? LUCL_FLOAT : scalar, is_half ? floats : data, part, sums);
    else
      include_all(is_half ? LUCL_FLOAT : scalar, is_half ? floats : data, part, stride, found);
  }
}

void lucl_find_extremes(lucl_scalar scalar, const void *data, size_t count, size_t stride, lucl_extremes *found) {
  for (size_t i = 0; i < stride; i++) found[i] = (lucl_extremes){INFINITY, -INFINITY};
  gather(scalar, data, count, stride, NULL, found);
}

static void push_exact(lua_State *L, const lucl_type *type, long double value) {
  if (lucl_is_real(type))
    lua_pushnumber(L, (double)value);
  else
    lua_pushinteger(L, value < 0 ? (lua_Integer)value : (lua_Integer)(uint64_t)value);
}

static int reduce(lua_State *L, const char *name, reduction wanted) {
  const lucl_array *array = lucl_check_numeric(L, 1, name);
  const lucl_type *type = array->type;
  if (wanted != SUM && array->count == 0) lucl_error(L, "an empty array has no %s", name);
  size_t stride = lucl_stride(type), count = array->count * stride;
  lane_sums sums = {0};
  lucl_extremes found[16];
  bool adds = wanted == SUM || wanted == MEAN;
  if (adds)
    gather(type->scalar, lucl_array_contents(L, array), count, stride, &sums, NULL);
  else
    lucl_find_extremes(type->scalar, lucl_array_contents(L, array), count, stride, found);
  if (type->count > 1) lua_createtable(L, (int)type->count, 0);
  for (size_t i = 0; i < type->count; i++) {
    if (adds)
      push_sum(L, array, &sums, i, wanted == MEAN);
    else
      push_exact(L, type, wanted == MIN ? found[i].least : found[i].greatest);
    if (type->count > 1) lua_rawseti(L, -2, (lua_Integer)i + 1);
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
