/* "clock(), the wall clock and the event give three different times. Which is right?"
     cc -g three_clocks.c -lOpenCL -o app && lucl profile -- ./app [STEPS] */
#include "setup.h"

int main(int count, char **words) {
  cl_kernel churn = set_up("kernel void churn(global float *x, int steps) {\n"
                           "  float value = x[get_global_id(0)] / 3;\n"
                           "  for (int i = 0; i < steps; i++) value = 3.7f * value * (1 - value);\n"
                           "  x[get_global_id(0)] = value;\n"
                           "}\n",
                           "churn");
  size_t items = 1024, group = 64;
  cl_int steps = count > 1 ? atoi(words[1]) : 200000;
  give_ones(churn, 0, items);
  clSetKernelArg(churn, 1, sizeof steps, &steps);

  cl_event event;
  clock_t ticks = clock();
  double began = wall_ms();
  clEnqueueNDRangeKernel(queue, churn, 1, NULL, &items, &group, 0, NULL, &event);
  clFinish(queue);
  printf("clock(): %.1f ms\n", 1e3 * (double)(clock() - ticks) / CLOCKS_PER_SEC);
  printf("wall clock: %.1f ms\nevent: %.1f ms\n", wall_ms() - began, event_ms(event));
}
