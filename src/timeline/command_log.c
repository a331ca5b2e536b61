/* Filling a log of commands, from plain values or from live events, and reading it. See meta/timeline.lua. */
#include "command_log.h"

#include <math.h>

enum { STRINGS = LUCL_LOG_STRINGS, EVENTS, OFFSETS, USER_VALUES = OFFSETS };
enum { SETTLE_EVERY = 64, LONGEST_BACKLOG = 1 << 15 };
enum { QUEUED, SUBMITTED, STARTED, ENDED };

static lucl_command_log *check_log(lua_State *L) { return luaL_checkudata(L, 1, LUCL_COMMAND_LOG); }

uint32_t lucl_intern(lua_State *L, int strings, int index) {
  if (lua_isnoneornil(L, index)) return 0;
  luaL_checktype(L, index, LUA_TSTRING);
  index = lua_absindex(L, index);
  lua_pushvalue(L, index);
  lua_rawget(L, strings);
  lua_Integer found = lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (found) return (uint32_t)found;
  found = (lua_Integer)lua_rawlen(L, strings) + 1;
  lua_pushvalue(L, index);
  lua_rawseti(L, strings, found);
  lua_pushvalue(L, index);
  lua_pushinteger(L, found);
  lua_rawset(L, strings);
  return (uint32_t)found;
}

void lucl_append_record(lua_State *L, lucl_command_log *log, const lucl_record *record) {
  if (log->count == log->capacity) {
    size_t capacity = 2 * log->capacity + 64;
    lucl_record *records = realloc(log->records, capacity * sizeof *records);
    if (!records) lucl_error(L, "not enough memory");
    log->records = records;
    log->capacity = capacity;
  }
  log->records[log->count++] = *record;
}

static int add_span(lua_State *L) {
  enum { NAME = 2, KIND, STARTED_AT, ENDED_AT, THREAD, PLACE, TOP };
  lucl_command_log *log = check_log(L);
  lua_settop(L, PLACE);
  lua_getiuservalue(L, 1, STRINGS);
  lucl_record record = {.queued = luaL_checkinteger(L, STARTED_AT), .enqueued = luaL_checkinteger(L, ENDED_AT)};
  record.thread = (uint16_t)luaL_optinteger(L, THREAD, 0);
  record.place = (uint16_t)luaL_optinteger(L, PLACE, 0);
  record.name = lucl_intern(L, TOP, NAME);
  record.kind = lucl_intern(L, TOP, KIND);
  lucl_append_record(L, log, &record);
  return 0;
}

static void push_if(lua_State *L, bool present, lua_Integer value) {
  if (present)
    lua_pushinteger(L, value);
  else
    lua_pushnil(L);
}

static int next(lua_State *L) {
  const lucl_command_log *log = check_log(L);
  size_t before = (size_t)luaL_checkinteger(L, 2);
  if (before >= log->count) return 0;
  const lucl_record *record = &log->records[before];
  lua_settop(L, 2);
  lua_getiuservalue(L, 1, STRINGS);
  lua_pushinteger(L, (lua_Integer)before + 1);
  lua_rawgeti(L, 3, record->name);
  lua_rawgeti(L, 3, record->kind);
  lua_pushinteger(L, record->queue);
  lua_pushinteger(L, record->queued);
  lua_pushinteger(L, record->enqueued);
  push_if(L, record->is_timed, record->started);
  push_if(L, record->is_timed, record->ended);
  push_if(L, record->bytes != 0, record->bytes);
  lua_rawgeti(L, 3, record->problem);
  push_if(L, record->thread != 0, record->thread);
  push_if(L, record->site != 0, record->site);
  push_if(L, record->place != 0, record->place);
  return lua_gettop(L) - 3;
}

/* Why an event will give no times, or NULL once it holds them. */
static const char *settle_event(lucl_event *event) {
  if (event->object.released) return "released";
  cl_int status = lucl_event_poll(event);
  if (status != CL_COMPLETE) return status < 0 ? "failed" : "blocked";
  if (event->handle) lucl_event_settle(event, CL_COMPLETE);
  return event->stamp_error ? "not profiled" : NULL;
}

/* A command is stamped as queued after the host began to enqueue it, so each one bounds the offset between the clocks
   from below, and the highest bound is the nearest. */
const char *lucl_time_record(lua_State *L, int offsets, lucl_record *record, cl_ulong queued, cl_ulong started,
                             cl_ulong ended) {
  if (ended < started || started <= 3) return "timer fault"; /* rusticl 22 stamps every event 0, 1, 2, 3 */
  if (queued == 0 || queued > started) queued = started;     /* Intel stamps a marker as queued at 0 */
  record->is_timed = true;
  record->problem = 0;
  record->started = (int64_t)started;
  record->ended = (int64_t)ended;
  int64_t bound = lucl_between((int64_t)queued, record->queued);
  if (lua_rawgeti(L, offsets, record->queue) == LUA_TNIL || lua_tointeger(L, -1) < bound) {
    lua_pushinteger(L, bound);
    lua_rawseti(L, offsets, record->queue);
  }
  lua_pop(L, 1);
  return NULL;
}

/* Gives a record its event's times and lets go of the event. Without times, it returns the reason. `values` is the
   stack index of the first user value. */
static const char *settle_record(lua_State *L, lucl_command_log *log, int values, size_t index) {
  int events = values + EVENTS - 1;
  lua_rawgeti(L, events, (lua_Integer)index + 1);
  lucl_event *event = lua_touserdata(L, -1);
  lua_pop(L, 1);
  const char *problem = event ? settle_event(event) : NULL;
  if (!event || problem) return problem;
  const cl_ulong *stamps = event->stamps;
  problem =
      lucl_time_record(L, values + OFFSETS - 1, &log->records[index], stamps[QUEUED], stamps[STARTED], stamps[ENDED]);
  if (problem) return problem;
  lua_pushnil(L);
  lua_rawseti(L, events, (lua_Integer)index + 1);
  return NULL;
}

static int push_user_values(lua_State *L, int log) {
  for (int i = 1; i <= USER_VALUES; i++) lua_getiuservalue(L, log, i);
  return lua_gettop(L) - USER_VALUES + 1;
}

/* The observer of commands: (event, queue, began, kernel). */
static int on_command(lua_State *L) {
  enum { LOG = 1, ORIGIN, QUEUE_NUMBERS, OUTER };
  int64_t origin = lua_tointeger(L, lua_upvalueindex(ORIGIN));
  lucl_record record = {.enqueued = lucl_now() - origin, .queued = llround(lua_tonumber(L, 3) * 1e9) - origin};
  lucl_command_log *log = lua_touserdata(L, lua_upvalueindex(LOG));
  const lucl_event *event = lucl_check(L, 1, &lucl_event_class);
  record.bytes = (int64_t)event->bytes;
  lua_settop(L, 4);
  int values = push_user_values(L, lua_upvalueindex(LOG));
  lua_pushstring(L, event->kind);
  record.kind = lucl_intern(L, values, -1);
  record.name = lua_getiuservalue(L, 1, LUCL_NAME_VALUE) == LUA_TSTRING ? lucl_intern(L, values, -1) : record.kind;
  lua_pushvalue(L, 2);
  lua_gettable(L, lua_upvalueindex(QUEUE_NUMBERS));
  record.queue = (uint32_t)lua_tointeger(L, -1);
  lua_pushvalue(L, 1);
  lua_rawseti(L, values + EVENTS - 1, (lua_Integer)log->count + 1);
  lucl_append_record(L, log, &record);

  /* A command that stays blocked is passed over, so that it does not keep the events of all after it. */
  for (; log->count % SETTLE_EVERY == 0 && log->unsettled < log->count; log->unsettled++) {
    const char *problem = settle_record(L, log, values, log->unsettled);
    if (problem && strcmp(problem, "blocked") == 0 && log->count - log->unsettled < LONGEST_BACKLOG) break;
  }
  if (lua_isnil(L, lua_upvalueindex(OUTER))) return 0;
  lua_settop(L, 4);
  lua_pushvalue(L, lua_upvalueindex(OUTER));
  lua_insert(L, 1);
  lua_call(L, 4, 0);
  return 0;
}

static int observer(lua_State *L) {
  check_log(L);
  luaL_checkinteger(L, 2);
  luaL_checktype(L, 3, LUA_TTABLE);
  lua_settop(L, 4);
  lua_pushcclosure(L, on_command, 4);
  return 1;
}

static int settle(lua_State *L) {
  lucl_command_log *log = check_log(L);
  int values = push_user_values(L, 1);
  for (size_t i = 0; i < log->count; i++) {
    const char *problem = log->records[i].is_timed ? NULL : settle_record(L, log, values, i);
    if (!problem) continue;
    lua_pushstring(L, problem);
    uint32_t index = lucl_intern(L, values, -1);
    log->records[i].problem = index;
    lua_pop(L, 1);
  }
  return 2;
}

static int shift(lua_State *L) {
  lucl_command_log *log = check_log(L);
  luaL_checktype(L, 2, LUA_TTABLE);
  for (size_t i = 0; i < log->count; i++) {
    lucl_record *record = &log->records[i];
    lua_rawgeti(L, 2, record->queue);
    uint64_t offset = (uint64_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    record->started = (int64_t)((uint64_t)record->started + offset);
    record->ended = (int64_t)((uint64_t)record->ended + offset);
  }
  lua_newtable(L);
  lua_setiuservalue(L, 1, EVENTS);
  return 0;
}

typedef struct {
  int64_t started, ended;
} span;

static int by_start(const void *a, const void *b) {
  int64_t first = ((const span *)a)->started;
  int64_t second = ((const span *)b)->started;
  return (first > second) - (first < second);
}

static int busy_time(lua_State *L) {
  const lucl_command_log *log = check_log(L);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_settop(L, 2);
  lua_getiuservalue(L, 1, STRINGS);
  size_t records = log->count;
  span *spans = lua_newuserdatauv(L, records * sizeof *spans, 0);
  size_t count = 0;
  bool sorted = true;
  for (size_t i = 0; i < records; i++) {
    const lucl_record *record = &log->records[i];
    lua_rawgeti(L, 3, record->kind);
    bool ignored = lua_rawget(L, 2) != LUA_TNIL;
    lua_pop(L, 1);
    if (ignored || !record->is_timed) continue;
    if (count && record->started < spans[count - 1].started) sorted = false;
    spans[count++] = (span){record->started, record->ended};
  }
  if (!sorted) qsort(spans, count, sizeof *spans, by_start);
  double total = 0;
  int64_t reached = INT64_MIN;
  for (size_t i = 0; i < count; i++) {
    if (spans[i].ended <= reached) continue;
    total += (double)lucl_between(spans[i].started > reached ? spans[i].started : reached, spans[i].ended);
    reached = spans[i].ended;
  }
  lua_pushnumber(L, total * 1e-9);
  return 1;
}

static int strings(lua_State *L) {
  check_log(L);
  lua_getiuservalue(L, 1, STRINGS);
  return 1;
}

static int length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_log(L)->count);
  return 1;
}

static int collect(lua_State *L) {
  lucl_command_log *log = check_log(L);
  free(log->records);
  *log = (lucl_command_log){0};
  return 0;
}

static int new_log(lua_State *L) {
  lucl_command_log *log = lua_newuserdatauv(L, sizeof *log, USER_VALUES);
  *log = (lucl_command_log){0};
  for (int i = 1; i <= USER_VALUES; i++) {
    lua_newtable(L);
    lua_setiuservalue(L, -2, i);
  }
  luaL_setmetatable(L, LUCL_COMMAND_LOG);
  return 1;
}

void lucl_open_command_log(lua_State *L) {
  static const luaL_Reg methods[] = {{"add_span", add_span},
                                     {"read_layer_log", lucl_read_layer_log},
                                     {"arrange", lucl_arrange_log},
                                     {"next", next},
                                     {"observer", observer},
                                     {"settle", settle},
                                     {"shift", shift},
                                     {"busy_time", busy_time},
                                     {"strings", strings},
                                     {"trace", lucl_format_trace},
                                     {NULL, NULL}};
  luaL_newmetatable(L, LUCL_COMMAND_LOG);
  lucl_set_function_field(L, "__len", length);
  lucl_set_function_field(L, "__gc", collect);
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
  lucl_set_function_field(L, "command_log", new_log);
  lucl_set_function_field(L, "why_refused", lucl_why_refused);
}
