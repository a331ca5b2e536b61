/* An OpenCL layer that logs a program's calls, and does to its launches what a plan asks (plan.h). The loader puts it
   between any program and its driver.

   A call goes from its loader to one of `hooks`. A hook passes the program's own call to `logged`, which logs failures
   and commands, and makes its other calls to `driver`. That is the next layer or the driver, reached through the loader
   of the call in progress. So `driver` is valid only inside a call of the program's: at any other time the loader may
   be closed. No driver function is called with `state_lock` held, since drivers call back. */
#ifndef LUCL_LAYER_H
#define LUCL_LAYER_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "log_format.h"

#include <CL/cl_icd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* init.c */

#define MOST_LOADERS 6 /* open at one time */
#define driver (*(needs_table && driver_table ? driver_table : loader_tables))

/* Each use of a thread-local variable is a call. A run that logs nothing, and has one loader, does without this one. */
extern _Atomic bool needs_table;
extern _Thread_local const cl_icd_dispatch *driver_table;
extern cl_icd_dispatch hooks, logged, loader_tables[MOST_LOADERS];
extern _Atomic bool needs_atexit; /* a loader will not call clDeinitLayer */
extern pthread_mutex_t state_lock;

/* map.c. A driver reuses the addresses of released objects, so records are reused too, and are never freed. */

typedef struct {
  struct map_table *_Atomic table;
  size_t count;
} map;

/* It guards additions to the maps, not their records. It may be taken with `state_lock` held. */
extern pthread_mutex_t map_lock;

void *map_get(const map *self, uintptr_t key);
/* The key's record, which starts as `size` zeros. NULL for the key 0, and without memory. */
void *map_record(map *self, uintptr_t key, size_t size);

#define DIGEST_START 0xcbf29ce484222325U
uint64_t digest(uint64_t so_far, const void *bytes, size_t size);

/* log.c */

typedef uint16_t record_type;

typedef struct {
  const char *bytes;
  size_t size;
} text;

static inline text text_of(const char *string) { return (text){string ? string : "", string ? strlen(string) : 0}; }

#define NUMBERS(...) (const int64_t[]){__VA_ARGS__}, COUNT(((const int64_t[]){__VA_ARGS__}))
#define TEXTS(...) (const text[]){__VA_ARGS__}, COUNT(((const text[]){__VA_ARGS__}))
#define NO_TEXTS NULL, 0

void log_write(record_type type, const int64_t *numbers, size_t count, const text *texts, size_t text_count);
/* Ends the log, which then says why the rest is missing. */
void log_give_up(int error);
/* Maps part of a file, which it creates or extends. NULL with errno set. */
void *map_file(const char *name, size_t start, size_t size);
const char *log_path(void);
void log_start(void);
int64_t now(void);
int64_t thread_number(void);

/* places.c */

typedef struct place {
  int64_t id; /* 0 for one that is not known */
  /* For objects.c, of the objects that were made here: */
  const char *_Atomic call;
  _Atomic int64_t live, bytes; /* of those that are unreleased */
  _Atomic int64_t logged;      /* `live` when it was last logged, and at least 1; 0 if it never was */
  _Atomic int64_t passes, last_work;
  struct place *next_maker;
} place;

/* Of the call in progress. Never NULL. */
place *find_place(void);

/* queues.c */

typedef struct queue_record {
  _Atomic int64_t id; /* set last, when the rest is known */
  uint64_t device;    /* a digest of its name and its driver's version */
  cl_device_id device_handle;
  bool out_of_order, profiled;
  bool always_tells_times;         /* Oclgrind does, with or without profiling */
  bool profiling_added;            /* which the program must not see */
  cl_queue_properties *properties; /* as the program gave them */
  struct pending *first, *last;    /* commands whose times have yet to be read; these need `state_lock` */
  struct pending *_Atomic awaited; /* the rest of those, while a collection has taken them and waits */
  size_t pending_count, collect_at;
  bool is_brief;              /* the commands that were read last were brief, on average */
  _Atomic int64_t references; /* those that the program holds */
  struct queue_record *next;
} queue_record;

queue_record *find_queue(cl_command_queue handle);
void hook_queues(cl_icd_dispatch *table);

/* commands.c */

typedef struct {
  size_t global[3], offset[3], local[3]; /* a local size of 0 leaves it to the driver */
  size_t dimensions;
} launch_range;

typedef struct kernel_record kernel_record;

typedef struct {
  const char *call;
  cl_command_type type;
  size_t bytes;
  bool blocks;
  kernel_record *kernel;
  cl_kernel handle;
  const launch_range *range;
  int64_t transfer[4]; /* as RECORD_COMMAND has it */
  const cl_event *after;
  cl_uint after_count;
  bool gives_event; /* to the program */
  /* Set by begin_command: */
  queue_record *queue;
  place *from;
  int64_t number, began;
  bool timed, is_first;
  cl_event own, *event;
} command;

extern _Atomic int64_t latest_work; /* the number of the last launch or read of a buffer, among all commands */

/* Logs a command before the driver sees it, in case it crashes. Returns the event argument to pass on. */
cl_event *begin_command(command *self, queue_record *queue, cl_event *event);
void end_command(command *self, cl_int status);
/* 0 where the driver does not tell it. */
cl_ulong stamp_of(cl_event event, cl_profiling_info name);
/* Logs the times of a queue's commands that have ended, and releases their events. Once the program has released the
   queue, the others are left to callbacks. */
void collect(queue_record *queue);
/* Collects from every queue, at exit or when a loader is closed. */
void collect_at_end(void);
/* Makes the queue's commands part of every collection, and of the one at exit. Needs `state_lock`. */
void watch_queue(queue_record *queue, bool spoils_exiting_thread);
bool holds_event(queue_record *queue, cl_event event);
/* For a signal's handler: logs which commands are running, and returns whether it found any. It misses those that
   another thread is collecting. */
bool log_running(void);
void hook_waits(cl_icd_dispatch *table);

/* objects.c */

void note_object(const char *call, const void *handle);
void note_event(const command *self);
/* `added` are flags that the layer added to the program's. */
void note_memory_object(const char *call, cl_mem handle, int64_t began, cl_mem_flags added);
/* Call it before the driver, which may then reuse the handle. */
void count_reference(const void *handle, int64_t change);
void log_all_unreleased(void);
/* These give 0 for any other handle, or any other value. */
int64_t memory_id(const void *handle);
int64_t command_of(cl_event event);
/* Logs that the host knows of the event's end. */
void note_seen(cl_event event);

/* causes.c */

void log_failure(const char *call, cl_int code);
void log_failed_command(const command *self, cl_int code);
void log_failed_call(const char *call, cl_int code, void *const *given, size_t count, void *result);
void log_limits(const command *launch);
/* Handles each signal of a fault that has no handler yet. */
void watch_crashes(void);
void keep_watching(void); /* after a driver may have installed a handler of its own */

/* calls.c */

void hook_calls(cl_icd_dispatch *table);
/* Makes a loader's table lead to each of `hooks` that is set. */
void set_entry_points(cl_icd_dispatch *table, size_t loader);

#endif
