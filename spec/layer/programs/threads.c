/* Four threads launch 250 times each: two in contexts of their own, and two on one queue. Each call that touches what
   threads share is made often, since TSan sees only the races of calls that came close together. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
  cl_context context;
  cl_command_queue queue;
  cl_kernel kernel;
} job;

/* Releases the buffers that were left before, often by another thread. With a context, it leaves new ones. */
static void trade_buffers(cl_context owner) {
  static cl_mem _Atomic left[20];
  for (size_t i = 0; i < sizeof left / sizeof *left; i++) {
    cl_mem old = atomic_exchange(&left[i], owner ? clCreateBuffer(owner, 0, 16, NULL, NULL) : NULL);
    if (old) CHECK(clReleaseMemObject(old));
  }
}

static void count_references(cl_command_queue shared, cl_event event) {
  cl_uint count;
  CHECK(clRetainCommandQueue(shared));
  CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL));
  CHECK(clGetCommandQueueInfo(shared, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL));
  CHECK(clReleaseCommandQueue(shared));
}

static void *work(void *given) {
  const job *own = given;
  for (int i = 0; i < 250; i++) {
    cl_event event;
    CHECK(clEnqueueNDRangeKernel(own->queue, own->kernel, 1, NULL, &(size_t){4}, NULL, 0, NULL, i % 3 ? NULL : &event));
    if (i % 30 == 0) CHECK(clWaitForEvents(1, &event));
    if (i % 21 == 0) count_references(own->queue, event);
    if (i % 3 == 0) CHECK(clReleaseEvent(event));
    if (i % 11 == 0) trade_buffers(own->context);
    for (int j = 0; i % 4 == 0 && j < 3; j++) CHECK(clFinish(own->queue));
  }
  CHECK(clFinish(own->queue));
  return NULL;
}

int main(void) {
  job jobs[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    if (i < 3) start();
    jobs[i] = (job){context, queue, churn(ramp(0, 4), 1)};
    CHECK(launch(jobs[i].kernel, 4, 0)); /* PoCL 3.1 can abort when threads compile a first launch at once */
    CHECK(clFinish(queue));
  }
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, &jobs[i]);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  trade_buffers(NULL);
}
