/* Launches that are easy to capture wrongly: odd bits in scalars, two kernels of one name, an empty first range, an
   atomic append, and a buffer that another thread writes to meanwhile. */
#include "host.h"

#include <pthread.h>

#define ITEMS 64

static const char *const SOURCE =
    "typedef struct { float a; long b; } Pair;\n"
    "kernel void bits(global ulong *o, float signalling, float zero, ulong large, float2 quiet, Pair pair) {\n"
    "  o[0] = as_uint(signalling); o[1] = as_uint(zero); o[2] = large; o[3] = as_ulong(quiet);\n"
    "  o[4] = as_uint(pair.a);\n"
    "}\n"
    "kernel void twin(global float *x) { x[get_global_id(0)] = DIGIT + STEP; }\n"
    "kernel void append(global uint *count, global uint *list) { list[atomic_inc(count)] = get_global_id(0) + 1; }\n"
    "kernel void beside(global float *x) { x[get_global_id(0)] += 1; }\n";

static _Atomic int writes;

static void *write_beside(void *buffer) {
  for (float value = 1; writes++ >= 0; value++)
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, ITEMS * sizeof value, sizeof value, &value, 0, NULL, NULL));
  return NULL;
}

int main(int count, char **words) {
  (void)words;
  start();
  cl_program programs[] = {build(SOURCE, "-DDIGIT='7' -D STEP=1"), build(SOURCE, "-DDIGIT=0.5f -DSTEP=2")};
  cl_mem x = ramp(0, ITEMS + 1), out = ramp(0, 10), counter = ramp(0, 1), list = ramp(0, ITEMS);
  cl_kernel kernel = kernel_of(programs[0], "bits");
  cl_uint signalling = 0x7f800123, zero = 0x80000000, quiet[] = {0xffc00456, 0x7fc00000};
  cl_ulong large = 0xfedcba9876543211, pair[] = {0x7fa00001, 5};
  SET(kernel, 0, out);
  SET(kernel, 1, signalling);
  SET(kernel, 2, zero);
  SET(kernel, 3, large);
  SET(kernel, 4, quiet);
  SET(kernel, 5, pair);
  CHECK(launch(kernel, 1, 1));
  for (int i = 0; i < 2; i++) {
    kernel = kernel_of(programs[i], "twin");
    SET(kernel, 0, x);
    if (count > 1) launch(kernel, 0, 0);
    CHECK(launch(kernel, ITEMS, 0));
  }
  kernel = kernel_of(programs[0], "append");
  SET(kernel, 0, counter);
  SET(kernel, 1, list);
  CHECK(launch(kernel, ITEMS, 1));
  kernel = kernel_of(programs[0], "beside");
  SET(kernel, 0, x);
  pthread_t thread;
  if (count > 1) pthread_create(&thread, NULL, write_beside, x);
  while (count > 1 && writes < 10) usleep(100);
  CHECK(launch(kernel, ITEMS, 0));
  CHECK(clFinish(queue));
  writes = -100;
  if (count > 1) pthread_join(thread, NULL);
}
