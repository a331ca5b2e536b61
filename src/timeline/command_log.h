/* The records of a timeline. A Lua table for each command would take ten times the memory. */
#ifndef LUCL_COMMAND_LOG_H
#define LUCL_COMMAND_LOG_H

#include "../queue/queue.h"

/* Times are nanoseconds. They may come from a faulty driver, so subtract them with lucl_between. */
typedef struct {
  int64_t queued, enqueued, started, ended;
  int64_t bytes;
  uint32_t name, kind, problem; /* indices into the log's strings, or 0 */
  uint32_t queue;               /* 0 for a span of the host's */
  uint32_t site;                /* in another program: see lucl.layer.Site */
  uint16_t thread;
  uint16_t place : 15; /* likewise: see lucl.layer.Place */
  uint16_t is_timed : 1;
} lucl_record;

typedef struct {
  lucl_record *records;
  size_t count, capacity;
  size_t unsettled; /* the first record whose event has not been looked at */
} lucl_command_log;

#define LUCL_COMMAND_LOG "lucl.command_log"

/* A log's user values: strings by index and indices by string; the events that have no times yet, by record; and for
   each queue the offset of the host's clock from its device's. */
enum { LUCL_LOG_STRINGS = 1, LUCL_LOG_EVENTS, LUCL_LOG_OFFSETS };

static inline int64_t lucl_between(int64_t from, int64_t to) { return (int64_t)((uint64_t)to - (uint64_t)from); }

/* `strings` and `offsets` are the stack indices of those user values. */

/* The index in `strings` of the string at `index`, or 0 for nil. */
uint32_t lucl_intern(lua_State *L, int strings, int index);
void lucl_append_record(lua_State *L, lucl_command_log *log, const lucl_record *record);
/* Gives a record its device's stamps, or returns what is wrong with them. */
const char *lucl_time_record(lua_State *L, int offsets, lucl_record *record, cl_ulong queued, cl_ulong started,
                             cl_ulong ended);

/* Methods, described in meta/timeline.lua. */
int lucl_format_trace(lua_State *L);
int lucl_read_layer_log(lua_State *L);
int lucl_arrange_log(lua_State *L);
/* Described in meta/layer.lua, and defined in kernel/launch_errors.c. */
int lucl_why_refused(lua_State *L);

#endif
