/* The few things about processes that libuv does not offer: file locks, seeing a file opened, dying with the parent,
   and catching a signal in a way that gives the previous handler back. */
#include "../base/base.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* core.lock_file(descriptor) -> whether it was free. The lock ends with the process, however that ends.
   Some clusters' file systems have no locks, and there every file counts as free. */
static int lock_file(lua_State *L) {
  lua_pushboolean(L, flock((int)luaL_checkinteger(L, 1), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
  return 1;
}

/* core.watch_opens(path) -> a descriptor that has something to read once any process has opened the file, or nil. */
static int watch_opens(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  int descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (inotify_add_watch(descriptor, path, IN_OPEN) < 0) {
    close(descriptor);
    return 0;
  }
  lua_pushinteger(L, descriptor);
  return 1;
}

/* core.tether() makes this process a worker. Call it before a driver starts threads, so that they inherit the mask. */
static int tether(lua_State *L) {
  /* Only SIGKILL ends a process that is paused or inside an endless kernel. */
  if (prctl(PR_SET_PDEATHSIG, SIGKILL)) lucl_error(L, "cannot tie a worker to its parent: %s", strerror(errno));
  /* A batch system signals every process of a job. The parent decides what that means. */
  sigset_t polite;
  sigemptyset(&polite);
  sigaddset(&polite, SIGINT);
  sigaddset(&polite, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &polite, NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  return 0;
}

/* Handlers belong to the process, so this state cannot be kept per Lua state. */
static const int numbers[] = {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
static struct sigaction previous[LUCL_COUNT(numbers)];
static volatile sig_atomic_t caught;
static _Atomic int catchers;

/* A second signal goes to the earlier handler, so that a sweep stuck in the user's code can still be stopped. */
static void note(int number) {
  caught = 1;
  sigaction(number, &previous[number == SIGTERM], NULL);
}

/* core.catch_signals(terminate): notes SIGINT, and SIGTERM if asked. Failed writes return errors instead of killing. */
static int catch_signals(lua_State *L) {
  if (catchers++ > 0) return 0;
  caught = 0;
  for (size_t i = 0; i < LUCL_COUNT(numbers); i++) {
    bool stops = numbers[i] == SIGINT || numbers[i] == SIGTERM;
    bool wanted = numbers[i] != SIGTERM || lua_toboolean(L, 1);
    struct sigaction action = {.sa_handler = stops ? note : SIG_IGN, .sa_flags = SA_RESTART};
    sigaction(numbers[i], NULL, &previous[i]);
    if (wanted) sigaction(numbers[i], &action, NULL);
  }
  return 0;
}

/* core.release_signals() */
static int release_signals(lua_State *L) {
  (void)L;
  if (catchers == 0 || --catchers > 0) return 0;
  for (size_t i = 0; i < LUCL_COUNT(numbers); i++) sigaction(numbers[i], &previous[i], NULL);
  return 0;
}

/* core.caught_signal() -> boolean */
static int caught_signal(lua_State *L) {
  lua_pushboolean(L, caught);
  return 1;
}

/* core.terminal_width(descriptor) -> columns or nil. To tell that, libuv would make the descriptor non-blocking. */
static int terminal_width(lua_State *L) {
  struct winsize size = {0};
  if (ioctl((int)luaL_checkinteger(L, 1), TIOCGWINSZ, &size) || !size.ws_col) {
    lua_pushnil(L);
    return 1;
  }
  lua_pushinteger(L, size.ws_col);
  return 1;
}

/* The next file to be opened would take a closed standard stream's number. libuv aborts on that, and whatever is
   printed would go into that file. A program that lucl runs still finds the stream closed. */
static void fill_standard_streams(void) {
  for (int descriptor = 0; descriptor <= 2; descriptor++)
    if (fcntl(descriptor, F_GETFD) == -1 && open("/dev/null", O_RDWR | O_CLOEXEC) == -1) return;
}

void lucl_open_process(lua_State *L) {
  fill_standard_streams();
  static const luaL_Reg functions[] = {{"lock_file", lock_file},
                                       {"watch_opens", watch_opens},
                                       {"tether", tether},
                                       {"catch_signals", catch_signals},
                                       {"release_signals", release_signals},
                                       {"caught_signal", caught_signal},
                                       {"terminal_width", terminal_width},
                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
