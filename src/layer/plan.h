/* What the plan asks of the layer: following programs and arguments, and capturing, verifying or resizing launches. */
#ifndef LUCL_LAYER_PLAN_H
#define LUCL_LAYER_PLAN_H

#include "layer.h"

typedef struct {
  char *folder;         /* holds the plan, and takes the logs */
  int64_t sample;       /* one launch in this many is timed; 0 logs no commands */
  int64_t limit;        /* bytes that one captured launch may have; 0 captures nothing */
  bool refuse_binaries; /* so that a program with a cache builds from source */
  bool verifies;        /* an entry's size is compared with the program's own, and not applied */
} layer_settings;

extern layer_settings settings;

/* layer/plan_records.lua reads these, and lists them in the same order. */
enum {
  RECORD_PROGRAM = FIRST_PLAN_RECORD,
  RECORD_BUILD,
  RECORD_BINARY,
  RECORD_HEADER,
  RECORD_PART,
  RECORD_ARGUMENT,
  RECORD_CAPTURE,
  RECORD_RESIZED,
  RECORD_VERIFIED,
  RECORD_SKIPPED,
};

/* programs.c */

struct kernel_record {
  int64_t id;
  uint64_t program, name; /* digests */
  launch_range range;     /* the last one logged */
  int64_t launches, next_timed;
};

/* Records last until the driver reuses the handle, which it cannot while the caller has it. NULL for a bad handle. */
kernel_record *find_kernel(cl_kernel handle);
void hook_programs(cl_icd_dispatch *table);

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

#endif
