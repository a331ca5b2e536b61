/* Replays the traces of work-groups as warps. Of the lanes' next events, those at the lowest place run together. */
#include "../array/array.h"
#include "explain.h"

enum { MOST_PENDING = 16, MOST_WAYS = 32 };
static const double OPERATOR_CYCLES = 0.125; /* four instructions a cycle, of about two operators each */

/* As the rewritten kernel stores it. Site 0 is where lanes meet at the bottom of a loop. */
typedef struct {
  uint32_t place, site;
  uint64_t value; /* an address, or the way that a branch took */
} event;

typedef enum { OTHER, GLOBAL, LOCAL, BRANCH, BARRIER } site_class;

typedef struct {
  site_class class;
  bool writes;
  int bytes, whole, object; /* of a component: its vector's or struct's size, and a number for that expression */
  double count, weights[MOST_WAYS];
  double traced; /* executions by lanes; `count` is the same for the whole launch */
  lucl_traffic traffic;
  double divergent, alone, idle, repeats, votes, pairs, even;
  uint64_t lowest, highest; /* of its addresses; `lowest` is kept inverted, so that it may start as 0 */
  uint64_t parted_warps;    /* a bit for each warp of a group in which it diverged */
  bool is_ragged;           /* the lanes that took one of its ways were not all neighbours */
  int64_t stride;           /* the usual distance between neighbouring lanes, by a majority of `votes` among `pairs` */
  struct {
    uint64_t lane, address, epoch, writes;
  } last; /* the first lane of its last request */
} site;

typedef struct {
  site *sites;
  size_t site_count;
  uint64_t warp, present; /* its number in the group, and the lanes that it has */
  const event *next[LUCL_MOST_LANES], *end[LUCL_MOST_LANES];
  site *parted_at[LUCL_MOST_LANES]; /* the last branch at which each lane left others */
  uint64_t epoch, writes;           /* count warps and barriers, and writes to global memory */
  struct {
    site *site;
    lucl_request request;
  } pending[MOST_PENDING]; /* components that later ones may join */
  int pending_count;
  lucl_lines lines;
} replay;

static void serve(replay *state, const site *at, const lucl_request *request) {
  if (at->class == GLOBAL)
    lucl_serve_global(request, &state->lines);
  else
    lucl_serve_local(request);
}

static void serve_pending(replay *state) {
  for (int i = 0; i < state->pending_count; i++) serve(state, state->pending[i].site, &state->pending[i].request);
  state->pending_count = 0;
}

static void add_part(lucl_request *request, site *at, int64_t offset) {
  request->parts[request->count].offset = (int)offset;
  request->parts[request->count].bytes = at->bytes;
  request->parts[request->count++].traffic = &at->traffic;
}

/* Adds the access to an earlier request for the same vector or struct, as a compiler does. */
static bool join(replay *state, site *at, const lucl_request *access) {
  int first = __builtin_ctzll(access->mask);
  for (int i = state->pending_count; i-- > 0;) {
    lucl_request *earlier = &state->pending[i].request;
    if (state->pending[i].site->object != at->object || access->mask & ~earlier->mask) continue;
    uint64_t offset = access->addresses[first] - earlier->addresses[first];
    bool fits = (int64_t)offset > -at->whole && (int64_t)offset < at->whole && earlier->count < LUCL_MOST_PARTS;
    LUCL_EACH_LANE(lane, access->mask) fits = fits && access->addresses[lane] - earlier->addresses[lane] == offset;
    if (!fits) continue;
    add_part(earlier, at, (int64_t)offset);
    return true;
  }
  return false;
}

/* Boyer and Moore's vote for the majority. */
static void note_stride(site *at, const lucl_request *access) {
  int64_t previous = 0;
  LUCL_EACH_LANE(lane, access->mask & access->mask >> 1) {
    int64_t stride = (int64_t)(access->addresses[lane + 1] - access->addresses[lane]);
    if (at->votes == 0) at->stride = stride;
    at->votes += stride == at->stride ? 1 : -1;
    at->pairs++;
    at->even += stride == previous;
    previous = stride;
  }
}

/* A repeat is at the site's last address, with no barrier since. A compiler removes a repeated read itself, unless a
   write has come between. */
static void note_repeat(replay *state, site *at, const lucl_request *access) {
  uint64_t lane = (uint64_t)__builtin_ctzll(access->mask);
  state->writes += at->writes;
  at->repeats += at->last.epoch == state->epoch && at->last.writes != state->writes &&
                 access->mask >> at->last.lane & 1 && access->addresses[at->last.lane] == at->last.address;
  at->last.lane = lane;
  at->last.address = access->addresses[lane];
  at->last.epoch = state->epoch;
  at->last.writes = state->writes;
}

/* These lanes take so many cycles at a site. The others' share is charged to the branches that hold them back. */
static void charge_idle(replay *state, const site *at, uint64_t mask, double cycles) {
  double each = cycles * at->count / at->traced / __builtin_popcountll(state->present);
  LUCL_EACH_LANE(lane, state->present & ~mask) if (state->parted_at[lane]) state->parted_at[lane]->idle += each;
}

static void run_access(replay *state, site *at, uint64_t mask) {
  lucl_request access;
  access.mask = mask;
  access.writes = at->writes;
  access.count = 0;
  LUCL_EACH_LANE(lane, mask) {
    uint64_t address = access.addresses[lane] = state->next[lane]->value;
    if (address > at->highest) at->highest = address;
    if (~address > at->lowest) at->lowest = ~address;
  }
  add_part(&access, at, 0);
  note_stride(at, &access);
  if (at->class == GLOBAL) note_repeat(state, at, &access);
  if (at->object && join(state, at, &access)) return;
  charge_idle(state, at, mask, 1);
  if (!at->object) return serve(state, at, &access);
  if (state->pending_count == MOST_PENDING) serve_pending(state);
  state->pending[state->pending_count].site = at;
  state->pending[state->pending_count++].request = access;
}

/* The ways that lanes take run one after another. */
static void run_branch(replay *state, site *at, uint64_t mask) {
  at->traffic.requests++;
  for (uint64_t left = mask; left;) {
    uint64_t way = state->next[__builtin_ctzll(left)]->value, takers = 0;
    LUCL_EACH_LANE(lane, left) takers |= (uint64_t)(state->next[lane]->value == way) << lane;
    if (left == mask && takers != mask) {
      at->divergent++;
      at->parted_warps |= (uint64_t)1 << state->warp % 64;
      at->is_ragged |= __builtin_popcountll(takers & ~(takers << 1)) > 1;
      LUCL_EACH_LANE(lane, mask) state->parted_at[lane] = at;
    }
    at->alone += takers != mask && way != 0 && __builtin_popcountll(takers) == 1;
    double cycles = OPERATOR_CYCLES * (way < MOST_WAYS ? at->weights[way] : 0);
    at->traffic.cycles += cycles;
    charge_idle(state, at, takers, cycles);
    left &= ~takers;
  }
}

/* Runs until every lane has ended, or one whose trace was cut short has. */
static void run_warp(replay *state, uint64_t cut_short) {
  state->epoch++;
  for (uint64_t running = state->present; running && !(cut_short & ~running);) {
    uint64_t mask = 0, lowest = UINT64_MAX;
    LUCL_EACH_LANE(lane, running) {
      uint64_t place = (uint64_t)state->next[lane]->place << 32 | state->next[lane]->site;
      if (place < lowest) mask = 0;
      if (place <= lowest) mask |= (uint64_t)1 << lane, lowest = place;
    }
    site *at = &state->sites[(uint32_t)lowest];
    if (at->class == GLOBAL || at->class == LOCAL) run_access(state, at, mask);
    if (at->class == BRANCH) run_branch(state, at, mask);
    if (at->class == BARRIER || at == state->sites) serve_pending(state);
    state->epoch += at->class == BARRIER;
    LUCL_EACH_LANE(lane, mask) if (++state->next[lane] == state->end[lane]) running &= ~((uint64_t)1 << lane);
  }
  serve_pending(state);
}

typedef struct {
  const event *events;
  const uint32_t *counts;
  size_t lanes, capacity;
} trace;

static size_t length_of(const trace *given, size_t lane) {
  return given->counts[lane] < given->capacity ? given->counts[lane] : given->capacity;
}

static void run_group(replay *state, const trace *given, size_t first, size_t end, size_t width) {
  for (state->warp = 0; first < end; first += width, state->warp++) {
    uint64_t cut_short = state->present = 0;
    for (size_t lane = 0; lane < width && first + lane < end; lane++) {
      state->next[lane] = given->events + (first + lane) * given->capacity;
      state->end[lane] = state->next[lane] + length_of(given, first + lane);
      state->parted_at[lane] = NULL;
      state->present |= (uint64_t)(given->counts[first + lane] > 0) << lane;
      cut_short |= (uint64_t)(given->counts[first + lane] > given->capacity) << lane;
    }
    run_warp(state, cut_short);
  }
  lucl_forget_lines(&state->lines);
}

/* A kernel that writes out of bounds may have damaged its trace. */
static void count_traced(lua_State *L, replay *state, const trace *given) {
  for (size_t lane = 0; lane < given->lanes; lane++)
    for (size_t i = 0; i < length_of(given, lane); i++) {
      size_t at = given->events[lane * given->capacity + i].site;
      if (at > state->site_count) lucl_error(L, "the trace is damaged: it names a site that does not exist");
      state->sites[at].traced++;
    }
}

/* ---- from and to Lua ---- */

static double number_field(lua_State *L, const char *key) {
  lua_pushstring(L, key);
  lua_rawget(L, -2);
  double value = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return value;
}

/* Reads the table on top of the stack. */
static void read_site(lua_State *L, site *at) {
  static const lucl_enum CLASSES[] = {{"OTHER", OTHER},   {"GLOBAL", GLOBAL},   {"LOCAL", LOCAL},
                                      {"BRANCH", BRANCH}, {"BARRIER", BARRIER}, {NULL, 0}};
  int index = lua_gettop(L);
  luaL_checktype(L, index, LUA_TTABLE);
  at->class = (site_class)lucl_option_enum(L, index, "class", CLASSES, OTHER);
  at->writes = lucl_option_boolean(L, index, "writes", false);
  at->bytes = (int)fmin(fmax(number_field(L, "bytes"), 1), LUCL_WIDEST_ACCESS);
  at->whole = (int)fmin(fmax(number_field(L, "whole"), 1), LUCL_WIDEST_ACCESS);
  at->object = (int)fmin(fmax(number_field(L, "object"), 0), INT32_MAX);
  at->count = number_field(L, "count");
  for (int way = 0; way < MOST_WAYS; way++) {
    lua_rawgeti(L, index, way + 1);
    at->weights[way] = lua_tonumber(L, -1);
    lua_pop(L, 1);
  }
}

static void push_figures(lua_State *L, const site *at) {
  const lucl_traffic *traffic = &at->traffic;
  const struct {
    const char *name;
    double value;
  } figures[] = {{"traced", at->traced},       {"requests", traffic->requests},
                 {"cost", traffic->cost},      {"ideal", traffic->ideal},
                 {"issued", traffic->issued},  {"cycles", traffic->cycles},
                 {"least", traffic->least},    {"unused", traffic->unused},
                 {"divergent", at->divergent}, {"alone", at->alone},
                 {"idle", at->idle},           {"repeats", at->repeats}};
  lua_createtable(L, 0, LUCL_COUNT(figures) + 4);
  for (size_t i = 0; i < LUCL_COUNT(figures); i++) {
    lua_pushnumber(L, figures[i].value);
    lua_setfield(L, -2, figures[i].name);
  }
  if (at->votes > at->pairs / 4) lucl_set_integer_field(L, "stride", at->stride);
  lucl_set_integer_field(L, "span", (lua_Integer)(at->highest - ~at->lowest));
  lua_pushboolean(L, at->even > at->pairs / 3);
  lua_setfield(L, -2, "is_regular");
  lua_pushboolean(L, !at->is_ragged && __builtin_popcountll(at->parted_warps) == 1);
  lua_setfield(L, -2, "is_packed");
}

/* sites, events, counts, capacity, group size, warp width -> figures for each site */
static int replay_warps(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  const lucl_array *events = lucl_check_numeric(L, 2, "events"), *counts = lucl_check_numeric(L, 3, "counts");
  size_t capacity = lucl_check_size(L, 4, 1, "capacity"), group = lucl_check_size(L, 5, 1, "the group's size");
  size_t width = lucl_check_size(L, 6, 1, "lanes"), site_count = lua_rawlen(L, 1);
  luaL_argcheck(L, width <= LUCL_MOST_LANES, 6, "too many lanes");
  size_t size = sizeof(replay) + (site_count + 1) * sizeof(site);
  replay *state = memset(lua_newuserdatauv(L, size, 0), 0, size);
  state->sites = (site *)(state + 1);
  state->site_count = site_count;
  for (size_t i = 1; i <= site_count; i++) {
    lua_rawgeti(L, 1, (lua_Integer)i);
    read_site(L, &state->sites[i]);
    lua_pop(L, 1);
  }
  trace given = {(const event *)lucl_array_contents(L, events), (const uint32_t *)lucl_array_contents(L, counts),
                 counts->count, capacity};
  bool is_aligned = (uintptr_t)given.events % _Alignof(event) == 0 && counts->type->size == sizeof(uint32_t);
  bool is_whole = lucl_product(given.lanes, capacity) <= events->count * events->type->size / sizeof(event);
  luaL_argcheck(L, is_aligned && is_whole && given.lanes % group == 0, 2, "not the events of whole groups");
  count_traced(L, state, &given);
  for (size_t first = 0; first < given.lanes; first += group) run_group(state, &given, first, first + group, width);
  lua_createtable(L, (int)site_count, 0);
  for (size_t i = 1; i <= site_count; i++) {
    push_figures(L, &state->sites[i]);
    lua_rawseti(L, -2, (lua_Integer)i);
  }
  return 1;
}

void lucl_open_replay_warps(lua_State *L) { lucl_set_function_field(L, "replay_warps", replay_warps); }
