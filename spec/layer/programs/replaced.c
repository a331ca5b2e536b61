/* Usage: SOURCE SCENE
   Launches `add(global int *out, global const int *in, int step)` in the ways that a scene names, and prints all that
   it can see of the results. A scene that the driver cannot play prints "cannot". */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define ITEMS 64UL
#define THREADS 4

static const char *source;

static cl_mem zeros(void) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * ITEMS, (int[ITEMS]){0}, NULL); }

static cl_kernel with_arguments(cl_kernel kernel, cl_mem out, cl_mem in, int step) {
  SET(kernel, 0, out);
  SET(kernel, 1, in);
  SET(kernel, 2, step);
  return kernel;
}

static void show(cl_mem buffer) {
  int first;
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
  printf("%d\n", first);
}

static void cannot(void) {
  puts("cannot");
  exit(0);
}

static void need_version_2(void) {
  char version[256];
  CHECK(clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL));
  if (version[strlen("OpenCL ")] < '2') cannot();
}

static void once(void) {
  cl_mem out = zeros();
  CHECK(launch(with_arguments(kernel_of(build(source, NULL), "add"), out, zeros(), 1), ITEMS, 4));
  show(out);
}

/* The second text is new, since NVIDIA gives no log for one that it has cached. */
static void warnings(void) {
  once();
  char text[4096];
  snprintf(text, sizeof text, "#warning heard\nkernel void k%ld(global int *x) {}", (long)time(NULL));
  CHECK(clGetProgramBuildInfo(build(text, NULL), device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
  puts(strstr(text, "heard") ? "warned" : "silent");
}

static cl_uint context_references(void) {
  cl_uint count;
  CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL));
  return count;
}

static void queries(void) {
  cl_program program = build(source, "");
  cl_uint before = context_references(), count;
  cl_kernel kernel = kernel_of(program, "add");
  printf("context %u\n", context_references() - before);
  CHECK(clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT, sizeof count, &count, NULL));
  char text[4096];
  CHECK(clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof text, text, NULL));
  printf("program %u %s\n", count, text);
  cl_mem out = zeros();
  with_arguments(kernel, out, zeros(), 1);
  cl_event events[2];
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, &(size_t){4}, 0, NULL, events));
  CHECK(clEnqueueTask(queue, kernel, 1, events, events + 1));
  CHECK(clWaitForEvents(2, events));
  for (int i = 0; i < 2; i++) {
    CHECK(clGetEventInfo(events[i], CL_EVENT_COMMAND_TYPE, sizeof count, &count, NULL));
    printf("event %x\n", count);
  }
  show(out);
}

static void mistakes(void) {
  cl_kernel kernel = kernel_of(build(source, NULL), "add");
  cl_mem out = zeros();
  printf("unset %d\n", launch(kernel, ITEMS, 4));
  with_arguments(kernel, out, zeros(), 1);
  printf("argument %d\n", clSetKernelArg(kernel, 2, 1, "x"));
  printf("indivisible %d\n", launch(kernel, ITEMS, 5));
  printf("too wide %d\n", launch(kernel, 1 << 20, 1 << 20));
  cl_command_queue own = queue;
  start();
  printf("context %d\n", launch(kernel, ITEMS, 4));
  queue = own;
  CHECK(launch(kernel, ITEMS, 4));
  show(out);
}

static void clones(void) {
  need_version_2();
  cl_mem out = zeros(), other = zeros();
  cl_program program = build(source, NULL);
  cl_kernel kernel = with_arguments(kernel_of(program, "add"), out, zeros(), 1), clone = clCloneKernel(kernel, NULL);
  if (!clone) cannot();
  SET(kernel, 0, other);
  SET(kernel, 2, (int){10});
  CHECK(clReleaseProgram(program));
  CHECK(launch(clone, ITEMS, 4));
  CHECK(launch(kernel, ITEMS, 4));
  CHECK(clFinish(queue));
  CHECK(clReleaseKernel(kernel));
  CHECK(launch(clone, ITEMS, 4));
  show(out), show(other);
}

static _Atomic int ended;
static void note_end(cl_context gone, void *data) { (void)gone, (void)data, ended++; }

/* A driver reuses the addresses of each round's objects in the next. */
static void contexts(void) {
  need_version_2();
  for (int round = 1; round <= 3; round++) {
    if (round > 1) start();
    if (clSetContextDestructorCallback(context, note_end, NULL)) cannot();
    cl_program program = build(source, NULL);
    cl_mem out = zeros(), in = zeros();
    cl_kernel kernel = with_arguments(kernel_of(program, "add"), out, in, round);
    CHECK(clRetainKernel(kernel) | clRetainProgram(program) | clReleaseProgram(program) | clReleaseProgram(program));
    CHECK(launch(kernel, ITEMS, 4));
    show(out);
    CHECK(clReleaseKernel(kernel) | clReleaseKernel(kernel) | clReleaseMemObject(out) | clReleaseMemObject(in));
    CHECK(clReleaseCommandQueue(queue) | clReleaseContext(context));
    for (int i = 0; i < 2000 && ended < round; i++) usleep(10000);
    printf("ended %d\n", ended);
  }
}

static void devices(void) {
  cl_platform_id platform;
  cl_device_id all[2];
  cl_uint count;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, all, &count));
  if (count < 2) cannot();
  context = clCreateContext(NULL, 2, all, NULL, NULL, NULL);
  cl_mem out = zeros();
  cl_kernel kernel = with_arguments(kernel_of(build(source, NULL), "add"), out, zeros(), 1);
  for (int i = 0; i < 2; i++) {
    queue = clCreateCommandQueue(context, all[i], 0, NULL);
    CHECK(launch(kernel, ITEMS, 4));
    show(out);
  }
}

static void *launch_often(void *kernels) {
  for (int i = 0; i < 200; i++) CHECK(launch(((cl_kernel *)kernels)[i % 2], ITEMS, 4));
  return NULL;
}

/* Each thread launches a kernel of its own, and one that all share. */
static void threads(void) {
  cl_program program = build(source, NULL);
  cl_mem in = zeros(), common = zeros(), outs[THREADS];
  cl_kernel shared = with_arguments(kernel_of(program, "add"), common, in, 1), kernels[THREADS][2];
  pthread_t running[THREADS];
  for (int i = 0; i < THREADS; i++) {
    outs[i] = zeros();
    kernels[i][0] = shared, kernels[i][1] = with_arguments(kernel_of(program, "add"), outs[i], in, i + 2);
  }
  for (int i = 0; i < THREADS; i++) pthread_create(&running[i], NULL, launch_often, kernels[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(running[i], NULL);
  for (int i = 0; i < THREADS; i++) show(outs[i]);
  show(common);
}

/* One launch has memory that is apart, and three have not. */
static void shared_memory(void) {
  need_version_2();
  int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4 * ITEMS, 0);
  if (!shared) cannot();
  CHECK(clEnqueueSVMMemFill(queue, shared, &(int){5}, 4, 4 * ITEMS, 0, NULL, NULL));
  cl_mem out = zeros(), over = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4 * ITEMS, shared, NULL);
  cl_kernel kernel = with_arguments(kernel_of(build(source, NULL), "add"), out, out, 1);
  CHECK(clSetKernelArgSVMPointer(kernel, 1, shared));
  CHECK(launch(kernel, ITEMS, 4));
  SET(kernel, 0, over);
  CHECK(launch(kernel, ITEMS, 4));
  CHECK(clSetKernelArgSVMPointer(kernel, 0, shared));
  CHECK(launch(kernel, ITEMS, 4));
  SET(kernel, 0, out);
  CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
  printf("status %d\n", launch(kernel, ITEMS, 4)); /* NVIDIA refuses this one */
  show(out);
}

/* Here `in` is an image: first over another buffer, and then over `out`. */
static void images(void) {
  cl_mem out = zeros();
  cl_kernel kernel = NULL;
  for (int i = 0; i < 2; i++) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, ITEMS / 4, .buffer = i ? out : zeros()};
    cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_SIGNED_INT32}, &shape, NULL, NULL);
    if (!image) cannot();
    if (!kernel) kernel = kernel_of(build(source, NULL), "add");
    CHECK(launch(with_arguments(kernel, out, image, 1), 1, 1));
  }
  show(out);
}

int main(int count, char **words) {
  if (count < 3) return 2;
  source = words[1];
  start();
#define SCENE(name)                                                                                                    \
  if (strcmp(words[2], #name) == 0) name()
  SCENE(once);
  SCENE(warnings);
  SCENE(queries);
  SCENE(mistakes);
  SCENE(clones);
  SCENE(contexts);
  SCENE(devices);
  SCENE(threads);
  SCENE(shared_memory);
  SCENE(images);
}
