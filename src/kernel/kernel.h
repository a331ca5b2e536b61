/* Programs, kernels, their arguments and their launches. */
#ifndef LUCL_KERNEL_H
#define LUCL_KERNEL_H

#include "../queue/queue.h"

typedef struct {
  lucl_object object;
  cl_program handle;
  cl_context context;
  cl_device_id device; /* of the queue that built it */
  bool one_device;     /* from a binary, and so for no other device of the context */
} lucl_program;

typedef enum {
  LUCL_UNKNOWN, /* the driver gave no signature */
  LUCL_VALUE,
  LUCL_GLOBAL,
  LUCL_CONSTANT,
  LUCL_LOCAL,
  LUCL_IMAGE,
  LUCL_SAMPLER,
  LUCL_PIPE,
} lucl_parameter_kind;

typedef struct {
  lucl_parameter_kind kind;
  const char *name, *declared;    /* "y", "global real*" */
  const char *base;               /* the declared type alone: "real", "image2d_t" */
  const lucl_type *type;          /* the value's or the pointee's; NULL for void */
  const lucl_type *unsigned_type; /* also accepted: SPIR-V has no signs, so its `int` may be a `uint` */
  size_t size;                    /* of that type, even where `type` is NULL for a layout that is not known; else 0 */
  const char *why;                /* it is not known */
  const char *refusal;            /* why no argument would reach the kernel; else NULL */
  bool reads, writes;             /* what its qualifiers allow */
  struct {
    size_t size;
    uint64_t bits, releases;
  } held; /* the small value that the driver has already, if `size` is not 0 */
} lucl_parameter;

/* The type against which a value or memory of type `given` is checked. */
static inline const lucl_type *lucl_wanted_type(const lucl_parameter *parameter, const lucl_type *given) {
  const lucl_type *twin = parameter->unsigned_type;
  return twin && given && given->scalar == twin->scalar ? twin : parameter->type;
}

typedef struct {
  lucl_object object;
  cl_kernel handle;
  cl_context context;
  cl_device_id device;
  const char *name;
  bool prints; /* its source mentions printf */
  size_t required[3];
  cl_ulong own_local_memory;
  cl_uint count;
  bool one_device;
  bool is_guarded;   /* see core.guard */
  uint64_t bindings; /* counts the times that its arguments were set */
  lucl_parameter *parameters;
  lucl_object *reachable; /* the shared memory of kernel:use_svm, or NULL */
} lucl_kernel;

extern const lucl_class lucl_program_class, lucl_kernel_class;
#define LUCL_KERNEL_NAME_VALUE 2

/* ---- arguments.c ---- */

/* One argument on its way to a parameter. */
struct lucl_binding {
  lucl_stream *stream;
  lucl_kernel *kernel;
  const lucl_parameter *parameter;
  cl_uint position; /* from 0 */
  int index;        /* of the value on the stack */
  size_t scratch;   /* bytes of local memory asked for so far */
};

/* Raises an error that names the kernel, the parameter, its type and the value. `why` may be NULL. */
_Noreturn void lucl_refuse(lua_State *L, const lucl_binding *binding, const char *why);
/* The same, saying what the parameter needs. */
_Noreturn void lucl_refuse_kind(lua_State *L, const lucl_binding *binding);
bool lucl_takes_pointer(const lucl_binding *binding);
void lucl_set_argument(lua_State *L, const lucl_binding *binding, size_t size, const void *value);
/* Call before setting the argument in any other way: lucl_set_argument skips a value that the driver has already. */
static inline void lucl_forget_argument(const lucl_binding *binding) {
  binding->kernel->parameters[binding->position].held.size = 0;
}
/* Refuses unless `bytes` of memory of this type fit the parameter, which must be a global or constant pointer. */
void lucl_check_pointer(lua_State *L, const lucl_binding *binding, const lucl_type *type, size_t bytes);
/* Refuses an argument unless its parameter is of this kind, and its context the queue's. */
void lucl_check_parameter(lua_State *L, const lucl_binding *binding, lucl_parameter_kind kind, cl_context context);
/* Converts and sets `count` arguments from stack index `first`. Returns the bytes of cl.scratch among them. */
size_t lucl_bind(lua_State *L, lucl_stream *stream, lucl_kernel *kernel, int first, int count);

/* ---- launch.c, launch_errors.c ---- */

typedef struct {
  lucl_stream *stream;
  lucl_kernel *kernel;
  cl_uint dimensions;
  bool has_local, has_offset, has_after;
  size_t global[3], local[3], offset[3], scratch;
} lucl_launch;
/* PoCL counts work-groups in 32 bits. From this many on it skips some, or crashes. */
#define LUCL_POCL_GROUP_LIMIT 0x1p32
static inline size_t lucl_round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

/* Checks a launch and sets the kernel's arguments. It can then be enqueued many times, until Lua code runs, Lua
   allocates, or the same kernel is prepared again. A range's `after` is not applied. */
void lucl_prepare(lua_State *L, lucl_launch *launch, int queue, int kernel, int range, int first, int count);
/* Never raises, and is not shown to the observer. `event` may be NULL. */
cl_int lucl_enqueue(const lucl_launch *launch, cl_uint wait_count, const cl_event *wait_list, cl_event *event);
/* Raises the driver's refusal, explained with its numbers. */
_Noreturn void lucl_explain_launch(lua_State *L, const lucl_launch *launch, cl_int code);
/* Raises for what a driver would crash on, or accept and fail later. */
void lucl_check_limits(lua_State *L, const lucl_launch *launch);

/* ---- sample.c ---- */

/* Passes the whole stack to the function that core.before_launch has set, if any. */
void lucl_announce_launch(lua_State *L);

#endif
