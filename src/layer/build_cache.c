/* Builds a stand-in's program, through a cache of binaries. An item is a file named after its key, which holds a digest
   of the key and the bytes, and then the bytes. It is written under another name and renamed, so runs can share the
   folder. layer/build_cache.lua makes the folder, and removes the items that were used longest ago. */
#include "variants.h"

#include "../device/quirks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *cache_folder;

static const char *item_path(char path[PATH_MAX], uint64_t key) {
  snprintf(path, PATH_MAX, "%s/%016" PRIx64, cache_folder, key);
  return path;
}

/* The digest is checked because PoCL crashes on a damaged binary. */
char *read_cache(uint64_t key, size_t *size) {
  int file = cache_folder ? open(item_path((char[PATH_MAX]){0}, key), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file < 0) return NULL;
  struct stat status;
  uint64_t expected = 0;
  bool has_head = fstat(file, &status) == 0 && read(file, &expected, sizeof expected) == sizeof expected;
  *size = has_head ? (size_t)status.st_size - sizeof expected : 0;
  char *bytes = *size ? malloc(*size) : NULL;
  bool is_sound = bytes && read(file, bytes, *size) == (ssize_t)*size && digest(key, bytes, *size) == expected;
  if (is_sound) futimens(file, NULL);
  close(file);
  if (is_sound) return bytes;
  free(bytes);
  return NULL;
}

void write_cache(uint64_t key, const void *bytes, size_t size) {
  if (!cache_folder) return;
  char draft[PATH_MAX];
  snprintf(draft, sizeof draft, "%s/%x.%" PRIx64, cache_folder, (unsigned)getpid(), (uint64_t)now());
  uint64_t sum = digest(key, bytes, size);
  char *file = map_file(draft, 0, sizeof sum + size);
  if (file) {
    memcpy(mempcpy(file, &sum, sizeof sum), bytes, size);
    munmap(file, sizeof sum + size);
  }
  if (!file || rename(draft, item_path((char[PATH_MAX]){0}, key))) unlink(draft);
}

static uint64_t digest_info(uint64_t so_far, cl_device_id device, cl_device_info name) {
  char value[256] = "";
  driver.clGetDeviceInfo(device, name, sizeof value - 1, value, NULL);
  return digest(so_far, value, strlen(value));
}

uint64_t digest_device(cl_device_id device) {
  return digest_info(digest_info(DIGEST_START, device, CL_DEVICE_NAME), device, CL_DRIVER_VERSION);
}

/* Returns the program, or releases it after a failure. The source has a pragma for drivers that cannot be given -w. */
static cl_program build(cl_program program, const recipe *from, cl_device_id device, cl_int *status) {
  if (!program) return NULL;
  lucl_quirks quirks;
  lucl_read_quirks(&quirks, device, driver.clGetDeviceInfo, driver.clGetPlatformInfo);
  const char *options = from->texts + (quirks.keeps_warning_options ? strlen("-w") : 0);
  *status = driver.clBuildProgram(program, 1, &device, options, NULL, NULL);
  if (*status != CL_SUCCESS) driver.clReleaseProgram(program);
  return *status == CL_SUCCESS ? program : NULL;
}

/* The driver lists a binary for each device of the context. All but the one that was built are empty. */
static void save_binary(uint64_t key, cl_program program) {
  size_t sizes[MOST_DEVICES] = {0}, filled = 0, at = 0;
  unsigned char *binaries[MOST_DEVICES] = {0};
  if (driver.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &filled)) return;
  while (at + 1 < MOST_DEVICES && !sizes[at]) at++;
  binaries[at] = sizes[at] ? calloc(1, sizes[at]) : NULL;
  if (binaries[at] && !driver.clGetProgramInfo(program, CL_PROGRAM_BINARIES, filled, binaries, NULL))
    write_cache(key, binaries[at], sizes[at]);
  free(binaries[at]);
}

cl_program build_recipe(const recipe *self, cl_context context, cl_device_id device, cl_int *status) {
  uint64_t key =
      digest_info(digest(digest_device(device), &self->digest, sizeof self->digest), device, CL_DEVICE_VERSION);
  key = digest_option_variables(key);
  bool is_cached = self->is_cached && cache_folder;
  size_t size;
  char *binary = is_cached ? read_cache(key, &size) : NULL;
  cl_program program = binary ? driver.clCreateProgramWithBinary(context, 1, &device, &size,
                                                                 (const unsigned char **)&binary, NULL, status)
                              : NULL;
  program = build(program, self, device, status);
  free(binary);
  if (program) return program;
  const char *source = self->texts + strlen(self->texts) + 1;
  program = build(driver.clCreateProgramWithSource(context, 1, &source, NULL, status), self, device, status);
  if (program && is_cached) save_binary(key, program);
  return program;
}
