/* The records of a timeline. A Lua table for each command would take ten times the memory. */
#ifndef LUCL_COMMAND_LOG_H
#define LUCL_COMMAND_LOG_H

#include "../queue/queue.h"

typedef enum { LUCL_UNTIMED, LUCL_TIMED, LUCL_ESTIMATED } lucl_timing;

/* Times are nanoseconds. They may come from a faulty driver, so subtract them with lucl_between. */
typedef struct {
  int64_t queued, enqueued, started, ended;
  int64_t bytes;
  uint32_t name, kind, problem; /* indices into the log's strings, or 0 */
  uint32_t queue;               /* 0 for a span of the host's */
  uint32_t thread;
  lucl_timing timing; /* an estimate is the time from `started` to `ended` */
} lucl_record;

typedef struct {
  lucl_record *records;
  size_t count, capacity;
  size_t unsettled; /* the first record whose event has not been looked at */
} lucl_command_log;

#define LUCL_COMMAND_LOG "lucl.command_log"

static inline int64_t lucl_between(int64_t from, int64_t to) { return (int64_t)((uint64_t)to - (uint64_t)from); }

/* log:trace(first, last, escaped strings, free_from) */
int lucl_format_trace(lua_State *L);

#endif
