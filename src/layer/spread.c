/* Chooses launches to capture that are spread evenly over a run whose length is not known.

   The launches of one kernel, program and device are a series if their numbers of work-items lie between the same two
   powers of 4, since a range may change at every launch. At first each of them is captured. Whenever a series has
   MOST_KEPT captures, half are removed and the stride between captures about doubles. So it keeps its first launch, one
   from the last quarter, and several between, and the number taken grows with the run's logarithm. */
#include "plan.h"

#include <limits.h>
#include <stdio.h>

#define MOST_KEPT 8
#define MOST_SERIES 65536
/* Captures may hold the program up for a quarter of its time so far, plus the plan's allowance. The first few of a
   series get ten times the allowance. */
#define FIRST_FEW 3

struct series {
  int64_t launches, next, stride; /* `next` is the launch that is due, from 1 */
  double work_items;              /* of all its launches */
  bool is_busy;                   /* a thread is capturing one of its launches */
  size_t count;
  struct {
    int64_t number, bytes;
  } kept[MOST_KEPT];
  int64_t bytes; /* of all that are kept */
  series *older;
};

/* All of a program's processes share this, through a file. */
static struct { _Atomic int64_t began, delay, bytes; } * used;

static map all_series;
static series *newest;

bool start_spreading(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/used", settings.folder);
  used = map_file(path, 0, sizeof *used);
  if (used) atomic_compare_exchange_strong(&used->began, &(int64_t){0}, now());
  return used;
}

static series *add_series(uint64_t key) {
  series *self = all_series.count < MOST_SERIES ? map_record(&all_series, key, sizeof *self) : NULL;
  if (!self) return NULL;
  *self = (series){.next = 1, .stride = 1, .older = newest};
  return newest = self;
}

static bool has_time(const series *self) {
  return used->delay < (self->count < FIRST_FEW ? 10 : 1) * settings.allowance + (now() - used->began) / 4;
}

series *series_if_due(const kernel_record *kernel, const queue_record *queue, const launch_range *range) {
  uint64_t kernel_key = digest(kernel->name ^ queue->device, &kernel->program, sizeof kernel->program);
  uint64_t items = 1;
  for (size_t i = 0; i < range->dimensions; i++) items *= range->global[i];
  if (!items) return NULL;
  int size_class = (63 - __builtin_clzll(items)) / 2;
  uint64_t key = digest(kernel_key, &size_class, sizeof size_class);
  pthread_mutex_lock(&state_lock);
  series *self = map_get(&all_series, key);
  if (!self) self = add_series(key);
  if (self) self->work_items += (double)items;
  bool is_due = self && ++self->launches >= self->next && !self->is_busy && has_time(self);
  if (is_due) self->is_busy = true;
  pthread_mutex_unlock(&state_lock);
  return is_due ? self : NULL;
}

/* Removes one capture of each pair, or the only one. Which of the two it is alternates, and strides are odd, so that
   a kernel that takes turns between two phases is seen in both. */
static void thin_out(series *self) {
  size_t left = 0;
  for (size_t i = 0; i < self->count; i++) {
    if ((i % 4 == 0 || i % 4 == 3) && self->count > 1) {
      self->kept[left++] = self->kept[i];
      continue;
    }
    remove_capture_file(self->kept[i].number);
    self->bytes -= self->kept[i].bytes;
    used->bytes -= self->kept[i].bytes;
  }
  self->count = left;
  if (self->stride < self->launches) self->stride = 2 * self->stride + 1;
}

/* The work-items launched for each byte of disk. It stands in for the share of the time, which is not known yet. */
static double worth(const series *self, int64_t more_bytes) {
  return self->work_items / (double)(self->bytes + more_bytes);
}

bool reserve_room(series *self, int64_t bytes) {
  pthread_mutex_lock(&state_lock);
  while (used->bytes + bytes > settings.room && bytes <= settings.room) {
    series *least = self;
    for (series *other = newest; other; other = other->older)
      if (other != self && other->bytes && worth(other, 0) < worth(least, least == self ? bytes : 0)) least = other;
    if (least == self && self->count < 2) break;
    thin_out(least);
  }
  bool fits = atomic_fetch_add(&used->bytes, bytes) + bytes <= settings.room;
  if (!fits) used->bytes -= bytes;
  pthread_mutex_unlock(&state_lock);
  return fits;
}

void add_to_series(series *self, int64_t number, int64_t bytes, int64_t delay) {
  used->delay += delay;
  pthread_mutex_lock(&state_lock);
  if (self->count == MOST_KEPT) thin_out(self);
  self->kept[self->count].number = number;
  self->kept[self->count++].bytes = bytes;
  self->bytes += bytes;
  self->next = self->launches + self->stride;
  self->is_busy = false;
  pthread_mutex_unlock(&state_lock);
}
