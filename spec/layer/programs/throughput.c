/* "What is my kernel's throughput?": nearly all the time goes to moving the data. */
#include "host.h"

int main(void) {
  static float values[8 << 20];
  start();
  cl_mem x = clCreateBuffer(context, 0, sizeof values, NULL, NULL);
  cl_kernel kernel = churn(x, 1);
  for (int i = 0; i < 8; i++) {
    CHECK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    CHECK(launch(kernel, 1, 1));
    CHECK(clFinish(queue));
    CHECK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
  }
}
