/* "clock(), wall time and events disagree": between short kernels, the host sleeps. */
#include "host.h"

int main(void) {
  start();
  cl_kernel kernel = churn(ramp(0, 1), 10);
  for (int i = 0; i < 10; i++) {
    CHECK(launch(kernel, 1, 1));
    CHECK(clFinish(queue));
    usleep(100000);
  }
}
