/* A signal that is sent to lucl alone must be passed on to the program. One that is sent to the process group, or to
   every process of a job, has reached the program already. Nothing in a signal tells which it was, so an idle process
   in the same group is asked whether it got the signal too.

   The witness also removes the run's folder if lucl dies first. */
#include "child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t lucl_fork(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pid_t pid = fork();
  if (pid != 0) pthread_sigmask(SIG_SETMASK, &before, NULL);
  return pid;
}

static void remove_folder(const char *path) {
  DIR *folder = opendir(path);
  if (!folder) return;
  for (const struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
  closedir(folder);
  rmdir(path);
}

/* pkill and killall choose by name or command line. They must choose the witness with the program, not with lucl. */
static void take_title(const char *title) {
  prctl(PR_SET_NAME, "signals");
  int file = open("/proc/self/cmdline", O_RDONLY);
  size_t room = 0;
  char bytes[4096];
  for (ssize_t count; (count = read(file, bytes, sizeof bytes)) > 0;) room += (size_t)count;
  if (room) strncpy(program_invocation_name, title, room - 1);
}

/* It must keep no pipe open, and no other witness's socket. */
static void close_all_but(int kept) {
  DIR *open_files = opendir("/proc/self/fd");
  for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
    int descriptor = (int)strtol(entry->d_name, NULL, 10);
    if (descriptor != kept && descriptor != dirfd(open_files)) close(descriptor);
  }
}

static _Noreturn void serve(int socket, const char *folder, const char *title) {
  take_title(title);
  close_all_but(socket);
  for (char signal; read(socket, &signal, 1) == 1;) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    char saw = false;
    while (sigtimedwait(&asked, NULL, &(struct timespec){0}) > 0) saw = true;
    send(socket, &saw, 1, MSG_NOSIGNAL);
  }
  remove_folder(folder);
  _exit(0);
}

bool lucl_witness_saw(const lucl_witness *self, int signal) {
  /* After SIGSTOP to the group and SIGCONT to lucl alone, it could not answer. */
  siginfo_t stop = {0};
  waitid(P_PID, (id_t)self->pid, &stop, WSTOPPED | WNOHANG);
  if (stop.si_pid) kill(self->pid, SIGCONT);
  char saw = false;
  if (send(self->socket, &(char){(char)signal}, 1, MSG_NOSIGNAL) == 1) TEMP_FAILURE_RETRY(read(self->socket, &saw, 1));
  return saw && !(stop.si_pid && signal == SIGCONT);
}

int lucl_close_witness(lua_State *L) {
  lucl_witness *self = luaL_checkudata(L, 1, LUCL_WITNESS);
  if (!self->folder[0]) return 0;
  remove_folder(self->folder);
  self->folder[0] = '\0';
  if (self->pid > 0) {
    kill(self->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(self->pid, NULL, 0));
  }
  close(self->socket);
  return 0;
}

int lucl_new_witness(lua_State *L) {
  size_t length;
  const char *folder = luaL_checklstring(L, 1, &length), *title = luaL_checkstring(L, 2);
  lucl_witness *self = lua_newuserdatauv(L, sizeof *self + length + 1, 0);
  memcpy(self->folder, folder, length + 1);
  int ends[2] = {-1, -1};
  self->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? lucl_fork() : -1;
  if (self->pid == 0) serve(ends[1], folder, title);
  int error = errno;
  close(ends[1]);
  self->socket = ends[0];
  luaL_setmetatable(L, LUCL_WITNESS);
  if (self->pid < 0) lucl_error(L, "cannot start a process: %s", strerror(error));
  return 1;
}
