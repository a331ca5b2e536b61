/* Usage: STEP..., where a step is one of these, and N is a digit that names a loader.
     open N LIBRARY VENDORS  opens it, and prints its platform's name
     fill N                  fills a buffer, without releasing anything or waiting through OpenCL
     close N                 closes it, and keeps any other library from taking its address
     layers                  prints what a child would get as OPENCL_LAYERS */
#include "host.h"

#include <dlfcn.h>
#include <sys/mman.h>

#define CALL(name) ((__typeof__(&(name)))dlsym(loader, #name))

static cl_platform_id platform_of(void *loader) {
  cl_platform_id platform;
  CHECK(CALL(clGetPlatformIDs)(1, &platform, NULL));
  return platform;
}

static void *open_loader(const char *library, const char *vendors) {
  setenv("OCL_ICD_VENDORS", vendors, 1);
  void *loader = dlopen(library, RTLD_NOW | RTLD_DEEPBIND);
  if (!loader) exit(3);
  char name[256];
  CHECK(CALL(clGetPlatformInfo)(platform_of(loader), CL_PLATFORM_NAME, sizeof name, name, NULL));
  puts(name);
  return loader;
}

static void fill(void *loader) {
  CHECK(CALL(clGetDeviceIDs)(platform_of(loader), CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
  queue = CALL(clCreateCommandQueue)(context, device, 0, NULL);
  cl_mem buffer = CALL(clCreateBuffer)(context, 0, 64, NULL, NULL);
  cl_event event;
  CHECK(CALL(clEnqueueFillBuffer)(queue, buffer, "x", 1, 0, 64, 0, NULL, &event));
  CHECK(CALL(clFlush)(queue));
  for (cl_int status = CL_QUEUED; status > CL_COMPLETE; usleep(1000))
    CHECK(CALL(clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
}

static void close_loader(void *loader) {
  Dl_info found;
  dladdr(CALL(clFlush), &found);
  dlclose(loader);
  size_t size = (char *)found.dli_saddr - (char *)found.dli_fbase;
  if (mmap(found.dli_fbase, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) exit(4);
}

int main(int count, char **words) {
  void *loaders[10] = {0};
  for (int i = 1; i < count; i++) {
    const char *step = words[i];
    if (!strcmp(step, "layers")) {
      puts(getenv("OPENCL_LAYERS"));
      continue;
    }
    void **loader = &loaders[atoi(words[++i])];
    if (!strcmp(step, "fill")) fill(*loader);
    if (!strcmp(step, "close")) close_loader(*loader);
    if (strcmp(step, "open") != 0) continue;
    *loader = open_loader(words[i + 1], words[i + 2]);
    i += 2;
  }
}
