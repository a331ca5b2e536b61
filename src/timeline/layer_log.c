/* Reading the layer's log. Commands and their times, which may be millions, go straight into a command log. The other
   records are passed to Lua. The program can write over its log, so nothing in it is trusted. See meta/timeline.lua. */
#include "command_log.h"

#include "../layer/log_format.h"

enum { LOG = 1, LOG_FILE, ORIGIN, ON_RECORD, DESCRIBE, STRINGS, OFFSETS, SCRATCH };
enum { MOST_FIELDS = 100 };

#define LONGEST ((int64_t)1 << 56) /* nanoseconds; two years */

typedef struct {
  lua_State *L;
  lucl_command_log *log;
  size_t base; /* the commands of earlier processes */
  int64_t origin;
  uint32_t untimed[NOT_PROFILED + 1], refused; /* problems */
} reader;

static void expect(const reader *self, bool condition) {
  if (!condition) lucl_error(self->L, "the log is damaged");
}

static uint32_t intern(lua_State *L, const char *string) {
  lua_pushstring(L, string);
  uint32_t index = lucl_intern(L, STRINGS, -1);
  lua_pop(L, 1);
  return index;
}

static int64_t since_origin(const reader *self, int64_t time) {
  time = lucl_between(self->origin, time);
  expect(self, time >= 0 && time < LONGEST);
  return time;
}

static lucl_record *command_at(const reader *self, int64_t number) {
  expect(self, number > 0 && (size_t)number <= self->log->count - self->base);
  return &self->log->records[self->base + (size_t)number - 1];
}

static void read_command(const reader *self, int64_t *numbers, size_t count) {
  enum { TYPE, QUEUE, KERNEL, BYTES, TIME, THREAD, TIMING };
  lua_State *L = self->L;
  expect(self, (uint64_t)numbers[TIMING] <= NOT_PROFILED);
  lucl_record record = {.bytes = numbers[BYTES] > 0 ? numbers[BYTES] : 0, .problem = self->untimed[numbers[TIMING]]};
  record.queued = record.enqueued = since_origin(self, numbers[TIME]);
  lua_pushvalue(L, DESCRIBE);
  for (int i = TYPE; i <= KERNEL; i++) lua_pushinteger(L, numbers[i]);
  numbers[TIME] = numbers[TIMING] = 0; /* so that commands which are alike give one string */
  lua_pushlstring(L, (const char *)(numbers + BYTES), (count - BYTES) * sizeof *numbers);
  lua_call(L, 4, 6);
  record.name = lucl_intern(L, STRINGS, -6);
  record.kind = lucl_intern(L, STRINGS, -5);
  record.queue = (uint32_t)lua_tointeger(L, -4);
  record.site = (uint32_t)lua_tointeger(L, -3);
  record.thread = (uint16_t)lua_tointeger(L, -2);
  record.place = (uint16_t)lua_tointeger(L, -1);
  lua_pop(L, 6);
  lucl_append_record(L, self->log, &record);
}

/* Returns whether the command succeeded. */
static bool read_outcome(const reader *self, const int64_t *numbers) {
  enum { COMMAND, RETURNED, STATUS, QUEUED, STARTED, ENDED };
  lucl_record *record = command_at(self, numbers[COMMAND]);
  expect(self, record->problem == self->untimed[TIMED]);
  int64_t returned = since_origin(self, numbers[RETURNED]);
  if (returned > record->queued) record->enqueued = returned;
  const char *problem =
      numbers[STATUS] ? "failed"
                      : lucl_time_record(self->L, OFFSETS, record, numbers[QUEUED], numbers[STARTED], numbers[ENDED]);
  if (problem) record->problem = intern(self->L, problem);
  return !numbers[STATUS];
}

static void pass_on(const reader *self, record_head head, const int64_t *numbers) {
  lua_State *L = self->L;
  luaL_checkstack(L, MOST_FIELDS + 4, NULL);
  lua_pushvalue(L, ON_RECORD);
  lua_pushinteger(L, head.type);
  lua_createtable(L, head.count, 0);
  for (int i = 0; i < head.count; i++) {
    lua_pushinteger(L, numbers[i]);
    lua_rawseti(L, -2, i + 1);
  }
  /* The padding may read as one more, empty string. */
  const char *at = (const char *)(numbers + head.count), *end = (const char *)numbers + head.size - sizeof head;
  int strings = 0;
  for (uint32_t length; end - at >= (ptrdiff_t)sizeof length; at += length) {
    memcpy(&length, at, sizeof length);
    at += sizeof length;
    expect(self, length <= end - at && ++strings < MOST_FIELDS);
    lua_pushlstring(L, at, length);
  }
  lua_call(L, 2 + strings, 0);
}

static void read_record(const reader *self, record_head head, int64_t *numbers) {
  if (head.type == RECORD_COMMAND) {
    expect(self, head.count >= 7);
    read_command(self, numbers, head.count);
    return;
  }
  if (head.type == RECORD_OUTCOME) {
    expect(self, head.count == 6);
    if (read_outcome(self, numbers)) return;
  }
  if (head.type == RECORD_FAILURE && head.count >= 4 && numbers[3]) {
    lucl_record *record = command_at(self, numbers[3]);
    if (record->problem) record->problem = self->refused;
  }
  pass_on(self, head, numbers);
}

int lucl_read_layer_log(lua_State *L) {
  reader self = {L, luaL_checkudata(L, LOG, LUCL_COMMAND_LOG), .origin = luaL_checkinteger(L, ORIGIN)};
  const luaL_Stream *stream = luaL_checkudata(L, LOG_FILE, LUA_FILEHANDLE);
  lua_settop(L, DESCRIBE);
  lua_getiuservalue(L, LOG, LUCL_LOG_STRINGS);
  lua_getiuservalue(L, LOG, LUCL_LOG_OFFSETS);
  lua_pushnil(L);
  self.base = self.log->count;
  self.untimed[NOT_SAMPLED] = intern(L, "not sampled");
  self.untimed[TIMED] = intern(L, "unfinished");
  self.untimed[NOT_PROFILED] = intern(L, "not profiled");
  self.refused = intern(L, "refused");
  char magic[sizeof LOG_MAGIC];
  record_head head;
  if (!stream->closef || !fread(magic, sizeof magic, 1, stream->f) || memcmp(magic, LOG_MAGIC, sizeof magic) != 0) {
    lua_pushliteral(L, "unwritten");
    return 1;
  }
  size_t position = sizeof magic;
  for (; position <= LARGEST_LOG && stream->closef && fread(&head, sizeof head, 1, stream->f); position += head.size) {
    if (!head.size) return 0;
    expect(&self, head.count < MOST_FIELDS && head.size >= sizeof head + head.count * sizeof(int64_t));
    expect(&self, (position == sizeof magic) == (head.type == RECORD_PROCESS));
    if (position + head.size > LARGEST_LOG) break;
    if (lua_rawlen(L, SCRATCH) < head.size) {
      lua_newuserdatauv(L, head.size, 0);
      lua_replace(L, SCRATCH);
    }
    int64_t *numbers = lua_touserdata(L, SCRATCH);
    expect(&self, fread(numbers, 1, head.size - sizeof head, stream->f) == head.size - sizeof head);
    read_record(&self, head, numbers);
  }
  lua_pushstring(L, feof(stream->f) ? NULL : "too long");
  return 1;
}

static int by_time_queued(const void *a, const void *b) {
  int64_t first = ((const lucl_record *)a)->queued, second = ((const lucl_record *)b)->queued;
  return (first > second) - (first < second);
}

int lucl_arrange_log(lua_State *L) {
  lucl_command_log *log = luaL_checkudata(L, LOG, LUCL_COMMAND_LOG);
  lua_settop(L, STRINGS - 1);
  lua_getiuservalue(L, LOG, LUCL_LOG_STRINGS);
  uint32_t refused = intern(L, "refused"), timer_fault = intern(L, "timer fault");
  size_t kept = 0;
  bool is_sorted = true;
  for (size_t i = 0; i < log->count; i++) {
    lucl_record record = log->records[i];
    if (record.problem == refused) continue;
    if (record.is_timed && (record.started < 0 || record.ended < record.started || record.ended > LONGEST)) {
      record.is_timed = false;
      record.problem = timer_fault;
    }
    if (kept && record.queued < log->records[kept - 1].queued) is_sorted = false;
    log->records[kept++] = record;
  }
  log->count = kept;
  if (!is_sorted) qsort(log->records, kept, sizeof *log->records, by_time_queued);
  return 0;
}
