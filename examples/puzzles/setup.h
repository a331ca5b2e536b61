/* The first device, a queue on it, and a kernel from a source. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static cl_context context;
static cl_command_queue queue;

static cl_kernel set_up(const char *source, const char *name) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) exit(1);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, NULL, NULL, NULL);
  return clCreateKernel(program, name, NULL);
}

/* Makes a buffer of ones, and sets it as an argument. */
static cl_mem give_ones(cl_kernel kernel, cl_uint index, size_t count) {
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, count * sizeof(float), NULL, NULL);
  clEnqueueFillBuffer(queue, buffer, &(float){1}, sizeof(float), 0, count * sizeof(float), 0, NULL, NULL);
  clSetKernelArg(kernel, index, sizeof buffer, &buffer);
  return buffer;
}

static inline double event_ms(cl_event event) {
  cl_ulong started = 0, ended = 0;
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof started, &started, NULL);
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL);
  return (double)(ended - started) / 1e6;
}

static inline double wall_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}
