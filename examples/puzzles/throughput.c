/* "What is my kernel's throughput? Is it what I print here?"
     cc -g throughput.c -lOpenCL -o app && lucl profile --count -- ./app [ELEMENTS] */
#include "setup.h"

int main(int count, char **words) {
  cl_kernel triad = set_up("kernel void triad(global float *a, global const float *b, global const float *c) {\n"
                           "  size_t i = get_global_id(0);\n"
                           "  a[i] = b[i] + 3 * c[i];\n"
                           "}\n",
                           "triad");
  size_t items = count > 1 ? atol(words[1]) : 1 << 22, bytes = items * sizeof(float);
  cl_mem a = give_ones(triad, 0, items), b = give_ones(triad, 1, items);
  give_ones(triad, 2, items);
  float *values = calloc(items, sizeof *values);

  double began = wall_ms();
  for (int i = 0; i < 8; i++) {
    clEnqueueWriteBuffer(queue, b, CL_TRUE, 0, bytes, values, 0, NULL, NULL);
    clEnqueueNDRangeKernel(queue, triad, 1, NULL, &items, NULL, 0, NULL, NULL);
    clFinish(queue);
    clEnqueueReadBuffer(queue, a, CL_TRUE, 0, bytes, values, 0, NULL, NULL);
  }
  printf("%.2f GB/s\n", 8 * (double)bytes / (wall_ms() - began) / 1e6);
  free(values);
}
