/* Stand-ins: making them, giving them arguments, and releasing them with the cl_program that they stand in for.
   A stand-in has one borrower at a time, who sets its arguments. Another borrower gets another kernel of the same
   build. */
#include "checking.h"

struct stand_in {
  const recipe *from;
  const char *name;
  cl_device_id device;
  cl_program program;
  cl_kernel kernel; /* NULL after a failure, which `status` names */
  cl_int status;
  _Atomic bool is_lent;
  cl_uint argument_count;
  _Atomic cl_uint *in_count; /* of the context's references that are ours, if `program` is one */
  stand_in *next;
};

/* What the layer keeps for one cl_program of the program's. */
typedef struct {
  int64_t references;     /* needs `state_lock` */
  pthread_mutex_t adding; /* so that threads do not all make the same build */
  stand_in *_Atomic first;
} holder;

static cl_icd_dispatch earlier;
static map holders, hidden_references;

static cl_uint count_references(cl_context context) {
  cl_uint count = 0;
  driver.clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL);
  return count;
}

/* Some drivers count a program among its context's references, and the program must not see that. */
static void hide_reference(stand_in *self, cl_context context) {
  cl_uint before = count_references(context);
  cl_program probe = driver.clCreateProgramWithSource(context, 1, (const char *[]){" "}, NULL, NULL);
  if (count_references(context) > before)
    self->in_count = map_record(&hidden_references, (uintptr_t)context, sizeof *self->in_count);
  if (self->in_count) ++*self->in_count;
  if (probe) driver.clReleaseProgram(probe);
}

/* A launch of a program that is not built for the device must fail as it would alone. A program's global variables
   keep their values between launches, and a stand-in would have a copy of its own. */
static cl_int check_own(cl_program own, cl_device_id device) {
  cl_build_status built = CL_BUILD_NONE;
  size_t bytes = 0;
  driver.clGetProgramBuildInfo(own, device, CL_PROGRAM_BUILD_STATUS, sizeof built, &built, NULL);
  if (built != CL_BUILD_SUCCESS) return CL_INVALID_PROGRAM_EXECUTABLE;
  driver.clGetProgramBuildInfo(own, device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof bytes, &bytes, NULL);
  return bytes ? HAS_GLOBAL_VARIABLES : CL_SUCCESS;
}

/* Takes the build of an earlier stand-in, or that build's failure, or else builds. */
static void find_program(stand_in *self, cl_program own) {
  for (const stand_in *other = self->next; other; other = other->next) {
    if (other->from != self->from || other->device != self->device) continue;
    self->program = other->program;
    self->status = other->program ? driver.clRetainProgram(other->program) : other->status;
    return;
  }
  cl_context context = NULL;
  driver.clGetProgramInfo(own, CL_PROGRAM_CONTEXT, sizeof context, &context, NULL);
  self->status = is_in_callback() ? WAS_IN_CALLBACK : check_own(own, self->device);
  if (self->status == CL_SUCCESS) self->program = build_recipe(self->from, context, self->device, &self->status);
  if (self->program) hide_reference(self, context);
}

static stand_in *add_stand_in(holder *owner, cl_program own, stand_in wanted, cl_int *status) {
  stand_in *self = malloc(sizeof *self);
  *status = CL_OUT_OF_HOST_MEMORY;
  if (!self) return NULL;
  pthread_mutex_lock(&owner->adding);
  *self = wanted;
  self->next = owner->first;
  find_program(self, own);
  if (self->program) self->kernel = driver.clCreateKernel(self->program, self->name, &self->status);
  if (self->kernel)
    driver.clGetKernelInfo(self->kernel, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &self->argument_count, NULL);
  *status = self->status;
  if (*status != WAS_IN_CALLBACK) owner->first = self;
  pthread_mutex_unlock(&owner->adding);
  if (*status == WAS_IN_CALLBACK) free(self);
  return *status == CL_SUCCESS ? self : NULL;
}

stand_in *borrow_stand_in(cl_program own, cl_device_id device, const recipe *from, const char *name, cl_int *status) {
  holder *owner = map_get(&holders, (uintptr_t)own);
  *status = CL_INVALID_PROGRAM;
  if (!owner) return NULL;
  for (stand_in *at = owner->first; at; at = at->next) {
    if (at->from != from || at->name != name || at->device != device) continue;
    *status = at->status;
    if (!at->kernel) return NULL;
    if (!atomic_exchange(&at->is_lent, true)) return at;
  }
  return add_stand_in(owner, own, (stand_in){from, name, device, .is_lent = true}, status);
}

void return_stand_in(stand_in *self) {
  if (self) self->is_lent = false;
}

cl_kernel update_stand_in(stand_in *self, const argument_list *list, uint64_t wanted, cl_int *status) {
  const cl_icd_dispatch *calls = &driver;
  cl_int code = list->count == self->argument_count ? CL_SUCCESS : CL_INVALID_KERNEL_ARGS;
  for (uint64_t left = wanted; left && code == CL_SUCCESS; left &= left - 1) {
    for (cl_uint i = (cl_uint)__builtin_ctzll(left); i < list->count && code == CL_SUCCESS; i += 64) {
      const argument *given = &list->items[i];
      code = given->kind == SHARED ? calls->clSetKernelArgSVMPointer(self->kernel, i, pointer_in(given))
                                   : calls->clSetKernelArg(self->kernel, i, given->size, given->bytes);
    }
  }
  *status = code;
  return code == CL_SUCCESS ? self->kernel : NULL;
}

void hold_program(cl_program own, int change) {
  holder *owner = has_variants || check_folder ? map_record(&holders, (uintptr_t)own, sizeof *owner) : NULL;
  if (!owner) return;
  pthread_mutex_lock(&state_lock);
  /* The layer does not see an extension create a program. */
  if (owner->references + change >= 0) owner->references += change;
  stand_in *unused = owner->references ? NULL : atomic_exchange(&owner->first, NULL);
  pthread_mutex_unlock(&state_lock);
  for (stand_in *next; unused; unused = next) {
    next = unused->next;
    if (unused->in_count) --*unused->in_count;
    if (unused->kernel) driver.clReleaseKernel(unused->kernel);
    if (unused->program) driver.clReleaseProgram(unused->program);
    free(unused);
  }
}

cl_program program_of(cl_kernel kernel) {
  cl_program program = NULL;
  driver.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  return program;
}

void hold_kernel(cl_kernel own, int change) {
  if (has_variants) hold_routes(find_kernel(own), change);
  hold_program(program_of(own), change);
}

#define COUNTED_CALLS(X)                                                                                               \
  X(clRetainProgram, cl_program, hold_program(handle, 1))                                                              \
  X(clReleaseProgram, cl_program, hold_program(handle, -1))                                                            \
  X(clRetainKernel, cl_kernel, hold_kernel(handle, 1))                                                                 \
  X(clReleaseKernel, cl_kernel, hold_kernel(handle, -1))                                                               \
  X(clReleaseMemObject, cl_mem, memory_changes++)                                                                      \
  X(clReleaseSampler, cl_sampler, memory_changes++)
#define DEFINE(call, type, counting)                                                                                   \
  static cl_int count_##call(type handle) {                                                                            \
    (void)(counting);                                                                                                  \
    return PASS_ON(earlier, call)(handle);                                                                             \
  }
COUNTED_CALLS(DEFINE)

static cl_int get_context_info(cl_context context, cl_context_info name, size_t room, void *value, size_t *size) {
  cl_int status = PASS_ON(earlier, clGetContextInfo)(context, name, room, value, size);
  const _Atomic cl_uint *hidden = map_get(&hidden_references, (uintptr_t)context);
  if (status == CL_SUCCESS && name == CL_CONTEXT_REFERENCE_COUNT && value && hidden) *(cl_uint *)value -= *hidden;
  return status;
}

void hook_stand_ins(cl_icd_dispatch *table) {
  earlier = *table;
#define HOOK(call, ...) table->call = count_##call;
  COUNTED_CALLS(HOOK)
  table->clGetContextInfo = get_context_info;
}
