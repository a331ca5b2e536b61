/* An ordinary OpenCL program, which knows nothing of lucl: heat spreading over a plate. Its work-groups run down the
   columns, which suits no device. examples/capture/run.sh profiles it, tunes it and runs it tuned.
   Usage: heat [SIDE [STEPS]], where SIDE is a multiple of 16. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static const char *source = "kernel void spread(global float *to, global const float *from, int side) {\n"
                            "  int x = get_global_id(0), y = get_global_id(1), at = y * side + x;\n"
                            "  if (x == 0 || y == 0 || x == side - 1 || y == side - 1) to[at] = from[at];\n"
                            "  else to[at] = (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]) / 4;\n"
                            "}\n";

static void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

/* The first GPU, or else the first device. */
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

int main(int count, char **words) {
  cl_int side = count > 1 ? atoi(words[1]) : 1024, status;
  int steps = count > 2 ? atoi(words[2]) : 100;
  size_t cells = (size_t)side * side, size = cells * sizeof(float);

  cl_device_id device = find_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  cl_kernel spread = clCreateKernel(program, "spread", &status);
  check(status);

  float *plate = malloc(size);
  if (!plate) return 1;
  for (size_t i = 0; i < cells; i++) plate[i] = (float)(i * i % 101);
  cl_mem plates[2];
  for (int i = 0; i < 2; i++) plates[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, plate, NULL);

  size_t range[] = {side, side}, group[] = {1, 16};
  for (int step = 0; step < steps; step++) {
    check(clSetKernelArg(spread, 0, sizeof(cl_mem), &plates[(step + 1) % 2]));
    check(clSetKernelArg(spread, 1, sizeof(cl_mem), &plates[step % 2]));
    check(clSetKernelArg(spread, 2, sizeof side, &side));
    check(clEnqueueNDRangeKernel(queue, spread, 2, NULL, range, group, 0, NULL, NULL));
  }
  check(clFinish(queue));
  check(clEnqueueReadBuffer(queue, plates[steps % 2], CL_TRUE, 0, size, plate, 0, NULL, NULL));

  double heat = 0;
  for (size_t i = 0; i < cells; i++) heat += plate[i];
  printf("mean temperature %.9f\n", heat / (double)cells);
  free(plate);
  return 0;
}
