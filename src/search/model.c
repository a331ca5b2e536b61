/* A Gaussian process over a pool of candidate points, which picks the one with the highest expected improvement.
 *
 * Some candidates are also the process's rows. With L the Cholesky factor of the rows' covariance, each candidate
 * keeps v = L^-1 k, where k is its covariance with the rows. Its mean is then v . (L^-1 y), its variance 1 - v . v,
 * and its v is the next row of L. A new row costs one pass over the pool, and the targets y are free to change. */
#include "search.h"

#include <math.h>
#include <string.h>

#define MODEL "lucl.model"

/* Candidates are stored in blocks, so that every inner loop has this fixed length and runs in vector registers. */
enum { LANES = 32 };
enum { MAX_ROWS = 1024, MAX_CANDIDATES = 1 << 20, MAX_FEATURES = 4 * LUCL_MAX_PARAMETERS };

typedef float Lanes[LANES];

/* The lines of a block: these two, then one for each feature, then one for each row. */
enum { VARIANCE, OPEN, FEATURES };

typedef struct {
  int features, max_rows, max_candidates;
  int rows, candidates;
  float weight, noise;
  double best, spread; /* the highest target, and the process's standard deviation */
  int *members;        /* each row's candidate */
  float *factor;       /* L, max_rows wide */
  float *solved;       /* L^-1 y */
  Lanes *blocks;
} Model;

static Lanes *block_of(const Model *model, int candidate) {
  return model->blocks + (size_t)(candidate / LANES) * (size_t)(FEATURES + model->features + model->max_rows);
}

static float *factor_row(const Model *model, int row) { return model->factor + (size_t)row * (size_t)model->max_rows; }

/* Weighs the first `count` entries of v, for each candidate of a block. */
static void combine(const Model *model, Lanes *block, const float *weights, int count, Lanes result) {
  Lanes *v = block + FEATURES + model->features;
  Lanes sum = {0};
  for (int row = 0; row < count; row++) {
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++) sum[lane] += weights[row] * v[row][lane];
  }
  memcpy(result, sum, sizeof sum);
}

/* Works out one more entry of v for each candidate of a block. */
static void extend(const Model *model, Lanes *block, int row) {
  int member = model->members[row];
  Lanes *origin = block_of(model, member);
  Lanes distance = {0}, explained;
  for (int line = FEATURES; line < FEATURES + model->features; line++) {
    float from = origin[line][member % LANES];
    for (int lane = 0; lane < LANES; lane++) {
      float gap = fabsf(block[line][lane] - from);
      distance[lane] += 0.5F * (gap + 1 - fabsf(gap - 1)); /* min(gap, 1), without a branch */
    }
  }
  const float *factor = factor_row(model, row);
  combine(model, block, factor, row, explained);
  float scale = 1 / factor[row];
  for (int lane = 0; lane < LANES; lane++) {
    float entry = (expf(-model->weight * distance[lane]) - explained[lane]) * scale;
    block[FEATURES + model->features + row][lane] = entry;
    block[VARIANCE][lane] -= entry * entry;
  }
}

/* Sets one feature of the candidates from `first` on. Stack: the codes at 2, the feature's table on top. */
static void read_feature(lua_State *L, Model *model, int feature, int first, int count) {
  luaL_checktype(L, -1, LUA_TTABLE);
  lua_getfield(L, -1, "stride");
  lua_Integer stride = lua_tointeger(L, -1), size = (lua_Integer)lua_rawlen(L, -2);
  lua_pop(L, 1);
  if (stride < 1 || size < 1) luaL_error(L, "feature %d needs a stride and coordinates", feature + 1);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 2, i + 1);
    lua_rawgeti(L, -2, lua_tointeger(L, -1) / stride % size + 1);
    block_of(model, first + i)[FEATURES + feature][(first + i) % LANES] = (float)lua_tonumber(L, -1);
    lua_pop(L, 2);
  }
}

/* model:include(codes) */
static int model_include(lua_State *L) {
  Model *model = luaL_checkudata(L, 1, MODEL);
  luaL_checktype(L, 2, LUA_TTABLE);
  luaL_argcheck(L, lua_rawlen(L, 2) <= (size_t)(model->max_candidates - model->candidates), 2, "the pool is full");
  int first = model->candidates, count = (int)lua_rawlen(L, 2);
  lua_getiuservalue(L, 1, 1);
  for (int feature = 0; feature < model->features; feature++) {
    lua_rawgeti(L, -1, feature + 1);
    read_feature(L, model, feature, first, count);
    lua_pop(L, 1);
  }
  model->candidates += count;
  for (int i = first; i < model->candidates; i++) block_of(model, i)[OPEN][i % LANES] = 1;
  for (int i = first - first % LANES; i < model->candidates; i += LANES) {
    Lanes *block = block_of(model, i);
    for (int lane = 0; lane < LANES; lane++) block[VARIANCE][lane] = 1;
    for (int row = 0; row < model->rows; row++) extend(model, block, row);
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
  Model *model = luaL_checkudata(L, 1, MODEL);
  int member = check_candidate(L, 2, model->candidates), lane = member % LANES, row = model->rows;
  luaL_argcheck(L, row < model->max_rows, 1, "no room for another row");
  Lanes *origin = block_of(model, member);
  float *factor = factor_row(model, row);
  for (int i = 0; i < row; i++) factor[i] = origin[FEATURES + model->features + i][lane];
  factor[row] = sqrtf(fmaxf(origin[VARIANCE][lane], 0) + model->noise);
  origin[OPEN][lane] = 0;
  model->members[model->rows++] = member;
  for (int i = 0; i < model->candidates; i += LANES) extend(model, block_of(model, i), row);
  return 0;
}

/* model:fit(targets). A row without a target is taken to turn out as predicted: it lowers variances and moves no mean.
 */
static int model_fit(lua_State *L) {
  Model *model = luaL_checkudata(L, 1, MODEL);
  luaL_checktype(L, 2, LUA_TTABLE);
  double squares = 0;
  int known = 0;
  model->best = -HUGE_VAL;
  for (int row = 0; row < model->rows; row++) {
    model->solved[row] = 0;
    if (lua_rawgeti(L, 2, row + 1) == LUA_TNUMBER) {
      const float *factor = factor_row(model, row);
      double rest = lua_tonumber(L, -1);
      model->best = fmax(model->best, rest);
      for (int i = 0; i < row; i++) rest -= (double)factor[i] * model->solved[i];
      rest /= factor[row];
      model->solved[row] = (float)rest;
      squares += rest * rest;
      known++;
    }
    lua_pop(L, 1);
  }
  model->spread = sqrt(squares / (known ? known : 1)) + 1e-9;
  return 0;
}

/* The expected improvement, or 0 where a cheap bound shows that it is below `rival`. */
static double improvement(double gain, double deviation, double rival) {
  const double peak = 0.3989422804014327; /* of the normal density */
  double u = gain / deviation, square = u * u;
  if (u < 0 && deviation * peak < rival * (1 + square) * (1 + square / 2)) return 0;
  return gain * 0.5 * erfc(-u * M_SQRT1_2) + deviation * peak * exp(-square / 2);
}

/* model:pick(first) -> the most promising candidate from `first` on that is not a row, and its promise; or nothing */
static int model_pick(lua_State *L) {
  Model *model = luaL_checkudata(L, 1, MODEL);
  int first = check_candidate(L, 2, model->candidates + 1), winner = -1;
  double highest = -1;
  for (int start = first - first % LANES; start < model->candidates; start += LANES) {
    Lanes *block = block_of(model, start);
    Lanes mean;
    combine(model, block, model->solved, model->rows, mean);
    for (int lane = 0; lane < LANES; lane++) {
      if (block[OPEN][lane] == 0 || start + lane < first) continue;
      float variance = block[VARIANCE][lane] > 1e-6F ? block[VARIANCE][lane] : 1e-6F;
      double promise = improvement(mean[lane] - model->best, model->spread * sqrtf(variance), highest);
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
  Model *model = luaL_checkudata(L, 1, MODEL);
  for (int i = 0; i < model->candidates; i += LANES) memset(block_of(model, i)[OPEN], 0, sizeof(Lanes));
  model->rows = model->candidates = 0;
  return 0;
}

static double number_field(lua_State *L, const char *name, double high) {
  lua_getfield(L, 1, name);
  double value = lua_tonumber(L, -1);
  lua_pop(L, 1);
  if (!(value > 0 && value <= high)) luaL_error(L, "the model's %s is out of range", name);
  return value;
}

/* new_model{features, max_rows, max_candidates, weight, noise} -> model */
int lucl_new_model(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  Model shape = {.max_rows = (int)number_field(L, "max_rows", MAX_ROWS),
                 .max_candidates = (int)number_field(L, "max_candidates", MAX_CANDIDATES),
                 .weight = (float)number_field(L, "weight", 1),
                 .noise = (float)number_field(L, "noise", 1)};
  int usable = lua_getfield(L, 1, "features") == LUA_TTABLE && lua_rawlen(L, -1) <= MAX_FEATURES;
  luaL_argcheck(L, usable, 1, "features must be a short list");
  shape.features = (int)lua_rawlen(L, -1);

  size_t rows = (size_t)shape.max_rows, blocks = (size_t)shape.max_candidates / LANES + 1;
  size_t floats = rows * rows + rows + blocks * (FEATURES + (size_t)shape.features + rows) * LANES;
  size_t bytes = sizeof(Model) + rows * sizeof(int) + floats * sizeof(float);
  Model *model = memset(lua_newuserdatauv(L, bytes, 1), 0, bytes);
  *model = shape;
  model->members = (int *)(model + 1);
  model->factor = (float *)(model->members + rows);
  model->solved = model->factor + rows * rows;
  model->blocks = (Lanes *)(model->solved + rows);
  lua_pushvalue(L, -2);
  lua_setiuservalue(L, -2, 1);

  static const luaL_Reg methods[] = {{"include", model_include}, {"add_row", model_add_row}, {"fit", model_fit},
                                     {"pick", model_pick},       {"clear", model_clear},     {NULL, NULL}};
  luaL_newmetatable(L, MODEL);
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  return 1;
}
