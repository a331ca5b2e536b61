/* A Gaussian process over a pool of candidate points, which picks the one with the highest expected improvement.
 *
 * Some candidates are also the process's rows. With L the Cholesky factor of the rows' covariance, each candidate
 * keeps v = L^-1 k, where k is its covariance with the rows. Its mean is then its prior plus v . (L^-1 y), with y
 * the targets less their priors. Its variance is 1 - v . v, and its v is the next row of L. So a new row adds one entry
 * to each v, and the targets are free to change.
 *
 * The pool is larger than the processor's caches. New entries are therefore worked out only when a pick passes by,
 * and a proposal reads the pool once.
 *
 * Tables are read raw and the methods allocate nothing, so no Lua code runs while a model changes. */
#include "search.h"

#include <float.h>
#include <math.h>

/* Each lane does the same sums in the same order with either instruction set, so both make the same picks. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define WIDE __attribute__((target_clones("avx2", "default")))
#else
#define WIDE
#endif

/* Candidates are stored in blocks, so that every inner loop has this fixed length and runs in vector registers. */
enum { LANES = 32, CACHE_LINE = 64 };
enum { MAX_ROWS = 1024, MAX_CANDIDATES = 1 << 16, MAX_FEATURES = 4 * LUCL_MAX_PARAMETERS, MAX_FLOATS = 1 << 26 };

/* Of the targets, before any is known. It counts as much as one of them. */
static const double FIRST_VARIANCE = 0.1;

typedef float Lanes[LANES];

typedef struct {
  int rows;      /* how many entries of v are worked out */
  uint32_t open; /* a bit for each lane that holds a candidate that is not a row */
  Lanes prior, variance;
  _Alignas(CACHE_LINE) Lanes lines[]; /* one for each feature, then one for each entry of v */
} Block;

typedef struct {
  lua_Integer stride, size;
  float prior; /* what a coordinate of 1 adds to the mean */
  const float *coordinates;
} Feature;

typedef struct {
  lucl_object object;
  int feature_count, max_rows, max_candidates;
  int rows, candidates;
  float weight, detail, noise;
  double best, spread; /* the highest target, and the process's standard deviation times the optimism */
  Feature *features;
  int *members;  /* each row's candidate */
  float *factor; /* L, max_rows wide */
  float *solved; /* L^-1 y */
  char *blocks;
  size_t block_size;
} Model;

static const lucl_class model_class;

static Block *block_of(const Model *model, int candidate) {
  return (Block *)(model->blocks + (size_t)(candidate / LANES) * model->block_size);
}

static float *factor_row(const Model *model, int row) { return model->factor + (size_t)row * (size_t)model->max_rows; }

/* Weighs the first `count` lines, for each lane. */
WIDE static void combine(Lanes *lines, const float *weights, int count, Lanes result) {
  Lanes sum = {0};
  for (int row = 0; row < count; row++) {
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++) sum[lane] += weights[row] * lines[row][lane];
  }
  memcpy(result, sum, sizeof sum);
}

/* exp(-x) for x from 0 to 16, as (a short series at x / 16)^16. Unlike expf, it runs in vector registers. */
static inline float decay(float x) {
  float t = x * -0.0625F;
  float y = 1 + t * (1 + t * (1 / 2.0F + t * (1 / 6.0F + t * (1 / 24.0F + t * (1 / 120.0F + t * (1 / 720.0F))))));
  y *= y;
  y *= y;
  y *= y;
  return y * y;
}

/* Two scales added up: a trend across the space, and detail that fades 16 times as fast. */
static inline float covariance(float distance, float detail) {
  float far = decay(distance), near = far * far;
  near *= near;
  near *= near;
  return far + detail * (near * near - far);
}

/* Works out the next entry of v for each candidate of a block. */
WIDE static void extend(const Model *model, Block *block) {
  int row = block->rows++, member = model->members[row];
  const Block *origin = block_of(model, member);
  Lanes distance = {0}, entries;
  for (int line = 0; line < model->feature_count; line++) {
    float from = origin->lines[line][member % LANES];
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++) {
      float gap = fabsf(block->lines[line][lane] - from);
      gap = 0.5F * (gap + 1 - fabsf(gap - 1)); /* min(gap, 1), without a branch */
      distance[lane] += 0.1F * (float)(gap != 0) + gap * (0.3F + 0.6F * gap);
    }
  }
  const float *factor = factor_row(model, row);
  Lanes *v = block->lines + model->feature_count;
  Lanes explained;
  combine(v, factor, row, explained);
  float scale = 1 / factor[row], weight = model->weight, detail = model->detail;
  for (int lane = 0; lane < LANES; lane++) {
    entries[lane] = (covariance(weight * distance[lane], detail) - explained[lane]) * scale;
  }
  for (int lane = 0; lane < LANES; lane++) block->variance[lane] -= entries[lane] * entries[lane];
  memcpy(v[row], entries, sizeof entries);
}

static Block *current_block_of(const Model *model, int candidate) {
  Block *block = block_of(model, candidate);
  while (block->rows < model->rows) extend(model, block);
  return block;
}

/* model:include(codes) */
static int model_include(lua_State *L) {
  Model *model = lucl_check(L, 1, &model_class);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_Unsigned count = lua_rawlen(L, 2);
  luaL_argcheck(L, count <= (lua_Unsigned)(model->max_candidates - model->candidates), 2, "the pool is full");
  for (int i = 1; i <= (int)count; i++) {
    lua_rawgeti(L, 2, i);
    lua_Integer code = (lua_Integer)lucl_check_size(L, -1, 0, "a code");
    lua_pop(L, 1);
    Block *block = block_of(model, model->candidates);
    int lane = model->candidates++ % LANES;
    if (lane == 0) memset(block, 0, sizeof(Block) + (size_t)model->feature_count * sizeof(Lanes));
    block->rows = 0;
    block->open |= 1U << lane;
    for (int other = 0; other < LANES; other++) block->variance[other] = 1;
    for (int line = 0; line < model->feature_count; line++) {
      const Feature *feature = &model->features[line];
      block->lines[line][lane] = feature->coordinates[code / feature->stride % feature->size];
      block->prior[lane] += feature->prior * block->lines[line][lane];
    }
  }
  return 0;
}

static int check_candidate(lua_State *L, int argument, int count) {
  lua_Integer candidate = luaL_checkinteger(L, argument);
  luaL_argcheck(L, candidate >= 1 && candidate <= count, argument, "no such candidate");
  return (int)candidate - 1;
}

/* model:add_row(candidate) */
static int model_add_row(lua_State *L) {
  Model *model = lucl_check(L, 1, &model_class);
  int member = check_candidate(L, 2, model->candidates), lane = member % LANES, row = model->rows;
  luaL_argcheck(L, row < model->max_rows, 1, "no room for another row");
  Block *origin = current_block_of(model, member);
  float *factor = factor_row(model, row);
  for (int i = 0; i < row; i++) factor[i] = origin->lines[model->feature_count + i][lane];
  factor[row] = sqrtf(fmaxf(origin->variance[lane], 0) + model->noise);
  origin->open &= ~(1U << lane);
  model->solved[row] = 0;
  model->members[model->rows++] = member;
  return 0;
}

/* model:fit(targets, optimism). A row without a target is taken to turn out as predicted: it lowers variances and
   moves no mean. */
static int model_fit(lua_State *L) {
  Model *model = lucl_check(L, 1, &model_class);
  luaL_checktype(L, 2, LUA_TTABLE);
  double optimism = luaL_checknumber(L, 3), squares = FIRST_VARIANCE;
  luaL_argcheck(L, optimism > 0 && optimism <= 16, 3, "out of range");
  int known = 1;
  model->best = 0;
  for (int row = 0; row < model->rows; row++) {
    model->solved[row] = 0;
    if (lua_rawgeti(L, 2, row + 1) == LUA_TNUMBER) {
      const float *factor = factor_row(model, row);
      double rest = lua_tonumber(L, -1);
      model->best = fmax(model->best, rest);
      rest -= block_of(model, model->members[row])->prior[model->members[row] % LANES];
      for (int i = 0; i < row; i++) rest -= (double)factor[i] * model->solved[i];
      rest /= factor[row];
      model->solved[row] = (float)rest;
      squares += rest * rest;
      known++;
    }
    lua_pop(L, 1);
  }
  model->spread = optimism * sqrt(squares / known);
  return 0;
}

/* The expected improvement, or 0 where a cheap bound shows that it is below `rival`. */
static double improvement(double gain, double deviation, double rival) {
  const double peak = 0.3989422804014327; /* of the normal density */
  double u = gain / deviation, square = u * u;
  double growth = 1 + square / 256; /* to the 128th, just below exp(square / 2) */
#pragma GCC unroll 7
  for (int i = 0; i < 7; i++) growth *= growth;
  if (u < 0 && deviation * peak < rival * (1 + square) * growth) return 0;
  return gain * 0.5 * erfc(-u * M_SQRT1_2) + deviation * peak * exp(-square / 2);
}

/* model:pick(first) -> the most promising candidate from `first` on that is not a row, and its promise; or nothing */
static int model_pick(lua_State *L) {
  Model *model = lucl_check(L, 1, &model_class);
  int first = check_candidate(L, 2, model->candidates + 1), winner = -1;
  double highest = -1;
  for (int start = first - first % LANES; start < model->candidates; start += LANES) {
    Block *block = current_block_of(model, start);
    Lanes mean;
    combine(block->lines + model->feature_count, model->solved, model->rows, mean);
    for (int lane = 0; lane < LANES; lane++) {
      if (!(block->open >> lane & 1) || start + lane < first) continue;
      float variance = block->variance[lane] > 1e-6F ? block->variance[lane] : 1e-6F;
      double gain = block->prior[lane] + mean[lane] - model->best;
      double promise = improvement(gain, model->spread * sqrtf(variance), highest);
      if (promise > highest) {
        highest = promise;
        winner = start + lane;
      }
    }
  }
  if (winner < 0) return 0;
  lua_pushinteger(L, winner + 1);
  lua_pushnumber(L, highest);
  return 2;
}

/* model:clear() */
static int model_clear(lua_State *L) {
  Model *model = lucl_check(L, 1, &model_class);
  model->rows = model->candidates = 0;
  return 0;
}

static double number_option(lua_State *L, const char *name, double low, double high) {
  double value = lucl_option(L, 1, name) ? lua_tonumber(L, -1) : NAN;
  if (!(value >= low && value <= high)) lucl_error(L, "the model's %s is out of range", name);
  lua_pop(L, 1);
  return value;
}

/* Copies the features' tables, of which the list is at 2, into room for so many coordinates. A finalizer may have
   changed the tables since they were counted. */
static void copy_features(lua_State *L, Model *model, float *coordinates, size_t room) {
  for (int i = 0; i < model->feature_count; i++) {
    if (lua_rawgeti(L, 2, i + 1) != LUA_TTABLE) lucl_error(L, "feature %d must be a table", i + 1);
    size_t stride = lucl_option_size(L, 4, "stride", 1, 1);
    size_t size = lua_rawlen(L, 4);
    if (size < 1 || size > room) lucl_error(L, "feature %d needs coordinates", i + 1);
    float prior = lucl_option(L, 4, "prior") ? (float)lua_tonumber(L, -1) : 0;
    lua_settop(L, 4);
    model->features[i] = (Feature){(lua_Integer)stride, (lua_Integer)size, prior, coordinates};
    for (size_t position = 1; position <= size; position++) {
      lua_rawgeti(L, 4, (lua_Integer)position);
      *coordinates++ = (float)lua_tonumber(L, -1);
      lua_pop(L, 1);
    }
    room -= size;
    lua_pop(L, 1);
  }
}

/* new_model{features, max_rows, max_candidates, weight, detail, noise} -> model */
static int new_model(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  size_t rows = (size_t)number_option(L, "max_rows", 1, MAX_ROWS);
  size_t candidates = (size_t)number_option(L, "max_candidates", 1, MAX_CANDIDATES);
  double weight = number_option(L, "weight", 0, 16);
  double detail = number_option(L, "detail", 0, 1);
  double noise = number_option(L, "noise", FLT_MIN, 1);
  bool listed = lucl_option(L, 1, "features") && lua_istable(L, 2);
  size_t features = listed ? lua_rawlen(L, 2) : SIZE_MAX, coordinates = 0;
  luaL_argcheck(L, features <= MAX_FEATURES, 1, "features must be a short list");
  for (int i = 1; i <= (int)features; i++) {
    size_t size = lua_rawgeti(L, 2, i) == LUA_TTABLE ? lua_rawlen(L, -1) : 0;
    luaL_argcheck(L, size <= MAX_FLOATS - coordinates, 1, "the features are too long");
    coordinates += size;
    lua_pop(L, 1);
  }

  size_t block_size = sizeof(Block) + (features + rows) * sizeof(Lanes);
  size_t pool = (candidates / LANES + 1) * block_size;
  luaL_argcheck(L, pool <= MAX_FLOATS * sizeof(float), 1, "the pool is too large");
  size_t tables = features * sizeof(Feature) + rows * sizeof(int) + (rows * rows + rows + coordinates) * sizeof(float);
  Model *model = lucl_new(L, &model_class, tables + CACHE_LINE + pool);
  model->feature_count = (int)features;
  model->max_rows = (int)rows;
  model->max_candidates = (int)candidates;
  model->weight = (float)weight;
  model->detail = (float)detail;
  model->noise = (float)noise;
  model->features = (Feature *)(model + 1);
  model->members = (int *)(model->features + features);
  model->factor = (float *)(model->members + rows);
  model->solved = model->factor + rows * rows;
  model->blocks = (char *)(model + 1) + tables;
  model->blocks += -(uintptr_t)model->blocks % CACHE_LINE;
  model->block_size = block_size;
  copy_features(L, model, model->solved + rows, coordinates);
  return 1;
}

static const luaL_Reg methods[] = {{"include", model_include}, {"add_row", model_add_row}, {"fit", model_fit},
                                   {"pick", model_pick},       {"clear", model_clear},     {NULL, NULL}};

static const lucl_class model_class = {.name = "model", .size = sizeof(Model), .user_values = 1, .methods = methods};

void lucl_open_gaussian_process(lua_State *L) {
  lucl_register(L, &model_class);
  lucl_set_function_field(L, "new_model", new_model);
}
