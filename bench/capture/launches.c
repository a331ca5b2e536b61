/* Usage: launches COUNT STEPS none|event|timed [unfinished|rebinding]
   Prints the microseconds that a launch takes in a loop which finishes every 1,000, on the first GPU or else the first
   device. With `event` it asks for an event and releases it; with `timed` it also reads its times after the finish.
   With `unfinished`, the loop finishes only at its end. With `rebinding`, it sets both arguments for each launch. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCH 1000

static void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static cl_device_id find_device(void) {
  cl_platform_id platforms[16];
  cl_uint count;
  cl_device_id device;
  check(clGetPlatformIDs(16, platforms, &count));
  for (cl_uint i = 0; i < count && i < 16; i++)
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL) == CL_SUCCESS) return device;
  check(clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  return device;
}

static cl_mem x;
static cl_int steps;
static int rebinds;

static void set_arguments(cl_kernel kernel) {
  check(clSetKernelArg(kernel, 0, sizeof x, &x));
  check(clSetKernelArg(kernel, 1, sizeof steps, &steps));
}

static void run_batch(cl_command_queue queue, cl_kernel kernel, int with_event, int timed, int finishes) {
  static cl_event events[BATCH];
  for (int i = 0; i < BATCH; i++) {
    if (rebinds) set_arguments(kernel);
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, NULL, 0, NULL, with_event ? &events[i] : NULL));
    if (with_event && !timed) clReleaseEvent(events[i]);
  }
  if (finishes) check(clFinish(queue));
  for (int i = 0; timed && i < BATCH; i++) {
    cl_ulong stamp;
    check(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, sizeof stamp, &stamp, NULL));
    check(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL));
    clReleaseEvent(events[i]);
  }
}

int main(int count, char **words) {
  if (count < 4) return 2;
  long batches = atol(words[1]) / BATCH;
  cl_int status;
  steps = atoi(words[2]);
  rebinds = count > 4 && strcmp(words[4], "rebinding") == 0;
  int with_event = strcmp(words[3], "none") != 0, timed = strcmp(words[3], "timed") == 0;
  const char *source = "kernel void churn(global float *x, int steps) {\n"
                       "  float value = x[get_global_id(0)];\n"
                       "  for (int i = 0; i < steps; i++) value = 3.7f * value * (1 - value);\n"
                       "  x[get_global_id(0)] = value;\n"
                       "}\n";
  cl_device_id device = find_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status);
  cl_command_queue queue = clCreateCommandQueue(context, device, with_event ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "churn", NULL);
  x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 64 * sizeof(float), (float[64]){0}, NULL);
  set_arguments(kernel);

  run_batch(queue, kernel, with_event, timed, 1);
  double began = now();
  for (long i = 0; i < batches; i++)
    run_batch(queue, kernel, with_event, timed, count == 4 || rebinds || i == batches - 1);
  printf("%.4f\n", (now() - began) * 1e6 / (double)(batches * BATCH));
  return 0;
}
