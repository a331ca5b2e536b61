/* A log's records as events of Chrome's Trace Event Format. Numbers are made from integers, so that they are exact
   and have a point in every locale. */
#include "command_log.h"

enum { LOG = 1, FIRST, LAST, ESCAPED, FREE_FROM, PLACES };
enum { HOST = 1, DEVICE = 2, LANES = 1000 }; /* as in measure/trace.lua */

enum { USUAL_BYTES = 448 }; /* of a record's events */

/* A call of luaL_addlstring for each piece would double the time. */
static inline void add_bytes(luaL_Buffer *out, const char *bytes, size_t count) {
  if (out->size - out->n < count) luaL_prepbuffsize(out, count);
  memcpy(out->b + out->n, bytes, count);
  luaL_addsize(out, count);
}
#define ADD(out, literal) add_bytes(out, literal, sizeof(literal) - 1)

/* Adds value / 10^decimals. */
static inline void add_number(luaL_Buffer *out, int64_t value, int decimals) {
  char digits[24];
  char *end = digits + sizeof digits;
  char *first = end;
  uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
  for (int place = 0; rest || place <= decimals; place++) {
    if (decimals && place == decimals) *--first = '.';
    *--first = (char)('0' + rest % 10);
    rest /= 10;
  }
  if (value < 0) *--first = '-';
  add_bytes(out, first, (size_t)(end - first));
}

static void add_string(luaL_Buffer *out, uint32_t index) {
  if (lua_rawgeti(out->L, ESCAPED, index) != LUA_TSTRING) lucl_error(out->L, "a command has no name or no kind");
  luaL_addvalue(out);
}

/* Closes the JSON string that the caller left open, and adds pid, tid and ts. */
static void add_position(luaL_Buffer *out, int process, int64_t track, int64_t time) {
  ADD(out, "\",\"pid\":");
  add_number(out, process, 0);
  ADD(out, ",\"tid\":");
  add_number(out, track, 0);
  ADD(out, ",\"ts\":");
  add_number(out, time, 3);
}

/* Closes the event's name, adds its other members, and leaves `args` open. A `kind` of 0 stands for an enqueue. */
static void add_slice(luaL_Buffer *out, uint32_t kind, int process, int64_t track, int64_t started, int64_t ended) {
  ADD(out, "\",\"cat\":\"");
  if (kind)
    add_string(out, kind);
  else
    ADD(out, "enqueue");
  ADD(out, "\",\"ph\":\"X");
  add_position(out, process, track, started);
  ADD(out, ",\"dur\":");
  add_number(out, ended > started ? lucl_between(started, ended) : 0, 3);
  ADD(out, ",\"args\":{");
}

/* Slices on one track must not overlap, so each takes its queue's first lane that is free. */
static int64_t take_lane(lua_State *L, const lucl_record *record) {
  int64_t track = (int64_t)record->queue * LANES;
  for (; (track + 1) % LANES; track++) {
    bool is_free = lua_rawgeti(L, FREE_FROM, track) == LUA_TNIL || lua_tointeger(L, -1) <= record->started;
    lua_pop(L, 1);
    if (is_free) break;
  }
  lua_pushinteger(L, record->ended);
  lua_rawseti(L, FREE_FROM, track);
  return track;
}

static void add_run(luaL_Buffer *out, const lucl_record *record, int64_t thread, int64_t number) {
  int64_t track = take_lane(out->L, record);
  ADD(out, ",\n{\"name\":\"");
  add_string(out, record->name);
  add_slice(out, record->kind, DEVICE, track, record->started, record->ended);
  ADD(out, "\"number\":");
  add_number(out, number, 0);
  ADD(out, ",\"wait_ns\":");
  add_number(out, lucl_between(record->queued, record->started), 0);
  if (record->bytes > 0) {
    ADD(out, ",\"bytes\":");
    add_number(out, record->bytes, 0);
    int64_t duration = lucl_between(record->started, record->ended);
    double rate = duration > 0 ? 1e9 * (double)record->bytes / (double)duration : 0;
    if (rate > 0 && rate < 1e18) {
      ADD(out, ",\"bytes_a_second\":");
      add_number(out, (int64_t)rate, 0);
    }
  }
  ADD(out, "}},\n{\"name\":\"enqueue\",\"cat\":\"flow\",\"ph\":\"s");
  add_position(out, HOST, thread, record->queued);
  ADD(out, ",\"id\":");
  add_number(out, number, 0);
  ADD(out, "},\n{\"name\":\"enqueue\",\"cat\":\"flow\",\"ph\":\"f\",\"bp\":\"e");
  add_position(out, DEVICE, track, record->started);
  ADD(out, ",\"id\":");
  add_number(out, number, 0);
  ADD(out, "}");
}

static void add_place(luaL_Buffer *out, const lucl_record *record, bool is_first) {
  bool is_known = record->place && lua_rawgeti(out->L, PLACES, record->place) == LUA_TSTRING;
  if (record->place) lua_pop(out->L, 1);
  if (!is_known) return;
  if (!is_first) ADD(out, ",");
  ADD(out, "\"where\":");
  lua_rawgeti(out->L, PLACES, record->place);
  luaL_addvalue(out);
}

static void add_record(luaL_Buffer *out, const lucl_record *record, int64_t number) {
  int64_t thread = record->thread ? record->thread : 1;
  ADD(out, ",\n{\"name\":\"");
  if (!record->queue) {
    add_string(out, record->kind);
    ADD(out, ": ");
    add_string(out, record->name);
    add_slice(out, record->kind, HOST, thread, record->queued, record->enqueued);
    add_place(out, record, true);
    ADD(out, "}}");
    return;
  }
  ADD(out, "enqueue ");
  add_string(out, record->name);
  add_slice(out, 0, HOST, thread, record->queued, record->enqueued);
  ADD(out, "\"number\":");
  add_number(out, number, 0);
  add_place(out, record, false);
  if (record->problem) {
    ADD(out, ",\"problem\":\"");
    add_string(out, record->problem);
    ADD(out, "\"");
  }
  ADD(out, "}}");
  if (record->is_timed) add_run(out, record, thread, number);
}

int lucl_format_trace(lua_State *L) {
  const lucl_command_log *log = luaL_checkudata(L, LOG, LUCL_COMMAND_LOG);
  size_t first = lucl_check_size(L, FIRST, 1, "first");
  size_t last = lucl_check_size(L, LAST, 1, "last");
  luaL_checktype(L, ESCAPED, LUA_TTABLE);
  luaL_checktype(L, FREE_FROM, LUA_TTABLE);
  luaL_checktype(L, PLACES, LUA_TTABLE);
  luaL_Buffer out;
  if (last > log->count) last = log->count;
  luaL_buffinitsize(L, &out, lucl_rest(first, last) * USUAL_BYTES);
  for (size_t number = first; number <= last && number <= log->count; number++) {
    lucl_record record = log->records[number - 1];
    add_record(&out, &record, (int64_t)number);
  }
  luaL_pushresult(&out);
  return 1;
}
