/* What the test programs share: the first device, and short ways to build and launch. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check(call, __LINE__)
#define SET(kernel, index, value) CHECK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

#define CHURN                                                                                                          \
  "kernel void churn(global float *x, int steps) {\n"                                                                  \
  "  float value = 0.1f + x[get_global_id(0)] / 2;\n"                                                                  \
  "  for (int i = 0; i < steps; i++) value = 3.7f * value * (1 - value);\n"                                            \
  "  x[get_global_id(0)] = value;\n"                                                                                   \
  "}\n"

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static inline void check(cl_int status, int line) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "line %d: OpenCL error %d\n", line, status);
  exit(99);
}

static inline void start(void) {
  cl_platform_id platform;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
}

static inline cl_program build(const char *source, const char *options) {
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
  return program;
}

static inline cl_kernel kernel_of(cl_program program, const char *name) {
  cl_int status;
  cl_kernel kernel = clCreateKernel(program, name, &status);
  CHECK(status);
  return kernel;
}

/* A buffer of floats from 0 to 1. */
static inline cl_mem ramp(cl_mem_flags flags, size_t count) {
  float *values = malloc(count * sizeof *values);
  if (!values) abort();
  for (size_t i = 0; i < count; i++) values[i] = (float)i / (float)count;
  cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
  free(values);
  return buffer;
}

static inline cl_kernel churn(cl_mem x, cl_int steps) {
  cl_kernel kernel = kernel_of(build(CHURN, NULL), "churn");
  SET(kernel, 0, x);
  SET(kernel, 1, steps);
  return kernel;
}

static inline cl_int launch(cl_kernel kernel, size_t items, size_t group) {
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, group ? &group : NULL, 0, NULL, NULL);
}

static inline float first_of(cl_mem buffer) {
  float value;
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
  return value;
}
