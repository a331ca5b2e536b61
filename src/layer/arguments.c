/* What each kernel's arguments are set to, and which handles are memory or samplers. */
#include "plan.h"

static map argument_lists, live_memory, samplers;
static _Atomic int64_t open_user_events;

static bool set_value(map *table, const void *handle, void *value) {
  pthread_mutex_lock(&state_lock);
  void **place = map_place(table, (uintptr_t)handle);
  if (place) *place = value;
  pthread_mutex_unlock(&state_lock);
  return place;
}

static void *get_value(const map *table, const void *handle) {
  pthread_mutex_lock(&state_lock);
  void *value = map_get(table, (uintptr_t)handle);
  pthread_mutex_unlock(&state_lock);
  return value;
}

static void forget_memory(cl_mem handle, void *data) {
  (void)data;
  set_value(&live_memory, handle, NULL);
}

void note_memory(cl_mem handle) {
  if (!handle || !settings.limit) return;
  set_value(&live_memory, handle, handle);
  driver.clSetMemObjectDestructorCallback(handle, forget_memory, NULL);
}

/* Its settings are read now, since nothing tells when a sampler is gone. */
static cl_sampler note_sampler(cl_sampler handle) {
  static const cl_sampler_info names[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE,
                                          CL_SAMPLER_FILTER_MODE};
  cl_uint *values = handle ? calloc(COUNT(names), sizeof *values) : NULL;
  if (!values) return handle;
  for (size_t i = 0; i < COUNT(names); i++) driver.clGetSamplerInfo(handle, names[i], sizeof *values, &values[i], NULL);
  free(get_value(&samplers, handle));
  if (!set_value(&samplers, handle, values)) free(values);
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
  argument_list *list = get_value(&argument_lists, kernel);
  if (!list || index >= list->count) return;
  argument *kept = &list->items[index];
  free(kept->bytes);
  *kept = (argument){kind, size, bytes ? malloc(size) : NULL};
  if (kept->bytes) memcpy(kept->bytes, bytes, size);
  if (bytes && !kept->bytes) kept->kind = UNSET;
}

void reset_arguments(cl_kernel kernel, cl_kernel from) {
  argument_list *old = get_value(&argument_lists, kernel);
  for (size_t i = 0; old && i < old->count; i++) free(old->items[i].bytes);
  free(old);
  cl_uint count = 0;
  driver.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
  argument_list *list = calloc(1, sizeof *list + count * sizeof *list->items);
  if (!set_value(&argument_lists, kernel, list) || !list) {
    free(list);
    return;
  }
  list->count = count;
  const argument_list *model = get_value(&argument_lists, from);
  list->reaches_shared = model && model->reaches_shared;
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
  if (status == CL_SUCCESS) keep_argument(kernel, index, SHARED, 0, NULL);
  return status;
}

static cl_int set_execution_info(cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void *value) {
  cl_int status = logged.clSetKernelExecInfo(kernel, name, size, value);
  argument_list *list = get_value(&argument_lists, kernel);
  if (status == CL_SUCCESS && list && name == CL_KERNEL_EXEC_INFO_SVM_PTRS) list->reaches_shared = size > 0;
  return status;
}

static cl_event create_user_event(cl_context context, cl_int *status) {
  cl_event event = logged.clCreateUserEvent(context, status);
  if (event) open_user_events++;
  return event;
}

static cl_int set_user_event_status(cl_event event, cl_int value) {
  cl_int status = logged.clSetUserEventStatus(event, value);
  if (status == CL_SUCCESS) open_user_events--;
  return status;
}

const argument_list *find_arguments(cl_kernel kernel) { return get_value(&argument_lists, kernel); }
bool is_memory(const void *handle) { return get_value(&live_memory, handle); }
const cl_uint *find_sampler(const void *handle) { return get_value(&samplers, handle); }
bool has_open_user_event(void) { return open_user_events > 0; }

void hook_arguments(cl_icd_dispatch *table) {
  table->clSetKernelArg = set_argument;
  table->clSetKernelArgSVMPointer = set_shared_argument;
  table->clSetKernelExecInfo = set_execution_info;
  table->clCreateSampler = create_sampler;
  table->clCreateSamplerWithProperties = create_sampler_with_properties;
  table->clCreateUserEvent = create_user_event;
  table->clSetUserEventStatus = set_user_event_status;
}
