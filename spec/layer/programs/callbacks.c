/* Usage: inside|locked|native
   Launches from an event's callback; while it holds a lock for which such a callback waits; or from a native kernel. */
#include "host.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cl_kernel kernel;
static _Atomic int is_done;

static void on_written(cl_event event, cl_int status, void *launches) {
  (void)event;
  (void)status;
  pthread_mutex_lock(&lock);
  if (launches) CHECK(launch(kernel, 4, 0));
  pthread_mutex_unlock(&lock);
  is_done = 1;
}

static void natively(void *unused) {
  (void)unused;
  on_written(NULL, CL_COMPLETE, &kernel);
}

int main(int count, char **words) {
  int is_inside = count > 1 && *words[1] == 'i';
  start();
  cl_mem x = ramp(0, 4);
  kernel = churn(x, 1);
  if (count > 1 && *words[1] == 'n') {
    CHECK(clEnqueueNativeKernel(queue, natively, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    CHECK(clFinish(queue));
    printf("%.4f\n", first_of(x));
    return 0;
  }
  cl_event gate = clCreateUserEvent(context, NULL), written;
  static const float zero;
  CHECK(clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, sizeof zero, &zero, 1, &gate, &written));
  CHECK(clSetEventCallback(written, CL_COMPLETE, on_written, is_inside ? &kernel : NULL));
  if (!is_inside) pthread_mutex_lock(&lock);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFlush(queue));
  if (!is_inside) {
    CHECK(launch(kernel, 4, 0));
    pthread_mutex_unlock(&lock);
  }
  while (!is_done) usleep(1000);
  printf("%.4f\n", first_of(x));
}
