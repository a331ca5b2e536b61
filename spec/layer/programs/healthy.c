/* Usage: LAUNCHES STEPS [HOW], where HOW says how it ends, or what else it does. */
#include "host.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void look_up_extensions(void) {
  cl_platform_id platform;
  CHECK(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
  clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR");
  clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
  clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueNothingThatExists");
}

int main(int count, char **words) {
  if (count < 3) return 2;
  const char *how = count > 3 ? words[3] : "";
  start();
  cl_mem x = ramp(0, 4);
  cl_kernel kernel = churn(x, atoi(words[2]));
  for (int i = 0; !strcmp(how, "rebuild") && i < 2; i++) build(CHURN, NULL);
  CHECK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, 8, (float[]){0.25F, 0.5F}, 0, NULL, NULL));
  for (int i = 1; i <= atoi(words[1]); i++) {
    CHECK(launch(kernel, 4, 0));
    if (i % 1000 == 0) CHECK(clFinish(queue));
    if (i == 1000 && !strcmp(how, "full")) setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  }
  if (!strcmp(how, "variant")) {
    cl_kernel variant = kernel_of(build(CHURN, "-cl-mad-enable"), "churn");
    SET(variant, 0, x);
    SET(variant, 1, (cl_int){1});
    CHECK(launch(variant, 4, 0));
  }
  CHECK(clFinish(queue));
  if (!strcmp(how, "extension")) look_up_extensions();
  if (!strcmp(how, "kill")) raise(SIGKILL);
  if (!strcmp(how, "fork") && fork() == 0) _exit(clRetainContext(NULL) == CL_SUCCESS);
  if (!strcmp(how, "fork")) wait(NULL);
  printf("%.6f\n", first_of(x));
  fflush(stdout);
  if (!strcmp(how, "hang")) sleep(100);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (!strcmp(how, "memory")) fprintf(stderr, "%ld\n", usage.ru_maxrss);
  return !strcmp(how, "seven") ? 7 : 0;
}
