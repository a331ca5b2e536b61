/* "GPU time is always zero": the local size does not divide the global size, and nobody looks at the error. */
#include "host.h"

int main(void) {
  start();
  cl_kernel kernel = churn(ramp(0, 1024), 10);
  for (int i = 0; i < 3; i++) launch(kernel, 1024, 100);
  clFinish(queue);
}
