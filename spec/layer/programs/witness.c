/* Prints what a program can see of its queues, events, errors and descriptors. The layer must change none of it. */
#include "host.h"

static void show_queue(cl_command_queue shown, cl_kernel kernel) {
  cl_command_queue_properties properties;
  CHECK(clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
  cl_queue_properties list[8] = {0};
  size_t size = 0;
  cl_int status = clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
  printf("properties %d, list %d %zu %d %d\n", (int)properties, status, size, (int)list[0], (int)list[1]);

  cl_event gate = clCreateUserEvent(context, NULL), event;
  CHECK(clEnqueueNDRangeKernel(shown, kernel, 1, NULL, &(size_t){4}, NULL, 1, &gate, &event));
  cl_uint references;
  CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clWaitForEvents(1, &event));
  cl_ulong stamp;
  status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL);
  printf("references %u, profiling %d\n", references, status);
  CHECK(clReleaseEvent(event));
}

int main(void) {
  start();
  cl_mem x = ramp(0, 4);
  cl_kernel kernel = churn(x, 3);
  show_queue(queue, kernel);
  show_queue(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL), kernel);
  char version[256];
  CHECK(clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL));
  const cl_queue_properties *lists[] = {NULL, (cl_queue_properties[]){0},
                                        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, 0}};
  for (int i = 0; version[strlen("OpenCL ")] >= '2' && i < 3; i++)
    show_queue(clCreateCommandQueueWithProperties(context, device, lists[i], NULL), kernel);

  cl_event untouched = NULL;
  cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){4}, &(size_t){3}, 0, NULL, &untouched);
  printf("bad launch %d %d\n", status, untouched == NULL);
  printf("no queue %d\n", clEnqueueNDRangeKernel(NULL, kernel, 1, NULL, &(size_t){4}, NULL, 0, NULL, NULL));
  printf("no range %d\n", clEnqueueNDRangeKernel(queue, kernel, 0, NULL, NULL, NULL, 0, NULL, NULL));
  printf("bad read %d\n", clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 1000, version, 0, NULL, NULL));
  cl_mem empty = clCreateBuffer(context, 0, 0, NULL, &status);
  printf("bad buffer %d %d\n", empty == NULL, status);
  float *mapped = clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_READ, 4, 8, 0, NULL, NULL, NULL);
  printf("mapped %.6f\n", mapped[0]);
  CHECK(clEnqueueUnmapMemObject(queue, x, mapped, 0, NULL, NULL));
  size_t origin[3] = {0}, region[] = {4, 2, 1};
  float pair[2];
  CHECK(clEnqueueReadBufferRect(queue, x, CL_TRUE, origin, origin, region, 8, 0, 4, 0, pair, 0, NULL, NULL));
  printf("rectangle %.6f %.6f\n", pair[0], pair[1]);
  printf("input %d, next descriptor %d\n", getchar(), dup(0));
  fputs("to standard error\n", stderr);
  return 3;
}
