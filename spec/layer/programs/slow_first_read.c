/* "My kernels take 0 ms and the first read takes 770 ms": it finishes the wrong queue. Usage: STEPS */
#include "host.h"

int main(int count, char **words) {
  start();
  cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem x = ramp(0, 1);
  cl_kernel kernel = churn(x, atoi(words[count - 1]));
  CHECK(launch(kernel, 1, 1));
  CHECK(launch(kernel, 1, 1));
  CHECK(clFinish(other));
  for (int i = 0; i < 3; i++) first_of(x);
}
