/* A thread that feeds a pipe with the standard input: first what is saved of it, and then more, which it saves too.
   It reads only as the pipe empties, since the input may have no end. It stops only while it waits, so nothing that it
   has read is lost. */
#include "../base/base.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FEEDER "lucl.feeder"

typedef struct {
  pthread_t thread;
  int saved, pipe[2], stop; /* descriptors */
  int error;                /* from saving. The program still gets all its input */
  bool is_running, has_ended;
} feeder;

/* False once the thread must stop. */
static bool await(const feeder *self, int descriptor, short event) {
  struct pollfd watched[] = {{descriptor, event, 0}, {self->stop, POLLIN, 0}};
  return TEMP_FAILURE_RETRY(poll(watched, 2, -1)) > 0 && !watched[1].revents;
}

/* The input's bytes from `at`. None at its end, or once the thread must stop. */
static ssize_t next_bytes(feeder *self, char *bytes, size_t room, off_t at) {
  ssize_t count = self->error ? 0 : pread(self->saved, bytes, room, at);
  if (count < 0) self->error = errno;
  if (count != 0 || self->has_ended) return count;
  do {
    if (!await(self, STDIN_FILENO, POLLIN)) return 0;
    count = read(STDIN_FILENO, bytes, room);
  } while (count < 0 && errno == EAGAIN);
  self->has_ended = count <= 0;
  for (ssize_t done = 0, more = 0; done < count && !self->error; done += more) {
    more = pwrite(self->saved, bytes + done, (size_t)(count - done), at + done);
    if (more < 0) self->error = errno;
  }
  return count;
}

static void *feed(void *data) {
  feeder *self = data;
  char bytes[1 << 16];
  for (ssize_t at = 0, count = 0, done = 0; done == count; at += count) {
    count = next_bytes(self, bytes, sizeof bytes, at);
    if (count <= 0) break;
    for (done = 0; done < count && await(self, self->pipe[1], POLLOUT);) {
      ssize_t more = write(self->pipe[1], bytes + done, (size_t)(count - done));
      if (more > 0) done += more;
    }
  }
  close(self->pipe[1]);
  return NULL;
}

static int stop(lua_State *L) {
  feeder *self = luaL_checkudata(L, 1, FEEDER);
  if (!self->is_running) return 0;
  self->is_running = false;
  eventfd_write(self->stop, 1);
  pthread_join(self->thread, NULL);
  close(self->pipe[0]);
  close(self->stop);
  lua_pushboolean(L, self->has_ended);
  lua_pushstring(L, self->error ? strerror(self->error) : NULL);
  return 2;
}

static int start(lua_State *L) {
  feeder given = {.saved = (int)luaL_checkinteger(L, 1), .pipe = {-1, -1}, .has_ended = lua_toboolean(L, 2)};
  feeder *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = given;
  luaL_setmetatable(L, FEEDER);
  self->stop = eventfd(0, EFD_CLOEXEC);
  bool is_ready = self->stop >= 0 && pipe2(self->pipe, O_CLOEXEC) == 0 && !fcntl(self->pipe[1], F_SETFL, O_NONBLOCK);
  int error = is_ready ? lucl_start_thread(&self->thread, feed, self) : errno;
  if (error) {
    close(self->stop);
    close(self->pipe[0]);
    close(self->pipe[1]);
    lucl_error(L, "cannot repeat the standard input: %s", strerror(error));
  }
  self->is_running = true;
  lua_pushinteger(L, self->pipe[0]);
  return 2;
}

void lucl_open_feeder(lua_State *L) {
  luaL_newmetatable(L, FEEDER);
  lucl_set_function_field(L, "__gc", stop);
  lua_pop(L, 1);
  lucl_set_function_field(L, "start_feeder", start);
  lucl_set_function_field(L, "stop_feeder", stop);
}
