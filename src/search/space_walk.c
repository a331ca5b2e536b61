/* Lists the valid points of a space.
 *
 * The walk is an odometer with a level for each parameter. A test's verdict depends on no level past the deepest one
 * that it read. So a refusal skips every combination that shares those levels, and an approval stands until one of
 * them turns.
 *
 * Reads are seen through the __index of the watched point, which is slow. But a test that is called again after a
 * level has turned will read that level anyway, so the levels down to it are plain fields of the watched point. */
#include "search.h"

/* Stack slots: the arguments, then what the walk adds. */
enum { PLAN = 1, NAMES, VALUES, TESTS, POINT, WATCHED, ON_ERROR, FAULT };

/* Bounds on a plan, so that none can take all memory. */
enum { MAX_TESTS = 1 << 16, MAX_POINTS = 1 << 24, MAX_CALLS = 1 << 30 };

/* The depth of a test that must be called again. */
enum { UNDECIDED = LUCL_MAX_PARAMETERS + 1 };

typedef struct {
  lua_Integer size, stride, digit;
} Level;

typedef struct {
  int depth; /* the deepest level on which its approval rests */
  int plain; /* always reads the last level, so it needs no watching */
} Test;

typedef struct {
  Level levels[LUCL_MAX_PARAMETERS + 1]; /* from 1 */
  int level_count, test_count;
  int deepest; /* read so far by the running test */
  int exposed; /* the watched point holds the levels down to this one */
  bool exposes;
  lua_Integer calls;
  Test tests[];
} Walk;

/* __index of the watched point. Upvalues: the walk, the level of each name, the point. */
static int watched_index(lua_State *L) {
  Walk *walk = lua_touserdata(L, lua_upvalueindex(1));
  lua_settop(L, 2);
  lua_pushvalue(L, 2);
  lua_rawget(L, lua_upvalueindex(2));
  int level = (int)lua_tointeger(L, -1);
  if (level > walk->deepest && level <= walk->level_count) walk->deepest = level;
  lua_pushvalue(L, 2);
  lua_gettable(L, lua_upvalueindex(3));
  return 1;
}

static lua_Integer integer_at(lua_State *L, const char *list, int index) {
  lua_getfield(L, PLAN, list);
  lua_geti(L, -1, index);
  lua_Integer value = lua_tointeger(L, -1);
  lua_pop(L, 2);
  return value;
}

static lua_Integer integer_field(lua_State *L, const char *name) {
  lua_getfield(L, PLAN, name);
  lua_Integer value = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static void push_table_field(lua_State *L, const char *name) {
  if (lua_getfield(L, PLAN, name) != LUA_TTABLE) luaL_error(L, "the plan has no table '%s'", name);
}

/* Fills the slots up to FAULT, and leaves the walk above them. */
static Walk *begin_walk(lua_State *L) {
  luaL_checktype(L, PLAN, LUA_TTABLE);
  lua_settop(L, PLAN);
  push_table_field(L, "names");
  push_table_field(L, "values");
  push_table_field(L, "tests");
  push_table_field(L, "point");
  push_table_field(L, "watched");
  lua_getfield(L, PLAN, "on_error");
  lua_pushnil(L);

  size_t levels = lua_rawlen(L, NAMES);
  size_t tests = lua_rawlen(L, TESTS);
  luaL_argcheck(L, levels <= LUCL_MAX_PARAMETERS, PLAN, "too many parameters");
  luaL_argcheck(L, tests <= MAX_TESTS, PLAN, "too many tests");
  Walk *walk = lua_newuserdatauv(L, sizeof(Walk) + tests * sizeof(Test), 0);
  *walk = (Walk){.level_count = (int)levels, .test_count = (int)tests};
  for (int i = 1; i <= walk->level_count; i++)
    walk->levels[i] = (Level){.size = integer_at(L, "sizes", i), .stride = integer_at(L, "strides", i)};
  lua_getfield(L, PLAN, "guarded");
  bool guarded = lua_toboolean(L, -1);
  lua_pop(L, 1);
  for (int i = 0; i < walk->test_count; i++) {
    bool plain = integer_at(L, "depths", i + 1) == walk->level_count;
    walk->tests[i] = (Test){.depth = UNDECIDED, .plain = plain && !guarded};
    walk->exposes |= !plain && !guarded;
  }

  luaL_argcheck(L, lua_getmetatable(L, WATCHED), PLAN, "the watched point has no metatable");
  lua_pushvalue(L, -2);
  push_table_field(L, "levels");
  lua_pushvalue(L, POINT);
  lua_pushcclosure(L, watched_index, 3);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
  return walk;
}

static void store_value(lua_State *L, const Walk *walk, int level, int point) {
  if (lua_rawgeti(L, VALUES, level) != LUA_TTABLE) luaL_error(L, "the plan has no values for level %d", level);
  lua_rawgeti(L, NAMES, level);
  lua_rawgeti(L, -2, walk->levels[level].digit + 1);
  lua_rawset(L, point);
  lua_pop(L, 1);
}

static void set_digit(lua_State *L, Walk *walk, int level, lua_Integer digit) {
  walk->levels[level].digit = digit;
  store_value(L, walk, level, POINT);
}

/* Makes the watched point hold the levels down to one that has just turned, and no others. */
static void expose(lua_State *L, Walk *walk, int level) {
  for (; walk->exposed >= level; walk->exposed--) {
    if (walk->exposed == level) continue;
    lua_rawgeti(L, NAMES, walk->exposed);
    lua_pushnil(L);
    lua_rawset(L, WATCHED);
  }
  while (walk->exposed < level) store_value(L, walk, ++walk->exposed, WATCHED);
}

/* Moves to the next combination that differs at `level` or before it. Returns 0 when there is none. */
static int advance(lua_State *L, Walk *walk, int level) {
  while (level > 0 && walk->levels[level].digit + 1 >= walk->levels[level].size) level--;
  if (level == 0) return 0;
  set_digit(L, walk, level, walk->levels[level].digit + 1);
  for (int i = level + 1; i <= walk->level_count; i++)
    if (walk->levels[i].digit != 0) set_digit(L, walk, i, 0);
  if (walk->exposes) expose(L, walk, level);
  for (int i = 0; i < walk->test_count; i++)
    if (walk->tests[i].depth >= level) walk->tests[i].depth = UNDECIDED;
  return 1;
}

/* Gives the error at `index` to on_error, with whether it counts. */
static void report_error(lua_State *L, int index, int counts) {
  index = lua_absindex(L, index);
  lua_pushvalue(L, ON_ERROR);
  lua_pushvalue(L, index);
  lua_pushboolean(L, counts);
  lua_call(L, 2, 0);
}

/* Has the plan raise an error about the value on top of the stack, which a test returned. */
static void refuse_verdict(lua_State *L) {
  lua_getfield(L, PLAN, "on_verdict");
  lua_pushvalue(L, -2);
  lua_call(L, 1, 0);
}

/* Returns the depth of a refusal of the current point, or -1 when it is valid. The tests do not run in the user's
 * order, in which one may guard another, so an error counts only where no test refuses. */
static int judge(lua_State *L, Walk *walk) {
  int faulty = 0;
  for (int i = 0; i < walk->test_count; i++) {
    Test *test = &walk->tests[i];
    if (test->depth != UNDECIDED) continue;
    walk->calls++;
    walk->deepest = test->plain ? walk->level_count : walk->exposed;
    lua_rawgeti(L, TESTS, i + 1);
    lua_pushvalue(L, test->plain ? POINT : WATCHED);
    if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
      report_error(L, -1, 0);
      lua_replace(L, FAULT);
      faulty = 1;
      continue;
    }
    if (!lua_isboolean(L, -1) && !lua_isnil(L, -1)) refuse_verdict(L);
    int approved = lua_toboolean(L, -1);
    lua_pop(L, 1);
    if (!approved) return walk->deepest;
    test->depth = walk->deepest;
  }
  if (faulty) report_error(L, FAULT, 1);
  return -1;
}

static int compare_codes(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left;
  uint64_t b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

/* walk_space(plan) -> the valid points' codes in rising order, 8 bytes each; or nil and the limit that was passed */
static int walk_space(lua_State *L) {
  Walk *walk = begin_walk(L);
  lua_Integer max_points = integer_field(L, "max_points");
  lua_Integer max_calls = integer_field(L, "max_calls");
  lua_Integer count = 0;
  luaL_argcheck(L, max_points <= MAX_POINTS && max_calls <= MAX_CALLS, PLAN, "a limit is too high");
  for (int i = 1; i <= walk->level_count; i++) set_digit(L, walk, i, 0);

  luaL_Buffer codes;
  luaL_buffinit(L, &codes);
  uint64_t previous = 0;
  int sorted = 1, depth = 0;
  do {
    depth = judge(L, walk);
    if (depth < 0) {
      uint64_t code = 0;
      for (int i = 1; i <= walk->level_count; i++)
        code += (uint64_t)walk->levels[i].digit * (uint64_t)walk->levels[i].stride;
      luaL_addlstring(&codes, (const char *)&code, sizeof code);
      sorted &= code >= previous;
      previous = code;
      depth = walk->level_count;
      count++;
    }
    if (count > max_points || walk->calls > max_calls) {
      lua_pushnil(L);
      lua_pushstring(L, count > max_points ? "points" : "calls");
      return 2;
    }
  } while (advance(L, walk, depth));

  if (!sorted) qsort(luaL_buffaddr(&codes), (size_t)count, sizeof(uint64_t), compare_codes);
  luaL_pushresult(&codes);
  return 1;
}

void lucl_open_space_walk(lua_State *L) { lucl_set_function_field(L, "walk_space", walk_space); }
