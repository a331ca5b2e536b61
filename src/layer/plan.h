/* What the plan asks of the layer: following programs and arguments, and capturing or resizing launches. */
#ifndef LUCL_LAYER_PLAN_H
#define LUCL_LAYER_PLAN_H

#include "layer.h"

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
};

/* programs.c */

struct kernel_record {
  _Atomic int64_t id;     /* set last, when the digests are known */
  uint64_t program, name; /* digests */
  launch_range range;     /* the last one logged */
  int64_t launches, next_timed;
};

/* Records last until the driver reuses the handle, which it cannot while the caller has it. NULL for a bad handle. */
kernel_record *find_kernel(cl_kernel handle);
void hook_programs(cl_icd_dispatch *table);

/* plan.c */

/* layer/plan.lua writes this, and each rule, up to the first pointer. Those members all have 64 bits. */
typedef struct {
  int64_t sample;    /* one launch in this many is timed; 0 logs no commands */
  int64_t limit;     /* bytes that one captured launch may have; 0 captures nothing */
  int64_t room;      /* bytes of disk for all the captures of CAPTURE_SPREAD */
  int64_t allowance; /* nanoseconds for which those may hold up even a short run */
  size_t rule_count;
  char *folder;       /* holds the plan, and takes the logs */
  bool clears_memory; /* new buffers and images are filled with zeros */
} layer_settings;

extern layer_settings settings;

/* layer/plan.lua lists these in the same order. */
enum { CAPTURE_ONE, CAPTURE_SPREAD, RESIZE };

/* What to do with the launches that fit. */
typedef struct {
  int64_t action;
  int64_t number;                 /* what the log calls it */
  uint64_t program, name, device; /* digests; 0 matches any */
  launch_range range;             /* with no dimensions, any */
  int64_t launch;                 /* for CAPTURE_ONE, from 1 */
  size_t local[3];                /* for RESIZE */
  size_t header_count;
  struct header *headers;
  _Atomic bool is_stale; /* the program was built with other headers, so nothing fits */
  _Atomic bool was_applied;
  map launches; /* counts, by the digest of a kernel's name */
} plan_rule;

bool read_plan(void);
/* Call it before each build. Marks the program's rules as stale where their headers have changed. */
void check_headers(uint64_t program);
/* The first rule that fits this launch, which is counted. */
plan_rule *match_plan(const kernel_record *kernel, const queue_record *queue, const launch_range *range);

/* arguments.c */

typedef enum { UNSET, BYTES, LOCAL, SHARED, MEMORY_OBJECT, SAMPLER } argument_kind;

typedef struct {
  argument_kind kind;
  size_t size;
  char *bytes;
} argument;

typedef struct {
  size_t count;
  bool has_shared_pointers, has_system_pointers; /* through clSetKernelExecInfo */
  argument *items;
} argument_list;

const argument_list *find_arguments(cl_kernel kernel);
/* Gives a new kernel the arguments of `from`, or none. */
void reset_arguments(cl_kernel kernel, cl_kernel from);
/* Whether its coordinates are normalized, its addressing mode and its filter mode. NULL for any other handle. */
const cl_uint *find_sampler(const void *handle);
void hook_arguments(cl_icd_dispatch *table);

/* memory.c */

/* How a memory object got its first contents. */
typedef enum { NOT_MEMORY, FROM_PROGRAM, CLEARED, UNCLEARED } memory_origin;

memory_origin origin_of(const void *handle);
/* The region that covers a whole image. */
void image_region(const cl_image_desc *shape, size_t region[3]);
void hook_memory(cl_icd_dispatch *table);

/* waiting.c */

/* The program has used native kernels, a function to free SVM, or kernels that can poll SVM for the host's writes. */
extern _Atomic bool commands_may_need_host;

/* Whether this thread is in one of the program's callbacks, where waiting could hang. */
bool is_in_callback(void);
/* Returns CL_COMPLETE or an error; or else CL_QUEUED, where the event may be waiting for the program itself. That can
   be for one of its callbacks to return, or, if `may_be_gated`, for a user event. */
cl_int await_event(cl_event event, bool may_be_gated);
void hook_callbacks(cl_icd_dispatch *table);

/* capture.c */

typedef struct capture capture;
typedef struct series series;

/* Waits for all that the launch depends on, and saves its arguments. `owner` is NULL for CAPTURE_ONE. */
capture *begin_capture(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after, series *owner);
/* Waits for the launch, saves its memory again, and frees `self`. */
void end_capture(capture *self, const command *launch, cl_int status);
void remove_capture_file(int64_t number);

/* spread.c */

bool start_spreading(void);
/* Counts a launch. Returns the series that it belongs to, if it is due to be captured. */
series *series_if_due(const kernel_record *kernel, const queue_record *queue, const launch_range *range);
/* Reserves disk for a capture, if need be by removing others. */
bool reserve_room(series *self, int64_t bytes);
/* Ends a turn that series_if_due began. `bytes` were reserved, and the program was held up for `delay` nanoseconds. */
void add_to_series(series *self, int64_t number, int64_t bytes, int64_t delay);

/* launch.c */

void hook_launches(cl_icd_dispatch *table);

#endif
