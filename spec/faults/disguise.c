/* Makes the real driver answer as those do that CI lacks. spec/faults/driver.lua lists the settings. */
#include "faulty.h"

enum { MAX_WORK_GROUP_SIZE_AMD = 0x4031, BOARD_NAME_AMD = 0x4038 };
static const size_t preferred_group = 256;
static const size_t largest_group = 1024;

static cl_icd_dispatch real;

static cl_int answer(const void *data, size_t length, size_t size, void *value, size_t *needed) {
  if (value && size < length) return CL_INVALID_VALUE;
  if (value) memcpy(value, data, length);
  if (needed) *needed = length;
  return CL_SUCCESS;
}
#define TEXT(text) answer(text, strlen(text) + 1, size, value, needed)
#define VALUE(data) answer(&(data), sizeof(data), size, value, needed)

static bool is_first(cl_device_id device) {
  cl_platform_id platform = NULL;
  cl_device_id first = NULL;
  real.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &first, NULL);
  return device == first;
}

static cl_int amd_device(cl_device_id device, cl_device_info id, size_t size, void *value, size_t *needed) {
  const char *board = is_first(device) ? "Radeon RX 7900 XTX" : "Radeon PRO W7800";
  if (id == CL_DEVICE_NAME) return TEXT("gfx1100");
  if (id == BOARD_NAME_AMD) return TEXT(board);
  if (id == CL_DEVICE_EXTENSIONS) return TEXT("cl_amd_device_attribute_query");
  if (id == CL_DEVICE_MAX_WORK_GROUP_SIZE) return VALUE(preferred_group);
  if (id == MAX_WORK_GROUP_SIZE_AMD) return VALUE(largest_group);
  return real.clGetDeviceInfo(device, id, size, value, needed);
}

/* AMD compiles a kernel for the size that it requires, or else for the preferred one. */
static size_t group_limit(cl_kernel kernel, cl_device_id device) {
  size_t required[3] = {0};
  real.clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL);
  size_t limit = required[0] ? required[0] * required[1] * required[2] : preferred_group;
  return limit < largest_group ? limit : largest_group;
}

static cl_int amd_kernel(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info id, size_t size, void *value,
                         size_t *needed) {
  size_t limit = group_limit(kernel, device);
  if (id == CL_KERNEL_WORK_GROUP_SIZE) return VALUE(limit);
  return real.clGetKernelWorkGroupInfo(kernel, device, id, size, value, needed);
}

static cl_int amd_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                         const size_t *global, const size_t *local, cl_uint count, const cl_event *after,
                         cl_event *event) {
  cl_device_id device = NULL;
  real.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  size_t items = 1;
  for (cl_uint i = 0; local && i < dimensions; i++) items *= local[i];
  if (items > group_limit(kernel, device)) return CL_INVALID_WORK_GROUP_SIZE;
  return real.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, after, event);
}

static cl_int clover_device(cl_device_id device, cl_device_info id, size_t size, void *value, size_t *needed) {
  const cl_device_type gpu = CL_DEVICE_TYPE_GPU;
  if (is_first(device) && id == CL_DEVICE_TYPE) return VALUE(gpu);
  if (is_first(device) && id == CL_DEVICE_VERSION) return TEXT("OpenCL 1.1 Mesa 22.3.6");
  return real.clGetDeviceInfo(device, id, size, value, needed);
}

static cl_int named_platform(cl_platform_id platform, cl_platform_info id, size_t size, void *value, size_t *needed) {
  const char *name = getenv("FAULTY_DISGUISE");
  if (name && id == CL_PLATFORM_NAME) return TEXT(name);
  return real.clGetPlatformInfo(platform, id, size, value, needed);
}

static cl_int blocking_query(cl_event event, cl_event_info id, size_t size, void *value, size_t *needed) {
  real.clWaitForEvents(1, &event);
  return real.clGetEventInfo(event, id, size, value, needed);
}

void disguise(cl_icd_dispatch *driver) {
  const char *name = getenv("FAULTY_DISGUISE");
  if (!name) return;
  real = *driver;
  driver->clGetPlatformInfo = named_platform;
  if (strcmp(name, "AMD") == 0) {
    driver->clGetDeviceInfo = amd_device;
    driver->clGetKernelWorkGroupInfo = amd_kernel;
    driver->clEnqueueNDRangeKernel = amd_launch;
  }
  if (strcmp(name, "Clover") == 0) driver->clGetDeviceInfo = clover_device;
  if (strcmp(name, "rusticl") == 0) driver->clGetEventInfo = blocking_query;
}
