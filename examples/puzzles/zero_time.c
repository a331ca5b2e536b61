/* "The time of my kernel is always zero."
     cc -g zero_time.c -lOpenCL -o app && lucl profile -- ./app */
#include "setup.h"

int main(void) {
  cl_kernel twice = set_up("kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }", "twice");
  size_t items = 1024, group = 100;
  give_ones(twice, 0, items);
  for (int i = 0; i < 3; i++) {
    cl_event event = NULL;
    clEnqueueNDRangeKernel(queue, twice, 1, NULL, &items, &group, 0, NULL, &event);
    clFinish(queue);
    printf("%.3f ms\n", event_ms(event));
  }
}
