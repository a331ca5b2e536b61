/* Starts a user's program and stands in for it until it ends. The program inherits the process group, the descriptors,
   the signal mask and the ignored signals; libuv would reset the last two. It gets each signal that lucl is sent, once.
   lucl stops when the program is suspended, and the program dies if lucl is killed. */
#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* timeout, systemd and Slurm signal a job's processes one by one, so the witness is given this long to get its own. */
#define GRACE 50000 /* microseconds */
#define DEFERRAL "lucl.deferred_signals"

/* Handlers belong to the process, so this state cannot be kept per Lua state. */
static struct sigaction previous[NSIG];
static _Atomic int catchers[NSIG];
static _Atomic bool arrived[NSIG];
static sem_t wake_up;

static bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL || signal == SIGTRAP ||
         signal == SIGSYS;
}

static bool suspends(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

/* Of a pending suspension and a SIGCONT, the later one discards the earlier. */
static bool cancels(int a, int b) { return (a == SIGCONT && suspends(b)) || (b == SIGCONT && suspends(a)); }

static bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

static void note_arrival(int signal) {
  int error = errno;
  arrived[signal] = true;
  for (int other = SIGCONT; other <= SIGTTOU; other++)
    if (cancels(signal, other)) arrived[other] = false;
  sem_post(&wake_up);
  errno = error;
}

/* Calls nest. When the last one lets go of a signal, an arrival that nobody took has its usual effect. */
static void set_catching(bool is_on, bool with_suspension) {
  static const struct sigaction noting = {.sa_handler = note_arrival, .sa_flags = SA_RESTART};
  for (int signal = 1; signal < NSIG; signal++) {
    if (is_fault(signal) || (suspends(signal) && !with_suspension)) continue;
    if (is_on && catchers[signal]++ == 0) sigaction(signal, &noting, &previous[signal]);
    if (is_on || --catchers[signal] > 0) continue;
    sigaction(signal, &previous[signal], NULL);
    /* libuv's own children may have ended meanwhile. */
    if (atomic_exchange(&arrived[signal], false) || signal == SIGCHLD) kill(getpid(), signal);
  }
}

static int end_deferral(lua_State *L) {
  bool *is_open = luaL_checkudata(L, 1, DEFERRAL);
  if (*is_open) set_catching(false, false);
  *is_open = false;
  return 0;
}

static int defer_signals(lua_State *L) {
  *(bool *)lua_newuserdatauv(L, sizeof(bool), 0) = true;
  luaL_setmetatable(L, DEFERRAL);
  set_catching(true, false);
  return 1;
}

typedef struct {
  char **words, **environment;
  const char *folder;
  int stdio[3];
  bool ignores_interrupt;
  sigset_t mask;
  pid_t parent;
} start_settings;

static bool is_ignored(const start_settings *settings, int signal) {
  return previous[signal].sa_handler == SIG_IGN || (signal == SIGINT && settings->ignores_interrupt);
}

/* Runs in the child, and returns only on failure. */
static void become_program(const start_settings *settings) {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != settings->parent) return;
  int copies[3];
  for (int i = 0; i < 3; i++) copies[i] = fcntl(settings->stdio[i], F_DUPFD_CLOEXEC, 3);
  for (int i = 0; i < 3; i++)
    if (settings->stdio[i] != i && dup2(copies[i], i) < 0) return;
  if (settings->folder && chdir(settings->folder)) return;
  for (int number = 1; number < NSIG; number++)
    if (!is_fault(number)) signal(number, is_ignored(settings, number) ? SIG_IGN : SIG_DFL);
  sigprocmask(SIG_SETMASK, &settings->mask, NULL);
  environ = settings->environment;
  execvp(settings->words[0], settings->words);
}

/* Returns 0, or why the program could not be started. */
static int start_program(const start_settings *settings, pid_t *program) {
  int report[2], error = 0;
  if (pipe2(report, O_CLOEXEC)) return errno;
  *program = lucl_fork();
  if (*program == 0) {
    become_program(settings);
    _exit(write(report[1], &errno, sizeof errno) < 0 ? 126 : 127);
  }
  if (*program < 0) error = errno;
  close(report[1]);
  if (TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error)) > 0) TEMP_FAILURE_RETRY(waitpid(*program, NULL, 0));
  close(report[0]);
  return error;
}

typedef struct {
  const start_settings *settings;
  const lucl_witness *witness;
  pid_t pid;
  int stopped_by;
  bool interrupted, asked_to_suspend;
} child;

static bool witness_saw(const child *self, int signal) {
  if (lucl_witness_saw(self->witness, signal)) return true;
  usleep(GRACE);
  return lucl_witness_saw(self->witness, signal);
}

static void pass_signals_on(child *self) {
  for (int signal = 1; signal < NSIG; signal++) {
    if (!atomic_exchange(&arrived[signal], false) || signal == SIGCHLD) continue;
    if (asks_to_end(signal) && !is_ignored(self->settings, signal)) self->interrupted = true;
    if (suspends(signal) || signal == SIGCONT) self->asked_to_suspend = signal != SIGCONT;
    if (signal == SIGCONT) self->stopped_by = 0;
    bool saw = witness_saw(self, signal);
    if (saw) arrived[signal] = false; /* timeout signals its child and then the group */
    bool is_due = self->pid && (!saw || getpgid(self->pid) != getpgrp());
    for (int other = SIGCONT; other <= SIGTTOU; other++)
      if (cancels(signal, other) && arrived[other]) is_due = false;
    if (is_due) kill(self->pid, signal);
  }
}

static bool is_in_foreground(void) {
  int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (terminal < 0) return false;
  bool is = tcgetpgrp(terminal) == getpgrp();
  close(terminal);
  return is;
}

/* A shell sees a job as stopped only when lucl is. */
static void stop_with(int signal) {
  struct sigaction noting;
  sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &noting);
  if (!arrived[SIGCONT]) raise(signal);
  sigaction(signal, &noting, NULL);
}

/* Returns the wait status, or -1 with errno set. */
static int await_program(child *self, struct rusage *usage) {
  for (;;) {
    int status;
    pid_t changed = wait4(self->pid, &status, WNOHANG | WUNTRACED | WCONTINUED, usage);
    if (changed < 0) return -1;
    if (changed && (WIFEXITED(status) || WIFSIGNALED(status))) {
      self->pid = 0;
      pass_signals_on(self); /* takes the one that ended it */
      return status;
    }
    if (changed) self->stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    pass_signals_on(self);
    /* Whoever stops only the program, as cpulimit does, will also continue only the program. */
    if (self->stopped_by && (self->asked_to_suspend || is_in_foreground())) {
      stop_with(self->stopped_by);
      self->stopped_by = 0;
    }
    /* The time limit is for another thread that runs a program too, and takes this one's wake-up. */
    if (!changed) sem_timedwait(&wake_up, &(struct timespec){.tv_sec = time(NULL) + 2});
  }
}

/* A list's strings, which the list keeps alive. The array is left on the stack. */
static char **strings_of(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  size_t count = lua_rawlen(L, index);
  char **strings = lua_newuserdatauv(L, (count + 1) * sizeof *strings, 0);
  for (size_t i = 0; i < count; i++) {
    luaL_argcheck(L, lua_rawgeti(L, index, (lua_Integer)i + 1) == LUA_TSTRING, index, "expected a list of strings");
    strings[i] = (char *)lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  strings[count] = NULL;
  return strings;
}

static double seconds(struct timeval time) { return (double)time.tv_sec + 1e-6 * (double)time.tv_usec; }

static int run(lua_State *L) {
  enum { WITNESS = 1, WORDS, ENVIRONMENT, FOLDER, STDIO, IGNORES_INTERRUPT };
  lua_settop(L, IGNORES_INTERRUPT);
  start_settings settings = {strings_of(L, WORDS), strings_of(L, ENVIRONMENT), luaL_optstring(L, FOLDER, NULL),
                             .parent = getpid()};
  child self = {.settings = &settings, .witness = luaL_checkudata(L, WITNESS, LUCL_WITNESS)};
  luaL_argcheck(L, settings.words[0] && self.witness->folder[0], WORDS, "nothing to run");
  for (int i = 0; i < 3; i++) settings.stdio[i] = lua_geti(L, STDIO, i + 1) ? (int)lua_tointeger(L, -1) : i;

  set_catching(true, true);
  /* A shell ignores SIGINT and SIGQUIT together for a command in the background. */
  settings.ignores_interrupt =
      lua_isnil(L, IGNORES_INTERRUPT) ? previous[SIGQUIT].sa_handler == SIG_IGN : lua_toboolean(L, IGNORES_INTERRUPT);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, &settings.mask);
  /* The program cannot have had what the group was sent before it began. */
  for (int signal = 1; signal < NSIG; signal++)
    if (arrived[signal]) lucl_witness_saw(self.witness, signal);
  struct rusage usage = {0};
  int error = start_program(&settings, &self.pid);
  int status = error ? 0 : await_program(&self, &usage);
  if (status == -1) error = errno;
  pthread_sigmask(SIG_SETMASK, &settings.mask, NULL);
  set_catching(false, true);

  if (error) lucl_error(L, "cannot run %s: %s", settings.words[0], strerror(error));
  lua_pushinteger(L, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  if (WIFSIGNALED(status))
    lua_pushinteger(L, WTERMSIG(status));
  else
    lua_pushnil(L);
  lua_pushnumber(L, seconds(usage.ru_utime) + seconds(usage.ru_stime));
  lua_pushboolean(L, self.interrupted);
  return 4;
}

static void make_semaphore(void) { sem_init(&wake_up, 0, 0); }

void lucl_open_child(lua_State *L) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_semaphore);
  luaL_newmetatable(L, DEFERRAL);
  lucl_set_function_field(L, "__close", end_deferral);
  lucl_set_function_field(L, "__gc", end_deferral);
  luaL_newmetatable(L, LUCL_WITNESS);
  lucl_set_function_field(L, "__gc", lucl_close_witness);
  lua_newtable(L);
  lucl_set_function_field(L, "run", run);
  lucl_set_function_field(L, "close", lucl_close_witness);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 2);
  lucl_set_function_field(L, "defer_signals", defer_signals);
  lucl_set_function_field(L, "witness", lucl_new_witness);
}
