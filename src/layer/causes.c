/* What it takes to say afterwards why a call failed, or the process crashed. profile/causes.lua says it. */
#include "plan.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MOST_DETAILS 16
#define LONGEST_LOG ((size_t)1 << 20)

static void log_details(const char *call, cl_int code, int64_t command, const int64_t *details, size_t count,
                        const char *words) {
  int64_t numbers[5 + MOST_DETAILS] = {code, now(), thread_number(), command, find_place()->id};
  if (count) memcpy(numbers + 5, details, count * sizeof *details);
  log_write(RECORD_FAILURE, numbers, 5 + count, TEXTS(text_of(call), text_of(words)));
}

void log_failure(const char *call, cl_int code) { log_details(call, code, 0, NULL, 0, NULL); }

void log_failed_command(const command *self, cl_int code) {
  int64_t unset[MOST_DETAILS];
  size_t count = 0;
  const argument_list *list = find_arguments(self->handle);
  for (size_t i = 0; list && i < list->count && count < MOST_DETAILS; i++)
    if (list->items[i].kind == UNSET) unset[count++] = (int64_t)i;
  log_details(self->call, code, self->number, unset, count, NULL);
}

/* The log of the first device on which the build failed. The caller frees it. */
static char *read_build_log(cl_program program) {
  cl_device_id devices[64];
  size_t filled = 0, size = 0;
  driver.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, &filled);
  for (size_t i = 0; i < filled / sizeof(cl_device_id) && i < COUNT(devices); i++) {
    cl_build_status status = CL_BUILD_NONE;
    driver.clGetProgramBuildInfo(program, devices[i], CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL);
    driver.clGetProgramBuildInfo(program, devices[i], CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = status != CL_BUILD_SUCCESS && size > 1 ? calloc(size + 1, 1) : NULL;
    if (!log) continue;
    driver.clGetProgramBuildInfo(program, devices[i], CL_PROGRAM_BUILD_LOG, size, log, NULL);
    if (size > LONGEST_LOG) log[LONGEST_LOG] = '\0';
    return log;
  }
  return NULL;
}

/* Any argument may be garbage, so one is read only where the error code shows that the driver found it valid. */
void log_failed_call(const char *call, cl_int code, void *const *given, size_t count, void *result) {
  if (!settings.sample) return;
  int64_t details[MOST_DETAILS] = {0};
  memcpy(details, given, count * sizeof *details);
  char *words = NULL;
  if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_COMPILE_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS)
    words = strcmp(call, "clLinkProgram") ? read_build_log(given[0]) : NULL;
  if (code == CL_LINK_PROGRAM_FAILURE && result) words = read_build_log(result);
  if (code == CL_INVALID_KERNEL_NAME && strcmp(call, "clCreateKernel") == 0) {
    char names[4096] = "";
    driver.clGetProgramInfo(given[0], CL_PROGRAM_KERNEL_NAMES, sizeof names - 1, names, NULL);
    if (asprintf(&words, "%s\n%s", (const char *)given[1], names) < 0) words = NULL;
  }
  if (strcmp(call, "clSetKernelArg") == 0) {
    const kernel_record *kernel = code == CL_INVALID_KERNEL ? NULL : find_kernel(given[0]);
    details[0] = kernel ? kernel->id : 0;
  }
  if (strcmp(call, "clCreateSubBuffer") == 0 && given[3] && memory_id(given[0])) {
    const cl_buffer_region *region = given[3];
    memcpy(details, (int64_t[]){memory_id(given[0]), (int64_t)region->origin, (int64_t)region->size},
           3 * sizeof *details);
  }
  log_details(call, code, 0, details, count, words);
  free(words);
}

void log_limits(const command *launch) {
  size_t largest = 0, multiple = 0, required[3] = {0};
  cl_ulong local_memory = 0, private_memory = 0;
#define ASK(name, value)                                                                                               \
  driver.clGetKernelWorkGroupInfo(launch->handle, launch->queue->device_handle, name, sizeof(value), &(value), NULL)
  ASK(CL_KERNEL_WORK_GROUP_SIZE, largest);
  ASK(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, multiple);
  ASK(CL_KERNEL_LOCAL_MEM_SIZE, local_memory);
  ASK(CL_KERNEL_PRIVATE_MEM_SIZE, private_memory);
  ASK(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, required);
  log_write(
      RECORD_LIMITS,
      NUMBERS(launch->number, largest, multiple, local_memory, private_memory, required[0], required[1], required[2]),
      NO_TEXTS);
}

/* Logs where the fault was and what was running. That calls the driver, which may hang, so a timer sends the signal
   again after a second. A second arrival gives the first one a second to finish, and then ends the process. */
static void on_crash(int number) {
  static atomic_flag entered = ATOMIC_FLAG_INIT;
  timer_t timer;
  if (atomic_flag_test_and_set(&entered)) {
    sleep(1);
  } else if (!timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number},
                           &timer)) {
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 1}, NULL);
    bool is_programs_thread = driver_table;
    log_write(RECORD_CRASH, NUMBERS(number, now(), is_programs_thread ? find_place()->id : 0), NO_TEXTS);
    for (int tries = 0; !log_running() && !is_programs_thread && tries < 50; tries++) usleep(2000);
    collect_at_end();
  }
  /* The signal arrives again when this returns, so a core dump shows the fault itself. */
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_BLOCK, &only, NULL);
  signal(number, SIG_DFL);
  raise(number);
}

void watch_crashes(void) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL};
  for (size_t i = 0; i < COUNT(numbers); i++) {
    struct sigaction before;
    if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
      sigaction(numbers[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_NODEFER}, NULL);
  }
}

/* PoCL's LLVM puts a handler in front, which restores the one before it and lets the fault happen again. Until it has
   done so SA_RESETHAND leaves no handler, and a second thread of the same kernel would end the process unlogged. */
void keep_watching(void) {
  struct sigaction current;
  Dl_info library;
  if (sigaction(SIGSEGV, NULL, &current) || !(current.sa_flags & SA_RESETHAND)) return;
  void *handler;
  memcpy(&handler, &current.sa_handler, sizeof handler);
  if (!dladdr(handler, &library) || !strstr(library.dli_fname, "libLLVM")) return;
  current.sa_flags &= (int)~SA_RESETHAND;
  sigaction(SIGSEGV, &current, NULL);
}
