/* Turns profiling on for every queue, and hides that from a program that did not ask for it. */
#include "plan.h"

#include "../device/quirks.h"

#define MOST_PROPERTIES 64

static map queues;
static int64_t queue_count;

static void log_queue(const queue_record *queue, cl_device_id device, const lucl_quirks *quirks, const char *name,
                      const char *version) {
  cl_device_type type = 0;
  cl_platform_id platform = NULL;
  char platform_name[256] = "";
  driver.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  if (driver.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL) == CL_SUCCESS)
    driver.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
  cl_ulong local_memory = 0, allocation = 0;
  size_t group = 0, sizes[16] = {0};
  driver.clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_memory, &local_memory, NULL);
  driver.clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof allocation, &allocation, NULL);
  driver.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group, NULL);
  driver.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sizes, sizes, NULL);
  log_write(RECORD_QUEUE,
            NUMBERS(queue->id, (intptr_t)device, (int64_t)type, queue->out_of_order, quirks->compiles_at_launch,
                    quirks->hides_local_memory, quirks->hides_private_memory, local_memory, allocation, group, sizes[0],
                    sizes[1], sizes[2]),
            TEXTS(text_of(name), text_of(version), text_of(platform_name)));
}

/* Describes a queue, in the record of any released one that had its address. */
static queue_record *add_queue(cl_command_queue handle, bool is_new) {
  cl_device_id device;
  cl_command_queue_properties properties = 0;
  char name[256] = "", version[256] = "";
  if (driver.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof device, &device, NULL) != CL_SUCCESS) return NULL;
  driver.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  driver.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  driver.clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version - 1, version, NULL);
  lucl_quirks quirks;
  lucl_read_quirks(&quirks, device, driver.clGetDeviceInfo, driver.clGetPlatformInfo);

  queue_record *queue = map_record(&queues, (uintptr_t)handle, sizeof *queue);
  if (!queue) return NULL;
  pthread_mutex_lock(&state_lock);
  if (!queue->id) watch_queue(queue, quirks.spoils_exiting_thread);
  is_new = is_new || !queue->id;
  if (is_new) {
    queue->device = digest(digest(DIGEST_START, name, strlen(name)), version, strlen(version));
    queue->device_handle = device;
    queue->out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    queue->profiled = properties & CL_QUEUE_PROFILING_ENABLE;
    queue->always_tells_times = quirks.always_tells_times;
    queue->references = 1;
    queue->is_brief = false;
    queue->profiling_added = false;
    free(queue->properties);
    queue->properties = NULL;
    queue->id = ++queue_count;
  }
  pthread_mutex_unlock(&state_lock);
  if (is_new) log_queue(queue, device, &quirks, name, version);
  return queue;
}

/* An extension's function makes a queue without passing through the layer. */
queue_record *find_queue(cl_command_queue handle) {
  queue_record *queue = map_get(&queues, (uintptr_t)handle);
  return (queue && queue->id) || !handle ? queue : add_queue(handle, false);
}

static cl_command_queue note_queue(cl_command_queue handle, bool profiling_added, const cl_queue_properties *given,
                                   size_t count) {
  queue_record *queue = handle ? add_queue(handle, true) : NULL;
  if (!queue || !profiling_added) return handle;
  note_object("clCreateCommandQueue", handle);
  queue->profiling_added = true;
  queue->properties = count ? malloc(count * sizeof *given) : NULL;
  if (queue->properties) memcpy(queue->properties, given, count * sizeof *given);
  return handle;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                     cl_int *status) {
  cl_command_queue handle = NULL;
  if (settings.sample && !(properties & CL_QUEUE_PROFILING_ENABLE))
    handle = driver.clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE, status);
  if (handle) return note_queue(handle, true, NULL, 0);
  return note_queue(logged.clCreateCommandQueue(context, device, properties, status), false, NULL, 0);
}

static cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *given, cl_int *status) {
  cl_queue_properties list[MOST_PROPERTIES + 4] = {0};
  size_t count = 0;
  while (given && given[count] && count <= MOST_PROPERTIES) count += 2;
  cl_command_queue handle = NULL;
  if (settings.sample && count <= MOST_PROPERTIES) {
    if (given) memcpy(list, given, count * sizeof *given);
    size_t at = 0;
    while (list[at] && list[at] != CL_QUEUE_PROPERTIES) at += 2;
    list[at] = CL_QUEUE_PROPERTIES;
    bool lacks = !(list[at + 1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
    list[at + 1] |= CL_QUEUE_PROFILING_ENABLE;
    if (lacks) handle = driver.clCreateCommandQueueWithProperties(context, device, list, status);
  }
  if (handle) return note_queue(handle, true, given, given ? count + 1 : 0);
  return note_queue(logged.clCreateCommandQueueWithProperties(context, device, given, status), false, NULL, 0);
}

/* Drivers differ in how they report a queue's list of properties, so this asks a second queue that is made exactly as
   the program asked. */
static cl_int get_given_properties(cl_command_queue handle, const queue_record *queue, size_t room, void *value,
                                   size_t *size) {
  cl_context context = NULL;
  cl_device_id device = NULL;
  cl_int status = CL_SUCCESS;
  driver.clGetCommandQueueInfo(handle, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  driver.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  cl_command_queue twin = queue->properties
                              ? driver.clCreateCommandQueueWithProperties(context, device, queue->properties, &status)
                              : driver.clCreateCommandQueue(context, device, 0, &status);
  if (!twin) return status;
  status = logged.clGetCommandQueueInfo(twin, CL_QUEUE_PROPERTIES_ARRAY, room, value, size);
  driver.clReleaseCommandQueue(twin);
  return status;
}

static cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info name, size_t room, void *value,
                             size_t *size) {
  queue_record *queue = find_queue(handle);
  bool hides = queue && queue->profiling_added;
  if (queue && name == CL_QUEUE_REFERENCE_COUNT) collect(queue); /* an event holds its queue */
  if (hides && name == CL_QUEUE_PROPERTIES_ARRAY) return get_given_properties(handle, queue, room, value, size);
  cl_int status = logged.clGetCommandQueueInfo(handle, name, room, value, size);
  if (hides && name == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && value)
    *(cl_command_queue_properties *)value &= ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
  return status;
}

static cl_int retain_queue(cl_command_queue handle) {
  queue_record *queue = find_queue(handle);
  if (queue) queue->references++;
  return logged.clRetainCommandQueue(handle);
}

static cl_int release_queue(cl_command_queue handle) {
  queue_record *queue = find_queue(handle);
  if (queue && --queue->references <= 0) collect(queue);
  return logged.clReleaseCommandQueue(handle);
}

/* An event can outlast its queue, so the queue's handle must not be passed to the driver. */
static queue_record *queue_of(cl_event event) {
  cl_command_queue handle = NULL;
  driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL);
  return map_get(&queues, (uintptr_t)handle);
}

static cl_int get_event_profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
  queue_record *queue = queue_of(event);
  if (!queue || !queue->profiling_added || queue->always_tells_times)
    return logged.clGetEventProfilingInfo(event, name, room, value, size);
  log_failure("clGetEventProfilingInfo", CL_PROFILING_INFO_NOT_AVAILABLE);
  return CL_PROFILING_INFO_NOT_AVAILABLE;
}

static cl_int get_event_info(cl_event event, cl_event_info name, size_t room, void *value, size_t *size) {
  cl_int status = logged.clGetEventInfo(event, name, room, value, size);
  if (status != CL_SUCCESS || !value) return status;
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value <= CL_COMPLETE) note_seen(event);
  if (name != CL_EVENT_REFERENCE_COUNT) return status;
  queue_record *queue = queue_of(event);
  if (queue && holds_event(queue, event)) --*(cl_uint *)value;
  return status;
}

void hook_queues(cl_icd_dispatch *table) {
  table->clCreateCommandQueue = create_queue;
  table->clCreateCommandQueueWithProperties = create_queue_with_properties;
  if (!settings.sample) return;
  table->clGetCommandQueueInfo = get_queue_info;
  table->clRetainCommandQueue = retain_queue;
  table->clReleaseCommandQueue = release_queue;
  table->clGetEventProfilingInfo = get_event_profiling_info;
  table->clGetEventInfo = get_event_info;
}
