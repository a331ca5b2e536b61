/* Usage: SOURCE SEED COUNT [plain]
   Launches `blend` with random memory, scalars and ranges, and prints for each launch whether its first two arguments
   share bytes, its status, and a digest of all that it can have written. With `plain`, every launch is the same. */
#include "host.h"

#include <stdint.h>

#define BLOCK 4096 /* bytes; sub-buffers and host pointers start at multiples of it */
#define BLOCKS 4
#define SIDE 32UL /* of the grid in which each work-item has a place */

static uint64_t state;
static int is_plain;
static _Alignas(BLOCK) cl_uint host[BLOCKS * BLOCK / 4];

static size_t pick(size_t count) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return is_plain ? 0 : (state >> 33) % count;
}

typedef enum { OWN, WHOLE, PART, HOST, PART_OF_HOST, NONE, KINDS } kind;

/* Some blocks of the pool, of the host's array, or of a buffer that nothing else uses. */
typedef struct {
  kind kind;
  size_t first, count;
  cl_mem handle;
} view;

static cl_mem pool, host_pool;

static view make_view(kind kind) {
  view made = {kind, pick(BLOCKS), 0, NULL};
  made.count = 1 + pick(BLOCKS - made.first);
  cl_buffer_region part = {made.first * BLOCK, made.count * BLOCK};
  if (kind == OWN) made.handle = ramp(0, part.size / 4);
  if (kind == WHOLE) CHECK(clRetainMemObject((made = (view){kind, 0, BLOCKS, pool}).handle));
  if (kind == PART || kind == PART_OF_HOST)
    made.handle = clCreateSubBuffer(kind == PART ? pool : host_pool, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL);
  if (kind == HOST)
    made.handle = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, part.size, (char *)host + part.origin, NULL);
  if (!made.handle) made.count = 0;
  return made;
}

static int share(view a, view b) {
  static const int homes[KINDS] = {[WHOLE] = 1, [PART] = 1, [HOST] = 2, [PART_OF_HOST] = 2};
  if (!a.handle || !b.handle || a.handle == b.handle) return a.handle && b.handle;
  return homes[a.kind] && homes[a.kind] == homes[b.kind] && a.first < b.first + b.count && b.first < a.first + a.count;
}

static uint32_t digest_of(cl_mem buffer, size_t size) {
  static cl_uint words[BLOCKS * BLOCK / 4];
  uint32_t sum = 0;
  if (buffer) CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, words, 0, NULL, NULL));
  for (size_t i = 0; i < size / 4; i++) sum = sum * 31 + words[i];
  return sum;
}

/* Few group sizes occur, since PoCL compiles for each. */
static cl_int launch_at_random(cl_kernel kernel) {
  static const size_t widths[] = {16, 16, 16, 8, 12, 7, 22}, heights[] = {8, 8, 8, 4, 6};
  static const size_t groups[][2] = {{2, 2}, {2, 2}, {2, 2}, {1, 2}};
  size_t global[] = {widths[pick(7)], heights[pick(5)]}, offset[] = {pick(5) / 4 * 3, pick(9) / 8};
  return clEnqueueNDRangeKernel(queue, kernel, 2 - pick(12) / 11, offset, global, groups[pick(4)], 0, NULL, NULL);
}

/* Some launches on two views, between which any of the arguments may stay. */
static void launch_on(cl_kernel kernel, const view views[2], cl_mem grid) {
  view out = views[0], in = views[1];
  for (size_t round = 0, rounds = 1 + pick(3); round < rounds; round++) {
    if (round == 0 || pick(2)) {
      in = views[pick(8) != 7];
      cl_uint counts[] = {out.count * BLOCK / 4, in.count * BLOCK / 4};
      SET(kernel, 0, out.handle);
      CHECK(clSetKernelArg(kernel, 1, sizeof in.handle, in.handle || pick(2) ? &in.handle : NULL));
      SET(kernel, 3, counts);
    }
    if (round == 0 || pick(2)) SET(kernel, 4, (cl_uint){3 + pick(4) / 3});
    if (round == 0 || pick(2)) SET(kernel, 5, (float){pick(4) == 3 ? -0.0f : 0.0f});
    cl_int status = launch_at_random(kernel);
    CHECK(clFinish(queue));
    printf("%s %d %x %x\n", share(out, in) ? "shared" : "apart", status, digest_of(out.handle, out.count * BLOCK),
           digest_of(grid, 4 * SIDE * SIDE));
  }
}

int main(int count, char **words) {
  if (count < 4) return 2;
  state = strtoull(words[2], NULL, 10), is_plain = count > 4;
  start();
  cl_kernel kernel = kernel_of(build(words[1], NULL), "blend");
  for (size_t i = 0; i < BLOCKS * BLOCK / 4; i++) host[i] = (cl_uint)i;
  pool = ramp(0, BLOCKS * BLOCK / 4);
  host_pool = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof host, host, NULL);
  cl_mem grid = ramp(0, SIDE * SIDE);
  SET(kernel, 2, grid);
  for (int left = atoi(words[3]); left > 0; left--) {
    view views[2];
    for (int i = 0; i < 2; i++) views[i] = make_view(pick(KINDS));
    launch_on(kernel, views, grid);
    /* NVIDIA crashes if the older of two overlapping sub-buffers is released first. */
    for (int i = 1; i >= 0; i--)
      if (views[i].handle) CHECK(clReleaseMemObject(views[i].handle));
  }
}
