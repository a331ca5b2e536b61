/* Four threads launch 250 times each: two in contexts of their own, and two on one queue. */
#include "host.h"

#include <pthread.h>

typedef struct {
  cl_command_queue queue;
  cl_kernel kernel;
} job;

static void *work(void *given) {
  const job *own = given;
  for (int i = 0; i < 250; i++) {
    cl_event event;
    CHECK(clEnqueueNDRangeKernel(own->queue, own->kernel, 1, NULL, &(size_t){4}, NULL, 0, NULL, i % 3 ? NULL : &event));
    if (i % 30 == 0) CHECK(clWaitForEvents(1, &event));
    if (i % 3 == 0) CHECK(clReleaseEvent(event));
  }
  CHECK(clFinish(own->queue));
  return NULL;
}

int main(void) {
  job jobs[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    if (i < 3) start();
    jobs[i] = (job){queue, churn(ramp(0, 4), 1)};
    CHECK(launch(jobs[i].kernel, 4, 0)); /* PoCL 3.1 can abort when threads compile a first launch at once */
    CHECK(clFinish(queue));
  }
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, &jobs[i]);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}
