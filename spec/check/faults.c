/* A program whose arguments name what it does. Without any, its launches are sound. */
#include "../layer/programs/host.h"

#define N 256

static char **words;
static cl_program program;

static int wants(const char *word) {
  for (char **at = words + 2; *at; at++)
    if (strcmp(*at, word) == 0) return 1;
  return 0;
}

static cl_kernel shift(cl_mem y, cl_mem x, cl_int by) {
  static cl_kernel kernel;
  if (!kernel) kernel = kernel_of(program, "shift");
  SET(kernel, 0, y);
  SET(kernel, 1, x);
  SET(kernel, 2, by);
  return kernel;
}

static void launch_last(cl_kernel kernel) {
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &(size_t){N - 2}, &(size_t){2}, NULL, 0, NULL, NULL));
}

static cl_mem blank(cl_mem_flags flags) { return clCreateBuffer(context, flags, N * sizeof(float), NULL, NULL); }

static void reverse(size_t items, size_t tile, cl_int syncs) {
  cl_kernel kernel = kernel_of(program, "reverse");
  cl_mem x = ramp(0, items);
  SET(kernel, 0, x);
  CHECK(clSetKernelArg(kernel, 1, tile * sizeof(float), NULL));
  SET(kernel, 2, syncs);
  CHECK(launch(kernel, items, 16)); /* of reverse */
}

static void weigh(size_t floats, size_t written) {
  cl_kernel kernel = kernel_of(program, "weigh");
  cl_mem bodies = ramp(0, floats), mass = blank(0);
  static const float zeros[N];
  if (written) CHECK(clEnqueueWriteBuffer(queue, bodies, CL_TRUE, 0, written * sizeof(float), zeros, 0, NULL, NULL));
  SET(kernel, 0, bodies);
  SET(kernel, 1, mass);
  CHECK(launch(kernel, 16, 0));
}

static void corner(cl_int meets) {
  cl_kernel kernel = kernel_of(program, "corner");
  cl_mem x = ramp(0, 2);
  SET(kernel, 0, x);
  SET(kernel, 1, meets);
  size_t offset[] = {8, 100}, items[] = {400, 400}, group[] = {4, 2};
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, offset, items, group, 0, NULL, NULL));
}

static void early(cl_int count) {
  cl_kernel kernel = kernel_of(program, "early");
  cl_mem x = ramp(0, count);
  SET(kernel, 0, x);
  SET(kernel, 1, count);
  CHECK(launch(kernel, ((size_t)count + 15) / 16 * 16, 16));
}

/* Each way to give a buffer contents. */
static void fill_and_read(cl_mem y, cl_mem x) {
  cl_mem filled = blank(0), copied = blank(0), mapped = blank(0), computed = blank(0);
  CHECK(clEnqueueFillBuffer(queue, filled, &(float){1}, sizeof(float), 0, N * sizeof(float), 0, NULL, NULL));
  CHECK(clEnqueueCopyBuffer(queue, x, copied, 0, 0, N * sizeof(float), 0, NULL, NULL));
  void *bytes = clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_WRITE, 0, N * sizeof(float), 0, NULL, NULL, NULL);
  CHECK(clEnqueueUnmapMemObject(queue, mapped, memset(bytes, 0, N * sizeof(float)), 0, NULL, NULL));
  CHECK(launch(shift(computed, filled, 0), N, 0));
  CHECK(launch(shift(y, copied, 0), N, 0));
  CHECK(launch(shift(y, mapped, 0), N, 0));
  CHECK(launch(shift(y, computed, 0), N, 0));
}

/* The program ends as soon as it has seen the event of a launch that waited for it. */
static void gate_and_leave(cl_kernel kernel) {
  cl_event gate = clCreateUserEvent(context, NULL), done;
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 1, &gate, &done));
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clWaitForEvents(1, &done));
  _exit(0);
}

int main(int count, char **given) {
  static char source[4096];
  FILE *file = count > 1 ? fopen(given[1], "r") : NULL;
  if (!file || !fread(source, 1, sizeof source - 1, file)) return 98;
  words = given;
  start();
  if (wants("idle")) return 0;
  cl_command_queue_properties able = 0;
  CHECK(clGetDeviceInfo(device, CL_DEVICE_QUEUE_PROPERTIES, sizeof able, &able, NULL));
  if (wants("unordered")) queue = clCreateCommandQueue(context, device, able, NULL);
  program = build(source, NULL);
  cl_mem x = ramp(CL_MEM_READ_ONLY, N); /* the input */
  cl_mem y = blank(CL_MEM_WRITE_ONLY);
  for (int i = 0; !wants("gated") && i < 2; i++) CHECK(launch(shift(y, x, 0), N, 0));
  for (int i = 0; wants("late") && i < 12000; i++) {
    launch_last(shift(y, x, i > 6000 && i % 100 == 0 ? 2 : 0));
    if (i > 6000) CHECK(clFinish(queue));
  }
  if (wants("far")) CHECK(launch(shift(y, x, 1 << 28), N, 0));
  if (wants("gated")) gate_and_leave(shift(y, x, -1));
  if (wants("misuse")) {
    CHECK(launch(shift(y, blank(0), 0), N, 0));
    CHECK(launch(shift(x, y, 0), N, 0));
    CHECK(launch(shift(y, NULL, 0), N, 0));
    launch(shift(y, x, 0), N, 7);
    first_of(blank(0));
    weigh(67, 0);
  }
  if (wants("contents")) fill_and_read(y, x), weigh(64, 0), weigh(67, 64);
  if (wants("tile")) reverse(N, 15, 1);
  if (wants("synced")) reverse(N, 16, 1), corner(0), early(16);
  if (wants("races")) reverse(8 << 20, 16, 0), corner(1), early((5 << 20) + 4);
  if (wants("null")) clReleaseMemObject(NULL);
  CHECK(clFinish(queue));
  printf("%g\n", first_of(y));
  if (wants("abort")) abort();
  return wants("fail") ? 7 : 0;
}
