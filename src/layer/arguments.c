/* What each kernel's arguments are set to, and which handles are samplers. */
#include "plan.h"

#define RECENT(kernel) ((uintptr_t)(kernel)*0x9e3779b97f4a7c15U >> 56)

_Atomic uint64_t memory_changes;

static map argument_lists, samplers;
static argument_list *_Atomic recent[256]; /* some lists that skip repeats, by a hash of the kernel */
static _Atomic bool has_other_setter;      /* the program has an extension's function that sets an argument unseen */

argument_list *find_arguments(cl_kernel kernel) { return map_get(&argument_lists, (uintptr_t)kernel); }
const cl_uint *find_sampler(const void *handle) { return map_get(&samplers, (uintptr_t)handle); }

/* Its settings are read now, since nothing tells when a sampler is gone. */
static cl_sampler note_sampler(cl_sampler handle) {
  static const cl_sampler_info names[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE,
                                          CL_SAMPLER_FILTER_MODE};
  cl_uint *values = map_record(&samplers, (uintptr_t)handle, COUNT(names) * sizeof *values);
  for (size_t i = 0; values && i < COUNT(names); i++)
    driver.clGetSamplerInfo(handle, names[i], sizeof *values, &values[i], NULL);
  return handle;
}

static cl_sampler create_sampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                                 cl_filter_mode filter, cl_int *status) {
  return note_sampler(logged.clCreateSampler(context, normalized, addressing, filter, status));
}

static cl_sampler create_sampler_with_properties(cl_context context, const cl_sampler_properties *properties,
                                                 cl_int *status) {
  return note_sampler(logged.clCreateSamplerWithProperties(context, properties, status));
}

/* OpenCL lets only one thread at a time set a kernel's arguments, so a list needs no lock. Without memory, the argument
   counts as unset. */
static inline void keep_argument(argument_list *list, size_t index, argument given) {
  if (!list || index >= list->count) return;
  argument *kept = &list->items[index];
  if (kept->size != given.size || !kept->bytes || !given.bytes) {
    free(kept->bytes);
    kept->bytes = given.bytes ? malloc(given.size) : NULL;
  }
  if (kept->bytes) memcpy(kept->bytes, given.bytes, given.size);
  if (given.bytes && !kept->bytes) given.kind = UNSET, memory_changes++;
  *kept = (argument){given.kind, given.size, kept->bytes, memory_changes};
  list->changed |= BIT(index);
}

bool are_arguments_known(const argument_list *list) {
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i].kind == UNSET) return false;
  return !list->has_execution_info && !has_other_setter;
}

void reset_arguments(cl_kernel kernel, cl_kernel from) {
  argument_list *list = map_record(&argument_lists, (uintptr_t)kernel, sizeof *list);
  if (!list) return;
  for (size_t i = 0; i < list->count; i++) free(list->items[i].bytes);
  free(list->items);
  cl_uint count = 0;
  driver.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
  *list = (argument_list){.kernel = kernel, .items = count ? calloc(count, sizeof *list->items) : NULL};
  list->count = list->items ? count : 0;
  recent[RECENT(kernel)] = NULL;
  const argument_list *model = find_arguments(from);
  list->has_execution_info = model && model->has_execution_info;
  list->has_shared_pointers = model && model->has_shared_pointers;
  list->has_system_pointers = model && model->has_system_pointers;
  for (size_t i = 0; model && i < model->count; i++) keep_argument(list, i, model->items[i]);
}

__attribute__((noinline)) static cl_int set_any(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  cl_int status = (settings.sample ? logged : driver).clSetKernelArg(kernel, index, size, value);
  argument_list *list = status == CL_SUCCESS ? find_arguments(kernel) : NULL;
  keep_argument(list, index, make_argument(value ? BYTES : LOCAL, size, value));
  if (list && list->skips_repeats) recent[RECENT(kernel)] = has_other_setter ? NULL : list;
  return status;
}

__attribute__((noinline)) static cl_int change_word(cl_kernel kernel, cl_uint index, size_t size, const void *value,
                                                    argument_list *list) {
  cl_int status = driver.clSetKernelArg(kernel, index, size, value);
  if (status != CL_SUCCESS) return status;
  WITH_SIZE(memcpy, list->items[index].bytes, value, size);
  list->changed |= BIT(index);
  return CL_SUCCESS;
}

/* Programs set most arguments to what they were. Leaving the driver out then pays for setting a stand-in's too. The
   slower ways are functions of their own, so that this one saves no registers.
   `value` is read only once the driver has accepted a value of its size. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  argument_list *list = recent[RECENT(kernel)];
  const argument *last = list && list->kernel == kernel && index < list->count && value ? &list->items[index] : NULL;
  if (!last || last->kind != BYTES || last->size != size || last->age != memory_changes || (size != 4 && size != 8))
    return set_any(kernel, index, size, value);
  return WITH_SIZE(!memcmp, last->bytes, value, size) ? CL_SUCCESS : change_word(kernel, index, size, value, list);
}

static cl_int set_shared_argument(cl_kernel kernel, cl_uint index, const void *value) {
  cl_int status = logged.clSetKernelArgSVMPointer(kernel, index, value);
  commands_may_need_host = true;
  if (status == CL_SUCCESS) keep_argument(find_arguments(kernel), index, make_argument(SHARED, sizeof value, &value));
  return status;
}

static cl_int set_execution_info(cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void *value) {
  cl_int status = logged.clSetKernelExecInfo(kernel, name, size, value);
  argument_list *list = find_arguments(kernel);
  if (status != CL_SUCCESS || !list) return status;
  list->has_execution_info = true;
  memory_changes++;
  if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS) list->has_shared_pointers = size > 0;
  if (name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM) list->has_system_pointers = *(const cl_bool *)value;
  return status;
}

static void *note_setter(const char *name, void *function) {
  if (function && strncmp(name, "clSetKernelArg", strlen("clSetKernelArg")) == 0) {
    has_other_setter = true;
    memory_changes++;
  }
  return function;
}

static void *find_extension(const char *name) { return note_setter(name, logged.clGetExtensionFunctionAddress(name)); }

static void *find_platform_extension(cl_platform_id platform, const char *name) {
  return note_setter(name, logged.clGetExtensionFunctionAddressForPlatform(platform, name));
}

void hook_arguments(cl_icd_dispatch *table) {
  table->clGetExtensionFunctionAddress = find_extension;
  table->clGetExtensionFunctionAddressForPlatform = find_platform_extension;
  table->clSetKernelArg = set_argument;
  table->clSetKernelArgSVMPointer = set_shared_argument;
  table->clSetKernelExecInfo = set_execution_info;
  table->clCreateSampler = create_sampler;
  table->clCreateSamplerWithProperties = create_sampler_with_properties;
}
