/* The plain C side of bench/core/run.lua: plain DEVICE_NAME. Prints a line `name seconds` for each measure. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LAUNCHES = 2000, REPEATS = 9, ITEMS = 256 };
static const size_t transfer_bytes = (size_t)256 << 20;
static const char *source = "kernel void scale(global float *y, global const float *x, float a, int n) {"
                            "  int i = get_global_id(0); if (i < n) y[i] = a * x[i]; }";

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem small[2], large;
static cl_int code;

static void check(cl_int result) {
  if (result != CL_SUCCESS) {
    fprintf(stderr, "OpenCL error %d\n", result);
    exit(1);
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void launch(void *with_event) {
  for (int i = 1; i <= LAUNCHES; i++) {
    float a = (float)i;
    size_t items = ITEMS;
    cl_event event = NULL;
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &small[i % 2]));
    check(clSetKernelArg(kernel, 1, sizeof(cl_mem), &small[1 - i % 2]));
    check(clSetKernelArg(kernel, 2, sizeof a, &a));
    check(clSetKernelArg(kernel, 3, sizeof i, &i));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, with_event ? &event : NULL));
    if (event) check(clReleaseEvent(event));
  }
  check(clFinish(queue));
}

static void round_trip(void *unused) {
  (void)unused;
  for (int i = 1; i <= LAUNCHES / 4; i++) {
    size_t items = ITEMS;
    cl_event event = NULL;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    check(clWaitForEvents(1, &event));
    check(clReleaseEvent(event));
  }
}

static void upload(void *host) {
  check(clEnqueueWriteBuffer(queue, large, CL_TRUE, 0, transfer_bytes, host, 0, NULL, NULL));
}
static void download(void *host) {
  check(clEnqueueReadBuffer(queue, large, CL_TRUE, 0, transfer_bytes, host, 0, NULL, NULL));
}
static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, void (*action)(void *), void *argument, int count) {
  double times[REPEATS];
  action(argument);
  for (int i = 0; i < REPEATS; i++) {
    double start = now();
    action(argument);
    times[i] = now() - start;
  }
  qsort(times, REPEATS, sizeof times[0], ascending);
  printf("%s %.9g\n", name, times[REPEATS / 2] / count);
}

static cl_device_id find_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_device_id devices[64];
  cl_uint platform_count = 0, count = 0;
  check(clGetPlatformIDs(16, platforms, &platform_count));
  for (cl_uint p = 0; p < platform_count && p < 16; p++) {
    if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 64, devices, &count) != CL_SUCCESS) continue;
    for (cl_uint d = 0; d < count && d < 64; d++) {
      char name[256];
      check(clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL));
      if (strstr(name, wanted)) return devices[d];
    }
  }
  fprintf(stderr, "no device is called %s\n", wanted);
  exit(1);
}

int main(int count, char **words) {
  cl_device_id device = find_device(count > 1 ? words[1] : "");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
  check(code);
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &code);
  check(code);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
  check(code);
  check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  kernel = clCreateKernel(program, "scale", &code);
  check(code);
  static float zeros[ITEMS];
  for (int i = 0; i < 2; i++) {
    small[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &code);
    check(code);
  }
  measure("run", launch, &queue, LAUNCHES);
  measure("submit", launch, NULL, LAUNCHES);
  measure("wait", round_trip, NULL, LAUNCHES / 4);

  large = clCreateBuffer(context, CL_MEM_READ_WRITE, transfer_bytes, NULL, &code);
  check(code);
  void *ordinary = malloc(transfer_bytes);
  if (!ordinary) return 1;
  measure("upload", upload, memset(ordinary, 1, transfer_bytes), 1);
  measure("download", download, ordinary, 1);
  free(ordinary);
  cl_mem locked = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, transfer_bytes, NULL, &code);
  check(code);
  void *pinned =
      clEnqueueMapBuffer(queue, locked, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, transfer_bytes, 0, NULL, NULL, &code);
  check(code);
  measure("pinned_upload", upload, memset(pinned, 1, transfer_bytes), 1);
  measure("pinned_download", download, pinned, 1);
  return 0;
}
