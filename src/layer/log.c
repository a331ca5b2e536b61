/* Each process's log. It is written through a shared mapping, so a record costs no system call and outlasts a kill.
   No descriptor stays open, for the program to close or to find. */
#include "plan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define WINDOW ((size_t)64 << 10)
#define WIDEST ((size_t)1 << 20)                          /* the window grows with the log, up to this */
#define SPARE (sizeof(record_head) + 2 * sizeof(int64_t)) /* always left for RECORD_LOST */

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char path[PATH_MAX];
static char *window;
static size_t window_start, window_size, position; /* in the file */
static bool ended;

int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t thread_number(void) {
  static _Atomic int64_t threads;
  static _Thread_local int64_t number;
  if (!number) number = ++threads;
  return number;
}

/* The space is allocated first, since a store into a mapping on a full disk raises SIGBUS. The limit on a file's size
   is checked first, since exceeding it raises SIGXFSZ. */
void *map_file(const char *name, size_t start, size_t size) {
  int file = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return NULL;
  struct rlimit limit;
  int error = getrlimit(RLIMIT_FSIZE, &limit) == 0 && start + size > limit.rlim_cur ? EFBIG : EINTR;
  while (error == EINTR) error = posix_fallocate(file, (off_t)start, (off_t)size);
  void *mapped = error ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)start);
  if (!error) error = errno;
  close(file);
  errno = error;
  return mapped == MAP_FAILED ? NULL : mapped;
}

/* The size goes in last, so that a record cut short by a kill reads as the log's end. */
static inline void put(record_head head, const int64_t *numbers, const text *texts, size_t text_count) {
  record_head *record = (record_head *)(window + position - window_start);
  record->type = head.type;
  record->count = head.count;
  char *at = mempcpy(record + 1, numbers, head.count * sizeof *numbers);
  for (size_t i = 0; i < text_count; i++) {
    at = mempcpy(at, &(uint32_t){texts[i].size}, sizeof(uint32_t));
    at = mempcpy(at, texts[i].bytes, texts[i].size);
  }
  atomic_signal_fence(memory_order_release);
  record->size = head.size;
  position += head.size;
}

static void give_up(int error) {
  if (window && !ended) put((record_head){SPARE, RECORD_LOST, 2}, (const int64_t[]){error, now()}, NO_TEXTS);
  ended = true;
}

static bool move_window(size_t size) {
  int saved = errno;
  size_t start = position / WINDOW * WINDOW;
  size_t length = ((position - start + size + SPARE) / WINDOW + 1) * WINDOW;
  length += start < WIDEST ? start : WIDEST - WINDOW;
  char *mapped = map_file(path, start, length);
  if (mapped) {
    if (window) munmap(window, window_size);
    window = mapped;
    window_start = start;
    window_size = length;
  } else {
    give_up(errno);
  }
  errno = saved;
  return !ended;
}

static inline bool make_room(size_t size) {
  if (ended || position > LARGEST_LOG) return false;
  return position + size + SPARE <= window_start + window_size || move_window(size);
}

static inline void append(record_type type, const int64_t *numbers, size_t count, const text *texts,
                          size_t text_count) {
  size_t size = sizeof(record_head) + count * sizeof *numbers;
  for (size_t i = 0; i < text_count; i++) size += sizeof(uint32_t) + texts[i].size;
  size = (size + 7) / 8 * 8;
  if (size > UINT32_MAX) give_up(EFBIG);
  if (make_room(size)) put((record_head){size, type, count}, numbers, texts, text_count);
}

static void open_log(void) {
  int64_t began = now();
  snprintf(path, sizeof path, "%s/%lld-%d.log", settings.folder, (long long)began, (int)getpid());
  if (!make_room(sizeof LOG_MAGIC)) return;
  memcpy(window, LOG_MAGIC, sizeof LOG_MAGIC);
  position = sizeof LOG_MAGIC;
  append(RECORD_PROCESS, NUMBERS(getpid(), began), TEXTS(text_of(program_invocation_short_name)));
}

void log_write(record_type type, const int64_t *numbers, size_t count, const text *texts, size_t text_count) {
  if (!settings.sample) return;
  pthread_mutex_lock(&log_lock);
  if (!path[0]) open_log();
  append(type, numbers, count, texts, text_count);
  pthread_mutex_unlock(&log_lock);
}

void log_give_up(int error) {
  pthread_mutex_lock(&log_lock);
  give_up(error);
  pthread_mutex_unlock(&log_lock);
}

const char *log_path(void) { return path; }

static void lock_log(void) { pthread_mutex_lock(&log_lock); }
static void unlock_log(void) { pthread_mutex_unlock(&log_lock); }

/* A forked child shares the mapping, so it starts a log of its own at its first record. */
static void leave_parent_log(void) {
  if (window) munmap(window, window_size);
  window = NULL;
  window_start = window_size = position = 0;
  path[0] = '\0';
  ended = false;
  unlock_log();
}

void log_start(void) {
  open_log();
  pthread_atfork(lock_log, unlock_log, leave_parent_log);
}
