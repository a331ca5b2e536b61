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

static struct part {
  cl_mem handle, whole;
  cl_buffer_region region;
  int references;
} parts[4096];
static size_t part_count;

static cl_mem nvidia_sub_buffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                                cl_int *code) {
  cl_mem handle = real.clCreateSubBuffer(whole, flags, type, region, code);
  if (part_count == sizeof parts / sizeof *parts) abort();
  if (handle) parts[part_count++] = (struct part){handle, whole, *(const cl_buffer_region *)region, 1};
  return handle;
}

static struct part *find_part(cl_mem handle) {
  for (struct part *part = parts; part < parts + part_count; part++)
    if (part->references && part->handle == handle) return part;
  return NULL;
}

static cl_int nvidia_retain(cl_mem handle) {
  if (find_part(handle)) find_part(handle)->references++;
  return real.clRetainMemObject(handle);
}

static cl_int nvidia_release(cl_mem handle) {
  struct part *part = find_part(handle);
  if (part && --part->references == 0)
    for (const struct part *newer = part + 1; newer < parts + part_count; newer++)
      if (newer->references && newer->whole == part->whole &&
          newer->region.origin < part->region.origin + part->region.size &&
          part->region.origin < newer->region.origin + newer->region.size)
        abort();
  return real.clReleaseMemObject(handle);
}

static cl_int nvidia_program(cl_program program, cl_program_info id, size_t size, void *value, size_t *needed) {
  size_t kernels = 1;
  if (id == CL_PROGRAM_KERNEL_NAMES)
    real.clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS, sizeof kernels, &kernels, NULL);
  if (kernels == 0) abort();
  return real.clGetProgramInfo(program, id, size, value, needed);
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
  if (strcmp(name, "NVIDIA CUDA") == 0) {
    driver->clCreateSubBuffer = nvidia_sub_buffer;
    driver->clRetainMemObject = nvidia_retain;
    driver->clReleaseMemObject = nvidia_release;
    driver->clGetProgramInfo = nvidia_program;
  }
  if (strcmp(name, "Clover") == 0) driver->clGetDeviceInfo = clover_device;
  if (strcmp(name, "rusticl") == 0) driver->clGetEventInfo = blocking_query;
}
