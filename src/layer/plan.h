/* What the plan asks of the layer: following programs and arguments, and capturing launches. */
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
  RECORD_VARIED,
};

/* programs.c */

struct kernel_record {
  _Atomic int64_t id;     /* set last, when the digests are known */
  uint64_t program, name; /* digests */
  launch_range range;     /* the last one logged */
  uint64_t launched_with; /* a digest of the arguments of its last launch with that range, or 0 */
  int64_t launches, next_timed;
  cl_program owner;
  struct argument_list *arguments;
  struct routes *routes; /* to its variants, if it has any (variants.c) */
};

#define MOST_DEVICES 64 /* of one program */

/* Adds the options that drivers take from the environment. */
uint64_t digest_option_variables(uint64_t so_far);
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
enum { CAPTURE_ONE, CAPTURE_SPREAD };

/* What to do with the launches that fit. */
typedef struct {
  int64_t action;
  uint64_t name;  /* a digest; 0 matches any */
  int64_t launch; /* for CAPTURE_ONE, from 1 */
  map launches;   /* counts, by a digest of a kernel's name and program */
} plan_rule;

bool read_plan(void);
/* 0 where there is no file. */
uint64_t digest_file(const char *path);
/* The first rule that fits this launch, which is counted. */
plan_rule *match_plan(const kernel_record *kernel);

/* arguments.c */

#define BIT(position) ((uint64_t)1 << (position) % 64) /* arguments that share a bit only cost more work */

typedef enum { UNSET, BYTES, LOCAL, SHARED, MEMORY_OBJECT, SAMPLER } argument_kind;

typedef struct {
  argument_kind kind;
  size_t size;
  char *bytes;
  uint64_t age; /* `memory_changes` when it was set */
} argument;

typedef struct argument_list {
  cl_kernel kernel;
  size_t count;
  bool has_shared_pointers, has_system_pointers; /* through clSetKernelExecInfo */
  bool has_execution_info;                       /* of any kind */
  bool skips_repeats;                            /* the driver is not told of an argument that is set to what it was */
  argument *items;
  uint64_t changed; /* BIT of each that was set since the last launch that had variants */
} argument_list;

/* Grows whenever a launch with the same arguments may need other checks: when a handle is released, and so may come to
   name another object, and when the program gains a way to give arguments unseen. */
extern _Atomic uint64_t memory_changes;

static inline argument make_argument(argument_kind kind, size_t size, const void *bytes) {
  return (argument){.kind = kind, .size = size, .bytes = (char *)bytes};
}

/* The handle, or the pointer into shared virtual memory, that an argument holds. NULL where it cannot hold one. */
static inline void *pointer_in(const argument *given) {
  void *pointer = NULL;
  if (given->bytes && given->size == sizeof pointer) memcpy(&pointer, given->bytes, sizeof pointer);
  return pointer;
}

/* The compiler needs no call for a size that it knows. */
#define WITH_SIZE(function, a, b, size)                                                                                \
  ((size) == 4 ? function(a, b, 4) : (size) == 8 ? function(a, b, 8) : function(a, b, size))

static inline bool has_bytes(const argument *given, size_t size, const void *bytes) {
  return given->kind == BYTES && given->size == size && WITH_SIZE(!memcmp, given->bytes, bytes, size);
}

/* Whether every argument is set, and the list is all that the kernel was given. */
bool are_arguments_known(const argument_list *list);
argument_list *find_arguments(cl_kernel kernel);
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
/* Logs the BIT of each argument that has had another value than at the kernel's first launch, whenever they grow. */
void note_varied(const command *launch);
/* Reserves disk for a capture, if need be by removing others. */
bool reserve_room(series *self, int64_t bytes);
/* Ends a turn that series_if_due began. `bytes` were reserved, and the program was held up for `delay` nanoseconds.
   `ended` is the launch's event, or NULL where the capture failed. */
void add_to_series(series *self, int64_t number, int64_t bytes, int64_t delay, cl_event ended);

/* launch.c */

/* A call of clEnqueueNDRangeKernel or clEnqueueTask. */
typedef struct {
  bool is_task;
  cl_command_queue queue;
  cl_kernel kernel;
  cl_uint dimensions;
  const size_t *offset, *global, *local;
  cl_uint count;
  const cl_event *after;
  cl_event *event;
} launch_call;

launch_range range_of(const launch_call *call);
/* Passes the call to the driver. */
cl_int submit_launch(const launch_call *call);
void hook_launches(cl_icd_dispatch *table);

#endif
