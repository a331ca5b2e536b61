/* Programs in the styles of public suites, which know nothing of lucl. Usage: programs STYLE SIDE
   Each works on square matrices, and prints a digest of all its memory. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEAD "kernel void work(global float *a, global float *b, global float *c, int n, int step) {\n"
#define IDS "int j = get_global_id(0), i = get_global_id(1);\n"

static const struct {
  const char *name, *source;
  size_t dimensions;
  size_t group[2]; /* 0 leaves it to the driver */
  int launches;    /* 0 stands for one for each row, over a range that shrinks */
} styles[] = {
    {"product",
     HEAD IDS "if (i < n && j < n) for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j]; }",
     2,
     {32, 8},
     1},
    {"rows",
     HEAD "int i = get_global_id(0); if (i < n) for (int k = 0; k < n; k++) c[i] += a[i * n + k] * b[k]; }",
     1,
     {256},
     4},
    {"columns",
     HEAD "int j = get_global_id(0); if (j < n) for (int k = 0; k < n; k++) c[j] += a[k * n + j] * b[k]; }",
     1,
     {256},
     4},
    {"stencil",
     HEAD IDS "int at = i * n + j; if (i > 0 && j > 0 && i < n - 1 && j < n - 1)\n"
              "c[at] += (a[at - 1] + a[at + 1] + a[at - n] + a[at + n]) / 4; }",
     2,
     {32, 8},
     20},
    {"elimination",
     HEAD IDS "i += step + 1; j += step + 1;\n"
              "if (i < n && j < n) c[j * n + i] -= a[j * n + step] * b[step * n + i]; }",
     2,
     {0},
     0},
    {"tiles",
     HEAD "local float tile[16][17]; int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * n +\n"
          "get_global_id(0); tile[y][x] = a[at]; barrier(CLK_LOCAL_MEM_FENCE); float sum = 0;\n"
          "for (int k = 0; k < n / 16; k++) sum += tile[x][k % 16] * b[(at + k) % n]; c[at] += sum; }",
     2,
     {16, 16},
     4},
};

static void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

int main(int count, char **words) {
  size_t style = 0, known = sizeof styles / sizeof *styles;
  while (count == 3 && style < known && strcmp(styles[style].name, words[1]) != 0) style++;
  if (count != 3 || style == known) return 2;
  cl_int side = atoi(words[2]), status;
  size_t cells = (size_t)side * side, size = cells * sizeof(float);

  cl_platform_id platform;
  cl_device_id device;
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  const char *source = styles[style].source;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  cl_kernel work = clCreateKernel(program, "work", &status);
  check(status);

  float *values = malloc(size);
  if (!values) return 1;
  cl_mem matrices[3];
  for (cl_uint m = 0; m < 3; m++) {
    for (size_t i = 0; i < cells; i++) values[i] = (float)((i * (m + 7)) % 1013) / 1013;
    matrices[m] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, values, NULL);
    check(clSetKernelArg(work, m, sizeof(cl_mem), &matrices[m]));
  }
  check(clSetKernelArg(work, 3, sizeof side, &side));
  int launches = styles[style].launches;
  for (cl_int step = 0; step < (launches ? launches : side - 16); step += launches ? 1 : 16) {
    size_t left = launches ? side : side - step - 1, range[] = {left, left};
    const size_t *group = styles[style].group[0] ? styles[style].group : NULL;
    check(clSetKernelArg(work, 4, sizeof step, &step));
    check(clEnqueueNDRangeKernel(queue, work, styles[style].dimensions, NULL, range, group, 0, NULL, NULL));
  }
  unsigned long digest = 0;
  for (int m = 0; m < 3; m++) {
    check(clEnqueueReadBuffer(queue, matrices[m], CL_TRUE, 0, size, values, 0, NULL, NULL));
    for (size_t i = 0; i < size; i++) digest = digest * 31 + ((unsigned char *)values)[i];
  }
  printf("%lx\n", digest);
  free(values);
  return 0;
}
