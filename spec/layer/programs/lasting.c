/* Usage: SECONDS
   Launches one kernel for that long. In the last quarter, its results depend on the size of its groups. */
#include "host.h"

#include <time.h>

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int count, char **words) {
  enum { ITEMS = 1 << 20 };
  if (count < 2) return 2;
  start();
  const char *source = "kernel void work(global float *x, int late) { x[get_global_id(0)] = late * get_local_id(0); }";
  cl_kernel kernel = kernel_of(build(source, NULL), "work");
  cl_mem x = ramp(0, ITEMS);
  SET(kernel, 0, x);
  double began = seconds();
  double share = 0;
  do {
    cl_int late = share > 0.75;
    SET(kernel, 1, late);
    CHECK(launch(kernel, ITEMS, 64));
    CHECK(clFinish(queue));
    share = (seconds() - began) / atof(words[1]);
  } while (share < 1);
}
