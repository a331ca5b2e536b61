/* "Since I added a check that never fails, my kernel is many times slower."
     cc -g idle_printf.c -lOpenCL -o app && lucl profile -- ./app [ELEMENTS] */
#include "setup.h"

int main(int count, char **words) {
  cl_kernel root = set_up("#define EXPECT(condition, x) if (!(condition)) printf(\"unexpected: %f\\n\", x)\n"
                          "kernel void root(global float *x) {\n"
                          "  float value = x[get_global_id(0)];\n"
                          "  EXPECT(value >= 0, value);\n"
                          "  x[get_global_id(0)] = sqrt(value) * (0.5f + value * 0.25f);\n"
                          "}\n",
                          "root");
  size_t items = count > 1 ? atol(words[1]) : 1 << 22;
  give_ones(root, 0, items);
  double began = wall_ms();
  for (int i = 0; i < 10; i++) clEnqueueNDRangeKernel(queue, root, 1, NULL, &items, NULL, 0, NULL, NULL);
  clFinish(queue);
  printf("%.3f ms a launch\n", (wall_ms() - began) / 10);
}
