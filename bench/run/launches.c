/* Usage: launches SOURCE BATCHES once|every
   Prints the microseconds that a tiny launch takes in each batch of 1,000, on the first GPU or else the first device.
   With `every`, the five arguments are set before each launch: two buffers change places, and a scalar counts. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCH 1000
#define SET(index, value) clSetKernelArg(kernel, index, sizeof(value), &(value))

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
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
  cl_kernel kernel = clCreateKernel(program, "relax", NULL);
  cl_mem buffers[3];
  for (int i = 0; i < 3; i++) buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 256, (char[256]){0}, NULL);
  for (int batches = atoi(words[2]), n = 64; batches > 0; batches--) {
    double began = now();
    cl_int status = CL_SUCCESS;
    for (int i = 0; i < BATCH; i++) {
      if (i == 0 || words[3][0] == 'e')
        status |= SET(0, buffers[i % 2]) | SET(1, buffers[1 - i % 2]) | SET(2, buffers[2]) | SET(3, n) | SET(4, i);
      status |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, &(size_t){64}, 0, NULL, NULL);
    }
    if (status | clFinish(queue)) return 1;
    printf("%.4f\n", (now() - began) * 1e6 / BATCH);
  }
}
