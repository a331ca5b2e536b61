/* Programs and kernels. A program's key is a digest of its source and options, or of the binary that it came from. */
#include "checking.h"

#include "../device/quirks.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

typedef enum { FROM_UNKNOWN, FROM_SOURCE, FROM_BINARY, FROM_IL, FROM_PARTS } program_origin;

typedef struct {
  int64_t id;
  program_origin origin;
  uint64_t content, key;
} program_record;

typedef void (*build_callback)(cl_program, void *);

static map programs, kernels;
static _Atomic int64_t program_count, kernel_count;
static _Atomic bool has_build_callback; /* in which the layer must not start a build of its own */

static program_record get_program(cl_program handle) {
  const program_record *found = map_get(&programs, (uintptr_t)handle);
  return found ? *found : (program_record){0};
}

static void set_program(cl_program handle, program_record program) {
  program_record *kept = map_record(&programs, (uintptr_t)handle, sizeof *kept);
  if (kept) *kept = program;
}

static program_record add_program(cl_program handle, cl_context context, program_origin origin, uint64_t content,
                                  text source) {
  program_record program = {.id = ++program_count, .origin = origin, .content = content, .key = content};
  if (origin == FROM_BINARY) program.key = recall_binary(content);
  hold_program(handle, 1);
  log_write(RECORD_PROGRAM, NUMBERS(program.id, origin, content, (intptr_t)context), TEXTS(source));
  set_program(handle, program);
  return program;
}

static cl_program create_with_source(cl_context context, cl_uint count, const char **strings, const size_t *lengths,
                                     cl_int *status) {
  cl_program handle = logged.clCreateProgramWithSource(context, count, strings, lengths, status);
  if (!handle) return NULL;
  size_t size = 0;
  for (cl_uint i = 0; i < count; i++) size += lengths && lengths[i] ? lengths[i] : strlen(strings[i]);
  char *joined = malloc(size + 1);
  if (!joined) {
    add_program(handle, context, FROM_UNKNOWN, 0, text_of(""));
    return handle;
  }
  char *end = joined;
  for (cl_uint i = 0; i < count; i++)
    end = mempcpy(end, strings[i], lengths && lengths[i] ? lengths[i] : strlen(strings[i]));
  add_program(handle, context, FROM_SOURCE, digest(DIGEST_START, joined, size), (text){joined, size});
  free(joined);
  return handle;
}

static cl_program create_with_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries, cl_int *statuses,
                                     cl_int *status) {
  cl_program handle = logged.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, status);
  if (handle) add_program(handle, context, FROM_BINARY, digest(DIGEST_START, binaries[0], sizes[0]), text_of(""));
  return handle;
}

static cl_program create_with_il(cl_context context, const void *il, size_t size, cl_int *status) {
  cl_program handle = logged.clCreateProgramWithIL(context, il, size, status);
  if (handle) add_program(handle, context, FROM_IL, digest(DIGEST_START, il, size), text_of(""));
  return handle;
}

static cl_program create_with_built_in_kernels(cl_context context, cl_uint count, const cl_device_id *devices,
                                               const char *names, cl_int *status) {
  cl_program handle = logged.clCreateProgramWithBuiltInKernels(context, count, devices, names, status);
  if (handle) add_program(handle, context, FROM_UNKNOWN, 0, text_of(""));
  return handle;
}

/* Logs the binaries that the program takes for its cache, by which one that it loads is traced to its source. */
static cl_int get_program_info(cl_program handle, cl_program_info name, size_t room, void *value, size_t *size) {
  cl_int status = logged.clGetProgramInfo(handle, name, room, value, size);
  size_t sizes[MOST_DEVICES];
  size_t filled = 0;
  if (status != CL_SUCCESS || name != CL_PROGRAM_BINARIES || !value) return status;
  if (driver.clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &filled)) return status;
  unsigned char **binaries = value;
  for (size_t i = 0; i < filled / sizeof *sizes && i < room / sizeof *binaries; i++) {
    if (!binaries[i] || !sizes[i]) continue;
    uint64_t binary = digest(DIGEST_START, binaries[i], sizes[i]);
    log_write(RECORD_BINARY, NUMBERS(get_program(handle).id, binary), NO_TEXTS);
    remember_binary(binary, get_program(handle).key);
  }
  return status;
}

uint64_t digest_option_variables(uint64_t so_far) {
  static const char *const variables[] = {LUCL_OPTION_VARIABLES(LUCL_VARIABLE_NAME)};
  for (size_t i = 0; i < COUNT(variables); i++) {
    text words = text_of(getenv(variables[i]));
    so_far = digest(so_far, words.bytes, words.size);
  }
  return so_far;
}

/* Call it before the build, whose callback may already launch a kernel. */
static program_record set_key(cl_program handle, uint64_t content, const char *options) {
  program_record program = get_program(handle);
  text words = text_of(options);
  if (program.origin != FROM_BINARY)
    program.key = digest_option_variables(digest(content, words.bytes, words.size + 1));
  check_variant_headers(program.key);
  set_program(handle, program);
  return program;
}

static void log_build(const char *call, program_record program, int64_t began, cl_int status,
                      const cl_device_id *devices, const char *options) {
  char folder[PATH_MAX];
  intptr_t device = status == CL_SUCCESS && devices ? (intptr_t)devices[0] : 0;
  log_write(RECORD_BUILD, NUMBERS(program.id, program.key, began, now(), thread_number(), status, device),
            TEXTS(text_of(call), text_of(options), text_of(getcwd(folder, sizeof folder))));
}

static bool leaves_devices_out(cl_program handle, cl_uint count) {
  cl_uint all = 0;
  driver.clGetProgramInfo(handle, CL_PROGRAM_NUM_DEVICES, sizeof all, &all, NULL);
  return count > 0 && count < all;
}

static cl_int build_program(cl_program handle, cl_uint count, const cl_device_id *devices, const char *options,
                            build_callback callback, void *data) {
  if (callback) has_build_callback = true;
  program_record before = get_program(handle);
  program_record program = set_key(handle, before.content, options);
  if (before.key != before.content && before.key != program.key && leaves_devices_out(handle, count)) {
    program.key = 0; /* no one set of options describes it */
    set_program(handle, program);
  }
  int64_t began = now();
  cl_int status = logged.clBuildProgram(handle, count, devices, options, callback, data);
  if (status != CL_SUCCESS) set_program(handle, before); /* its kernels may live on */
  log_build("clBuildProgram", program, began, status, devices, options);
  return status;
}

static cl_int compile_program(cl_program handle, cl_uint count, const cl_device_id *devices, const char *options,
                              cl_uint header_count, const cl_program *headers, const char **names,
                              build_callback callback, void *data) {
  program_record program = get_program(handle);
  uint64_t content = program.content;
  for (cl_uint i = 0; headers && names && i < header_count; i++) {
    program_record header = get_program(headers[i]);
    text name = text_of(names[i]);
    content = digest(digest(content, name.bytes, name.size + 1), &header.content, sizeof header.content);
    log_write(RECORD_HEADER, NUMBERS(program.id, header.id), TEXTS(name));
  }
  program = set_key(handle, content, options);
  int64_t began = now();
  cl_int status =
      logged.clCompileProgram(handle, count, devices, options, header_count, headers, names, callback, data);
  log_build("clCompileProgram", program, began, status, devices, options);
  return status;
}

static cl_program link_program(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
                               cl_uint part_count, const cl_program *parts, build_callback callback, void *data,
                               cl_int *status) {
  cl_int own = CL_SUCCESS;
  if (!status) status = &own;
  if (callback) has_build_callback = true;
  int64_t began = now();
  cl_program handle = logged.clLinkProgram(context, count, devices, options, part_count, parts, callback, data, status);
  if (!handle) return NULL;
  program_record program = add_program(handle, context, FROM_PARTS, 0, text_of(""));
  uint64_t content = DIGEST_START;
  for (cl_uint i = 0; i < part_count; i++) {
    program_record part = get_program(parts[i]);
    content = digest(content, &part.key, sizeof part.key);
    log_write(RECORD_PART, NUMBERS(program.id, part.id), NO_TEXTS);
  }
  log_build("clLinkProgram", set_key(handle, content, options), began, *status, devices, options);
  return handle;
}

static kernel_record *add_kernel(cl_kernel handle) {
  cl_program owner = program_of(handle);
  size_t size;
  if (!owner || driver.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size)) return NULL;
  char *name = calloc(size + 1, 1);
  if (!name) {
    log_give_up(ENOMEM);
    return NULL;
  }
  driver.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
  program_record program = get_program(owner);
  kernel_record *kernel = map_record(&kernels, (uintptr_t)handle, sizeof *kernel);
  pthread_mutex_lock(&state_lock);
  if (kernel && !kernel->id) {
    kernel->program = program.key;
    kernel->name = digest(DIGEST_START, name, strlen(name));
    kernel->owner = owner;
    kernel->arguments = find_arguments(handle);
    kernel->id = ++kernel_count;
    log_write(RECORD_KERNEL, NUMBERS(kernel->id, program.id), TEXTS(text_of(name)));
  }
  pthread_mutex_unlock(&state_lock);
  free(name);
  return kernel;
}

/* A kernel is described at its first launch. */
kernel_record *find_kernel(cl_kernel handle) {
  kernel_record *kernel = map_get(&kernels, (uintptr_t)handle);
  return (kernel && kernel->id) || !handle ? kernel : add_kernel(handle);
}

/* Forgets the released kernel that had this address. */
static cl_kernel reset_kernel(cl_kernel handle, cl_kernel from) {
  kernel_record *kernel = map_get(&kernels, (uintptr_t)handle);
  if (kernel) *kernel = (kernel_record){0};
  if (handle && (settings.sample || has_variants)) reset_arguments(handle, from);
  if (handle && has_variants) add_routes(find_kernel(handle), !has_build_callback);
  if (handle && (has_variants || check_folder)) hold_kernel(handle, 1);
  return handle;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status) {
  return reset_kernel(logged.clCreateKernel(program, name, status), NULL);
}

static cl_kernel clone_kernel(cl_kernel from, cl_int *status) {
  return reset_kernel(logged.clCloneKernel(from, status), from);
}

static cl_int create_kernels(cl_program program, cl_uint room, cl_kernel *made, cl_uint *count) {
  cl_uint own = 0;
  if (made && !count) count = &own;
  cl_int status = logged.clCreateKernelsInProgram(program, room, made, count);
  for (cl_uint i = 0; status == CL_SUCCESS && made && i < *count && i < room; i++) reset_kernel(made[i], NULL);
  return status;
}

void hook_programs(cl_icd_dispatch *table) {
  table->clCreateProgramWithSource = create_with_source;
  table->clCreateProgramWithBinary = create_with_binary;
  table->clCreateProgramWithIL = create_with_il;
  table->clCreateProgramWithBuiltInKernels = create_with_built_in_kernels;
  table->clBuildProgram = build_program;
  table->clCompileProgram = compile_program;
  table->clLinkProgram = link_program;
  table->clCreateKernel = create_kernel;
  table->clCloneKernel = clone_kernel;
  table->clCreateKernelsInProgram = create_kernels;
  if (settings.sample || has_variants) table->clGetProgramInfo = get_program_info;
}
