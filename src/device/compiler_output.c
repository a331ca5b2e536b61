/* Keeps a compiler's "2 errors generated." off standard error. The clang inside a driver writes that line straight to
   descriptor 2, and no build option stops it on every driver. So the descriptor points at a file in memory during a
   build, and all other lines are passed on when the build ends, crashes or calls exit. */
#include "device.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static const int crash_signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL};

/* A process has one standard error, so this state is shared by all Lua states. One build at a time owns it. */
static atomic_flag is_owned = ATOMIC_FLAG_INIT;
static _Atomic int real_stderr = -1; /* -1 unless it is diverted */
static int held_output;
static pid_t owner;
static struct sigaction previous_actions[LUCL_COUNT(crash_signals)];

static bool is_chatter(const char *line, size_t length) {
  static const char *const endings[] = {" error generated.\n", " errors generated.\n", " warning generated.\n",
                                        " warnings generated.\n"};
  for (size_t i = 0; i < LUCL_COUNT(endings) && *line >= '1' && *line <= '9'; i++) {
    size_t size = strlen(endings[i]);
    if (length > size && memcmp(line + length - size, endings[i], size) == 0) return true;
  }
  /* NVIDIA says this of its own list of headers, which clang removes where one is missing. The build's error names it.
   */
  return length > 21 && memcmp(line, "Could not open file: ", 21) == 0 && memmem(line, length, "/dep-", 5);
}

static void pass_on(int file) {
  off_t size = lseek(file, 0, SEEK_END);
  char *text = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  if (text == MAP_FAILED) return;
  for (const char *line = text, *end = text + size; line < end;) {
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    size_t length = (size_t)((newline ? newline + 1 : end) - line);
    ssize_t done = is_chatter(line, length) ? (ssize_t)length : write(STDERR_FILENO, line, length);
    if (done <= 0) break;
    line += done;
  }
  munmap(text, (size_t)size);
}

/* Also runs in a signal handler, and at exit. */
__attribute__((destructor)) static void restore_stderr(void) {
  int real = atomic_exchange(&real_stderr, -1);
  if (real < 0) return;
  for (size_t i = 0; i < LUCL_COUNT(crash_signals); i++) sigaction(crash_signals[i], &previous_actions[i], NULL);
  if (getpid() != owner) return; /* a child of the driver, whose parent will pass the text on */
  dup2(real, STDERR_FILENO);
  close(real);
  pass_on(held_output);
  close(held_output);
}

/* A fault happens again on return, and then reaches the previous handler. A signal that was sent must be sent again. */
static void on_crash(int number, siginfo_t *info, void *context) {
  (void)context;
  restore_stderr();
  if (info->si_code <= 0) raise(number);
}

bool lucl_hold_stderr(void) {
  if (atomic_flag_test_and_set(&is_owned)) return false;
  int real = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  held_output = real < 0 ? -1 : memfd_create("stderr", MFD_CLOEXEC);
  if (held_output < 0) {
    if (real >= 0) close(real);
    return true;
  }
  owner = getpid();
  struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
  for (size_t i = 0; i < LUCL_COUNT(crash_signals); i++) sigaction(crash_signals[i], &action, &previous_actions[i]);
  real_stderr = real;
  dup2(held_output, STDERR_FILENO);
  return true;
}

void lucl_release_stderr(bool is_held) {
  if (!is_held) return;
  restore_stderr();
  atomic_flag_clear(&is_owned);
}
