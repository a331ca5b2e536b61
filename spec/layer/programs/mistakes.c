/* Usage: HOW. Makes mistakes of one family, or with "right" does the things that look like them and are not. */
#include "host.h"

#define ITEMS 64
#define BYTES (ITEMS * sizeof(float))

static const char *const SOURCE =
    "#define COMPLAIN(x) printf(\"negative: %f\\n\", x)\n"
    "kernel void twice(global float *y, global const float *x) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }\n"
    "kernel void loose(global float *y, global float *x) { y[get_global_id(0)] = x[get_global_id(0)]; }\n"
    "kernel void add_one(global float *y, int from) { y[from + get_global_id(0)] += 1; }\n"
    "kernel void tally(global int *n, global float *x) { atomic_add(n, vload2(0, x).y); }\n"
    "kernel void wild(global float *y, long far) { y[far] = 1; }\n"
    "kernel void checked(global float *x) { if (*x < 0) COMPLAIN(*x); }\n";

static cl_program program;
static cl_command_queue other;
static float host[ITEMS];

static cl_kernel with(const char *name, cl_mem y, cl_mem x) {
  cl_kernel kernel = kernel_of(program, name);
  SET(kernel, 0, y);
  if (x) SET(kernel, 1, x);
  return kernel;
}

#define RUN(on, kernel, ...) clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){ITEMS}, NULL, __VA_ARGS__)
#define READ(on, buffer, ...) CHECK(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, BYTES, host, __VA_ARGS__))
#define MAP(buffer, flags) clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, BYTES, 0, NULL, NULL, NULL)
#define FREELY 0, NULL, NULL

static void fail(cl_mem y) {
  cl_kernel kernel = with("twice", y, NULL);
  RUN(queue, kernel, FREELY);                                     /* unset */
  clSetKernelArg(with("wild", y, NULL), 1, 4, &(cl_int){0});      /* narrow */
  clEnqueueReadBuffer(queue, y, CL_TRUE, 8, BYTES, host, FREELY); /* beyond */
  clCreateKernel(program, "twise", NULL);                         /* misspelt */
  const char *broken = "kernel void k(global int *x) {\n  *x = absent;\n}";
  clBuildProgram(clCreateProgramWithSource(context, 1, &broken, NULL, NULL), 0, NULL, NULL, NULL, NULL); /* broken */
}

static void misorder(cl_mem y, cl_mem x) {
  cl_mem z = ramp(0, ITEMS), held = ramp(0, ITEMS);
  cl_kernel first = with("twice", y, x), second = with("twice", z, y);
  CHECK(RUN(queue, first, FREELY));  /* producer */
  CHECK(RUN(other, second, FREELY)); /* consumer */
  CHECK(clFinish(queue) | clFinish(other));
  CHECK(RUN(queue, second, FREELY));
  CHECK(clFinish(other)); /* idle */
  READ(queue, z, FREELY);
  void *mapped = MAP(held, CL_MAP_WRITE);            /* mapping */
  CHECK(RUN(queue, with("twice", y, held), FREELY)); /* on a mapping */
  CHECK(clEnqueueUnmapMemObject(queue, held, mapped, FREELY));
  for (int i = 0; i < 40; i++) {
    cl_event lost;
    CHECK(RUN(queue, first, 0, NULL, &lost)); /* leaky */
  }
  CHECK(RUN(queue, with("checked", x, NULL), FREELY));
}

static void subtle(cl_mem y, cl_mem x) {
  cl_kernel step = with("add_one", y, NULL);
  SET(step, 1, (cl_int){0});
  for (int i = 0; i < 3; i++) CHECK(RUN(queue, step, FREELY)); /* steps */
  CHECK(RUN(other, with("loose", x, y), FREELY));              /* after steps */
  CHECK(clFinish(queue) | clFinish(other));
  CHECK(RUN(queue, step, FREELY));
  CHECK(RUN(other, step, FREELY)); /* again */
  CHECK(clFinish(queue) | clFinish(other));
  for (int i = 0; i < 40; i++) {
    cl_mem lost = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL); /* read back */
    READ(queue, lost, FREELY);
  }
}

/* Each queue takes parts of a buffer, by an argument. Then both add to one sum, while their input is read. */
static void share(cl_mem y, cl_mem x) {
  cl_command_queue both[] = {other, queue};
  cl_kernel step = with("add_one", y, NULL), next = with("loose", ramp(0, ITEMS), y);
  for (size_t i = 0, part = ITEMS / 4; i < 4; i++) {
    size_t offset = i * part;
    SET(step, 1, (cl_int){offset});
    CHECK(clEnqueueNDRangeKernel(both[i % 2], step, 1, NULL, &part, NULL, FREELY));
    CHECK(clEnqueueNDRangeKernel(both[i % 2], next, 1, &offset, &part, NULL, FREELY));
  }
  CHECK(clFinish(queue) | clFinish(other));
  cl_kernel tally = with("tally", y, x);
  CHECK(RUN(queue, tally, FREELY) | RUN(other, tally, FREELY));
  READ(other, x, FREELY);
}

static void reorder(cl_mem y, cl_mem x) {
  cl_command_queue loose = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
  cl_kernel kernel = with("twice", y, x);
  CHECK(RUN(loose, kernel, FREELY));
  CHECK(clEnqueueBarrierWithWaitList(loose, FREELY));
  READ(loose, y, FREELY);
  CHECK(RUN(loose, kernel, FREELY));
  READ(loose, y, FREELY); /* early */
  CHECK(clFinish(loose));
}

static void do_right(cl_mem y, cl_mem x) {
  cl_mem z = ramp(0, ITEMS);
  cl_kernel first = with("twice", y, x), second = with("twice", z, y);
  cl_command_queue both[] = {other, queue};
  cl_event events[40];
  /* Ordered by an event, by a marker's event, by a wait and by polling. */
  CHECK(RUN(queue, first, 0, NULL, events) | clFlush(queue));
  READ(other, y, 1, events, NULL);
  CHECK(RUN(queue, first, FREELY) | clEnqueueMarkerWithWaitList(queue, 0, NULL, events) | clFlush(queue));
  CHECK(RUN(other, second, 1, events, events + 1) | clWaitForEvents(1, events + 1));
  CHECK(RUN(queue, first, 0, NULL, events) | clFlush(queue));
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE; usleep(100))
    CHECK(clGetEventInfo(events[0], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  READ(other, y, FREELY);
  /* An input that is shared and not const, and then every queue is finished. */
  CHECK(RUN(other, with("loose", y, x), FREELY) | RUN(queue, with("twice", z, x), FREELY));
  for (int i = 0; i < 2; i++) CHECK(clFinish(both[i]));
  /* Each queue takes half of the buffers, in turns. */
  for (size_t i = 0, half = ITEMS / 2; i < 4; i++) {
    size_t offset = i % 2 * half;
    CHECK(clFinish(both[i % 2]));
    CHECK(clEnqueueWriteBuffer(both[i % 2], x, CL_FALSE, 4 * offset, 4 * half, host + offset, FREELY));
    CHECK(clEnqueueNDRangeKernel(both[i % 2], first, 1, &offset, &half, NULL, FREELY));
    CHECK(clEnqueueReadBuffer(both[i % 2], y, CL_FALSE, 4 * offset, 4 * half, host + offset, FREELY));
  }
  CHECK(clFinish(other));
  CHECK(clFinish(queue));
  /* A kernel reads what is mapped for reading. Buffers are made once, and events released late. */
  void *mapped = MAP(x, CL_MAP_READ);
  for (int i = 0; i < 40; i++) ramp(0, 1);
  for (int i = 0; i < 40; i++) CHECK(RUN(queue, first, 0, NULL, events + i));
  CHECK(clEnqueueUnmapMemObject(queue, x, mapped, FREELY) | clFinish(queue));
  for (int i = 0; i < 40; i++) clReleaseEvent(events[i]);
  /* Buffers are made on first use, and kept for the next pass. */
  cl_mem kept[40] = {0};
  for (int i = 0; i < 80; i++) {
    if (!kept[i % 40]) kept[i % 40] = ramp(0, ITEMS);
    SET(first, 0, kept[i % 40]);
    CHECK(RUN(queue, first, FREELY));
  }
}

static void crash(cl_mem y, cl_mem x) {
  cl_kernel before = with("twice", y, x), wild = with("wild", y, NULL), after = with("loose", y, x);
  SET(wild, 1, (cl_long){1L << 44});
  cl_event gate = clCreateUserEvent(context, NULL);
  CHECK(RUN(queue, before, 1, &gate, NULL));
  CHECK(RUN(queue, wild, FREELY)); /* fatal */
  CHECK(RUN(queue, after, FREELY));
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
}

int main(int count, char **words) {
  const char *how = words[count - 1];
  start();
  other = clCreateCommandQueue(context, device, 0, NULL);
  program = build(SOURCE, NULL);
  cl_mem y = ramp(0, ITEMS), x = ramp(0, ITEMS);
  if (!strcmp(how, "fail")) fail(y);
  if (!strcmp(how, "misorder")) misorder(y, x);
  if (!strcmp(how, "reorder")) reorder(y, x);
  if (!strcmp(how, "subtle")) subtle(y, x);
  if (!strcmp(how, "share")) share(y, x);
  if (!strcmp(how, "overrun")) clEnqueueReadBuffer(queue, y, CL_TRUE, 0, BYTES, (void *)8, FREELY); /* nowhere */
  if (!strcmp(how, "right")) do_right(y, x);
  if (!strcmp(how, "crash")) crash(y, x);
  if (!strcmp(how, "fault")) *(volatile int *)words[count] = 1; /* null */
  clFinish(queue);
}
