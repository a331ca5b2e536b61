/* Usage: launches SOURCE PAIRS once|scalar|every
   Prints the microseconds that a tiny launch takes in pairs of batches, on the first GPU or else the first device. One
   batch of a pair calls the driver itself, and the other goes through the loader and its layers.
   Without `once`, the five arguments are set before each launch, and a scalar counts. With `every`, two buffers also
   change places. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCH 500
#define SET(index, value) calls->clSetKernelArg(kernel, index, sizeof(value), &(value))

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double time_batch(const cl_icd_dispatch *calls, cl_command_queue queue, cl_kernel kernel, const cl_mem *buffers,
                         char mode) {
  double began = now();
  cl_int status = CL_SUCCESS, n = 64;
  for (int i = 0; i < BATCH; i++) {
    int turn = mode == 'e' ? i % 2 : 0;
    if (i == 0 || mode != 'o')
      status |= SET(0, buffers[turn]) | SET(1, buffers[1 - turn]) | SET(2, buffers[2]) | SET(3, n) | SET(4, i);
    status |= calls->clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, &(size_t){64}, 0, NULL, NULL);
  }
  if (status | clFinish(queue)) exit(1);
  return (now() - began) * 1e6 / BATCH;
}

int main(int count, char **words) {
  cl_platform_id platforms[16];
  cl_uint found = 0;
  cl_device_id device = NULL;
  if (count < 4 || clGetPlatformIDs(16, platforms, &found)) return 2;
  for (cl_uint i = 0; i < found && i < 16 && !device; i++)
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
  if (!device) clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, (const char **)words + 1, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  cl_kernel kernels[] = {clCreateKernel(program, "relax", NULL), clCreateKernel(program, "relax", NULL)};
  cl_mem buffers[3];
  for (int i = 0; i < 3; i++) buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 256, (char[256]){0}, NULL);
  /* Every object begins with its driver's own table. */
  const cl_icd_dispatch loader = {.clSetKernelArg = clSetKernelArg, .clEnqueueNDRangeKernel = clEnqueueNDRangeKernel};
  const cl_icd_dispatch *ways[] = {*(const cl_icd_dispatch **)queue, &loader};
  for (int pair = 0; pair < atoi(words[2]); pair++) {
    double times[2];
    for (int turn = pair; turn < pair + 2; turn++)
      times[turn % 2] = time_batch(ways[turn % 2], queue, kernels[turn % 2], buffers, words[3][0]);
    printf("%.4f %.4f\n", times[0], times[1]);
  }
}
