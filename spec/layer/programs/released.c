/* Usage: STEPS queue|buffer
   Launches a kernel, releases everything or all but the queue, and makes no further call. Prints which of the buffer
   and the context the driver then destroys. */
#include "host.h"

static _Atomic int buffer_gone, context_gone;

static void on_buffer(cl_mem buffer, void *data) { buffer_gone = 1; }
static void on_context(cl_context gone, void *data) { context_gone = 1; }

int main(int count, char **words) {
  if (count < 3) return 2;
  start();
  char version[256];
  CHECK(clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL));
  int releases_queue = !strcmp(words[2], "queue"), tells = releases_queue && version[strlen("OpenCL ")] >= '3';
  cl_mem x = ramp(0, 4);
  cl_program program = build(CHURN, NULL);
  cl_kernel kernel = kernel_of(program, "churn");
  SET(kernel, 0, x);
  SET(kernel, 1, (cl_int){atoi(words[1])});
  CHECK(clSetMemObjectDestructorCallback(x, on_buffer, NULL));
  if (tells) CHECK(clSetContextDestructorCallback(context, on_context, NULL));
  CHECK(clRetainCommandQueue(queue));
  CHECK(launch(kernel, 4, 0));
  CHECK(clReleaseCommandQueue(queue));
  CHECK(launch(kernel, 4, 0));
  CHECK(clFlush(queue));
  CHECK(clReleaseKernel(kernel));
  CHECK(clReleaseProgram(program));
  CHECK(clReleaseMemObject(x));
  if (releases_queue) CHECK(clReleaseCommandQueue(queue));
  CHECK(clReleaseContext(context));
  for (int i = 0; i < 2000 && !(buffer_gone && context_gone == tells); i++) usleep(10000);
  printf("buffer %d, context %d\n", buffer_gone, context_gone);
}
