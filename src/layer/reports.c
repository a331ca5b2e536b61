/* The reports of checked launches. The driver reads each straight into a mapped file, LOG.recent, so nothing waits for
   it and a crash does not lose it. A chunk of that file is used again once all its reports have arrived and have been
   added to LOG.earlier, without their final zeros. */
#include "checking.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define CHUNK (2 * LARGEST_REPORT)
#define EACH_REPORT(at, in)                                                                                            \
  for (report * (at) = (report *)(in)->bytes; (at)->command; (at) = (report *)((at)->words + (at)->count))

typedef struct chunk {
  char *bytes;
  size_t used;
  struct chunk *next;
} chunk;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static chunk *chunks, *current;
static pid_t owner; /* a forked child has files of its own */

static const char *file_path(char path[PATH_MAX], const char *ending) {
  snprintf(path, PATH_MAX, "%s.%s", log_path(), ending);
  return path;
}

static bool has_arrived(const report *self) {
  for (size_t i = 0; i < self->count; i++)
    if (self->words[i] == AWAITED) return false;
  return true;
}

void cancel_report(report *self, int64_t outcome, cl_int status) {
  self->outcome = outcome;
  self->status = status;
  for (size_t i = 0; i < self->count; i++) self->words[i] = 0;
}

static bool empty_chunk(chunk *self) {
  EACH_REPORT(at, self) if (!has_arrived(at)) return false;
  FILE *file = fopen(file_path((char[PATH_MAX]){0}, "earlier"), "abe");
  if (!file) return false;
  EACH_REPORT(at, self) {
    report head = *at;
    while (head.count && !at->words[head.count - 1]) head.count--;
    fwrite(&head, sizeof head, 1, file);
    fwrite(at + 1, sizeof *at->words, head.count, file);
  }
  fclose(file);
  memset(self->bytes, 0, self->used);
  self->used = 0;
  return true;
}

static chunk *find_chunk(void) {
  size_t count = 0;
  for (chunk *at = chunks; at; at = at->next, count++)
    if (empty_chunk(at)) return at;
  char *bytes = map_file(file_path((char[PATH_MAX]){0}, "recent"), count * CHUNK, CHUNK);
  chunk *added = bytes ? malloc(sizeof *added) : NULL;
  if (!added) return NULL;
  *added = (chunk){bytes, 0, chunks};
  return chunks = added;
}

report *add_report(const report *head) {
  size_t size = sizeof *head + head->count * sizeof *head->words;
  pthread_mutex_lock(&lock);
  if (owner != getpid()) chunks = current = NULL, owner = getpid();
  if (!current || current->used + size + sizeof *head > CHUNK) current = find_chunk();
  report *self = current ? (report *)(current->bytes + current->used) : NULL;
  if (self) {
    for (size_t i = 0; i < head->count; i++) self->words[i] = AWAITED;
    *self = *head;
    current->used += size;
  }
  pthread_mutex_unlock(&lock);
  return self;
}
