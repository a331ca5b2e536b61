/* An OpenCL layer that logs a program's calls, captures launches and changes their work-group sizes. The loader puts it
   between any program and its driver. docs/formats.md describes the log, and the plan that says what to do.

   `driver` is the next layer or the driver. `logged` is the same with failures and commands logged, and the hooks call
   that for the program's own call. No driver function is called with `state_lock` held, since drivers call back. */
#ifndef LUCL_LAYER_H
#define LUCL_LAYER_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* init.c */

typedef struct {
  char *folder;         /* holds the plan, and takes the logs */
  int64_t sample;       /* one launch in this many is timed; 0 logs no commands */
  int64_t limit;        /* bytes that one captured launch may have; 0 captures nothing */
  bool refuse_binaries; /* so that a program with a cache builds from source */
  bool verifies;        /* an entry's size is compared with the program's own, and not applied */
} layer_settings;

extern layer_settings settings;
extern cl_icd_dispatch driver, logged;
extern pthread_mutex_t state_lock;

/* map.c. A driver reuses the addresses of released objects, so entries are replaced and need not be removed. */

typedef struct {
  struct map_entry *entries;
  size_t capacity, count;
} map;

void *map_get(const map *self, uintptr_t key);
/* Where the value of a key other than 0 is kept. NULL without memory. */
void **map_place(map *self, uintptr_t key);

#define DIGEST_START 0xcbf29ce484222325U
uint64_t digest(uint64_t so_far, const void *bytes, size_t size);

/* log.c */

typedef enum {
  RECORD_PROCESS = 1,
  RECORD_QUEUE,
  RECORD_PROGRAM,
  RECORD_BUILD,
  RECORD_KERNEL,
  RECORD_RANGE,
  RECORD_COMMAND,
  RECORD_OUTCOME,
  RECORD_WAIT,
  RECORD_FAILURE,
  RECORD_BINARY,
  RECORD_HEADER,
  RECORD_PART,
  RECORD_ARGUMENT,
  RECORD_CAPTURE,
  RECORD_RESIZED,
  RECORD_EXIT,
  RECORD_LOST,
  RECORD_VERIFIED,
  RECORD_SKIPPED,
  RECORD_EXTENSION,
} record_type;

/* Followed by `count` numbers of 64 bits, and then strings, each with a length of 32 bits. */
typedef struct {
  uint32_t size;
  uint16_t type, count;
} record_head;

typedef struct {
  const char *bytes;
  size_t size;
} text;

static inline text text_of(const char *string) { return (text){string ? string : "", string ? strlen(string) : 0}; }

#define NUMBERS(...) (const int64_t[]){__VA_ARGS__}, COUNT(((const int64_t[]){__VA_ARGS__}))
#define TEXTS(...) (const text[]){__VA_ARGS__}, COUNT(((const text[]){__VA_ARGS__}))
#define NO_TEXTS NULL, 0

void log_write(record_type type, const int64_t *numbers, size_t count, const text *texts, size_t text_count);
void log_failure(const char *call, cl_int code, int64_t command);
void log_wait(const char *call, int64_t began, int64_t command);
/* Ends the log, which then says why the rest is missing. */
void log_give_up(int error);
/* Maps a new file that is named after the log. NULL with errno set. */
void *log_attachment(const char *suffix, size_t size);
void log_start(void);
int64_t now(void);
int64_t thread_number(void);

/* programs.c */

typedef struct {
  size_t global[3], offset[3], local[3]; /* a local size of 0 leaves it to the driver */
  size_t dimensions;
} launch_range;

typedef struct {
  int64_t id;
  uint64_t program, name; /* digests */
  launch_range range;     /* the last one logged */
  int64_t launches, next_timed;
} kernel_record;

/* Records last until the driver reuses the handle, which it cannot while the caller has it. NULL for a bad handle. */
kernel_record *find_kernel(cl_kernel handle);
void hook_programs(cl_icd_dispatch *table);

/* queues.c */

typedef struct queue_record {
  int64_t id;
  uint64_t device; /* a digest of its name and its driver's version */
  bool out_of_order, profiled;
  bool always_tells_times;         /* Oclgrind does, with or without profiling */
  bool profiling_added;            /* which the program must not see */
  cl_queue_properties *properties; /* as the program gave them */
  struct pending *first, *last;    /* commands whose times have yet to be read */
  size_t pending_count, collect_at;
  bool is_brief; /* the commands last read were, on average */
  struct queue_record *next;
} queue_record;

queue_record *find_queue(cl_command_queue handle);
void hook_queues(cl_icd_dispatch *table);

/* commands.c */

typedef struct {
  const char *call;
  cl_command_type type;
  size_t bytes;
  bool blocks;
  kernel_record *kernel;
  const launch_range *range;
  /* Set by begin_command: */
  queue_record *queue;
  int64_t number, began;
  bool timed;
  cl_event own, *event;
} command;

/* Logs it before the driver sees it, in case it ends the process. Returns the event argument to pass on. */
cl_event *begin_command(command *self, queue_record *queue, cl_event *event);
void end_command(command *self, cl_int status);
/* Logs the times of a queue's commands that have ended, and lets go of their events. */
void collect(queue_record *queue);
/* Makes the queue's commands part of every collection, and of the one at exit. Needs `state_lock`. */
void watch_queue(queue_record *queue);
bool holds_event(queue_record *queue, cl_event event);
void hook_waits(cl_icd_dispatch *table);

/* plan.c */

typedef struct {
  int64_t number;
  uint64_t program, name, device; /* digests; 0 matches any */
  int64_t launch;                 /* the one to capture, from 1; or 0, to give every launch the size `local` */
  launch_range range;             /* with no dimensions, any */
  size_t local[3];
  map launches; /* counts, by the digest of a kernel's name */
  bool applied;
  _Atomic int64_t first_verified, spent; /* nanoseconds */
} plan_entry;

bool read_plan(void);
/* Whether the headers that the plan lists for this program are as they were. A digest of 0 stands for no file. */
bool headers_unchanged(uint64_t program);
/* The entry for this launch, which is counted. */
plan_entry *match_plan(const kernel_record *kernel, const queue_record *queue, const launch_range *range);

/* arguments.c */

typedef enum { UNSET, BYTES, LOCAL, SHARED, MEMORY_OBJECT, SAMPLER } argument_kind;

typedef struct {
  argument_kind kind;
  size_t size;
  char *bytes;
} argument;

typedef struct {
  size_t count;
  bool reaches_shared; /* through clSetKernelExecInfo */
  argument items[];
} argument_list;

const argument_list *find_arguments(cl_kernel kernel);
/* Gives a new kernel the arguments of `from`, or none. */
void reset_arguments(cl_kernel kernel, cl_kernel from);
void note_memory(cl_mem handle);
bool is_memory(const void *handle);
/* Whether its coordinates are normalized, its addressing mode and its filter mode. NULL for any other handle. */
const cl_uint *find_sampler(const void *handle);
bool has_open_user_event(void);
void hook_arguments(cl_icd_dispatch *table);

/* memory.c */

typedef enum { NO_PROBLEM, BLOCKED, TOO_LARGE, DRIVER_ERROR, SYSTEM_ERROR, SHARED_MEMORY, OTHER_RESULTS } problem_kind;

typedef struct {
  cl_mem handle, parent;
  cl_mem_object_type type;
  cl_image_format format;
  size_t offset, size, region[3];
  char *own, *other; /* while verifying: its bytes with the program's own size, and with the other */
} memory;

typedef struct {
  cl_command_queue queue;
  const argument_list *arguments;
  problem_kind problem; /* the first; after it, nothing more is done */
  int64_t detail;
  int64_t number; /* of a capture */
  int64_t began;  /* of verifying */
  size_t count;
  memory items[]; /* by argument; a handle only at its first use */
} launch_memory;

/* Waits for all that a launch depends on. The caller frees the result, which is NULL without memory. */
launch_memory *await_arguments(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after);
void await_launch(launch_memory *self, cl_int status);
void fail(launch_memory *self, problem_kind problem, int64_t detail);
void check(launch_memory *self, cl_int status);
/* An argument's bytes as a handle, which they need not be. */
void *handle_in(const argument *given);
/* `self->count` where there is none. */
size_t first_use(const launch_memory *self, const void *handle);
cl_int read_memory(cl_command_queue queue, const memory *from, void *to);
cl_int write_memory(cl_command_queue queue, const memory *to, void *from);

/* capture.c */

/* Saves a launch's arguments. */
launch_memory *begin_capture(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after);
/* Waits for the launch, saves its memory again, and frees `self`. */
void end_capture(launch_memory *self, const command *launch, const plan_entry *entry, cl_int status);

/* verify.c */

/* Launches with the entry's size, and undoes that. NULL where this launch is skipped. */
launch_memory *begin_verifying(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after,
                               const launch_range *range, plan_entry *entry);
/* Waits for the program's own launch, logs whether the two agree, and frees `self`. */
void end_verifying(launch_memory *self, plan_entry *entry, cl_int status);

/* launch.c */

void hook_launches(cl_icd_dispatch *table);

/* calls.c */

void hook_calls(cl_icd_dispatch *table);

#endif
