/* What each kernel's arguments are set to, and which handles are samplers. */
#include "plan.h"

static map argument_lists, samplers;

const argument_list *find_arguments(cl_kernel kernel) { return map_get(&argument_lists, (uintptr_t)kernel); }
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

/* OpenCL lets only one thread at a time set a kernel's arguments, so a list needs no lock. */
static void keep_argument(cl_kernel kernel, size_t index, argument_kind kind, size_t size, const void *bytes) {
  const argument_list *list = find_arguments(kernel);
  if (!list || index >= list->count) return;
  char *copy = bytes ? malloc(size) : NULL;
  if (copy) memcpy(copy, bytes, size);
  free(list->items[index].bytes);
  list->items[index] = (argument){bytes && !copy ? UNSET : kind, size, copy};
}

void reset_arguments(cl_kernel kernel, cl_kernel from) {
  argument_list *list = map_record(&argument_lists, (uintptr_t)kernel, sizeof *list);
  if (!list) return;
  for (size_t i = 0; i < list->count; i++) free(list->items[i].bytes);
  free(list->items);
  cl_uint count = 0;
  driver.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
  list->items = calloc(count, sizeof *list->items);
  list->count = list->items ? count : 0;
  const argument_list *model = find_arguments(from);
  list->has_shared_pointers = model && model->has_shared_pointers;
  list->has_system_pointers = model && model->has_system_pointers;
  for (size_t i = 0; model && i < model->count; i++)
    keep_argument(kernel, i, model->items[i].kind, model->items[i].size, model->items[i].bytes);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  cl_int status = logged.clSetKernelArg(kernel, index, size, value);
  if (status == CL_SUCCESS) keep_argument(kernel, index, value ? BYTES : LOCAL, size, value);
  return status;
}

static cl_int set_shared_argument(cl_kernel kernel, cl_uint index, const void *value) {
  cl_int status = logged.clSetKernelArgSVMPointer(kernel, index, value);
  commands_may_need_host = true;
  if (status == CL_SUCCESS) keep_argument(kernel, index, SHARED, 0, NULL);
  return status;
}

static cl_int set_execution_info(cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void *value) {
  cl_int status = logged.clSetKernelExecInfo(kernel, name, size, value);
  argument_list *list = map_get(&argument_lists, (uintptr_t)kernel);
  if (status != CL_SUCCESS || !list) return status;
  if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS) list->has_shared_pointers = size > 0;
  if (name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM) list->has_system_pointers = *(const cl_bool *)value;
  return status;
}

void hook_arguments(cl_icd_dispatch *table) {
  table->clSetKernelArg = set_argument;
  table->clSetKernelArgSVMPointer = set_shared_argument;
  table->clSetKernelExecInfo = set_execution_info;
  table->clCreateSampler = create_sampler;
  table->clCreateSamplerWithProperties = create_sampler_with_properties;
}
