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
   series get ten times the allowance. A kernel's very first gets twenty times, so that others leave it some. */
#define FIRST_FEW 3

/* What the series of one kernel, program and device share. */
typedef struct {
  size_t captures; /* that are kept */
  bool was_launched, was_due;
  uint64_t first[64], varied; /* digests of its first launch's arguments, and the BIT of each that has differed */
} family;

struct series {
  family *kin;
  int64_t launches, next, stride; /* `next` is the launch that is due, from 1 */
  double work_items;              /* of all its launches */
  double captured_items;          /* of the last launch that was due */
  double pace;                    /* nanoseconds for a work-item there; more than any, until that is known */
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

static map all_series, families;
static series *newest;

bool start_spreading(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/used", settings.folder);
  used = map_file(path, 0, sizeof *used);
  if (used) atomic_compare_exchange_strong(&used->began, &(int64_t){0}, now());
  return used;
}

static uint64_t family_key(const kernel_record *kernel, const queue_record *queue) {
  return digest(kernel->name ^ queue->device, &kernel->program, sizeof kernel->program);
}

static series *add_series(uint64_t key, uint64_t kin_key) {
  family *kin = all_series.count < MOST_SERIES ? map_record(&families, kin_key, sizeof *kin) : NULL;
  series *self = kin ? map_record(&all_series, key, sizeof *self) : NULL;
  if (!self) return NULL;
  *self = (series){.kin = kin, .next = 1, .stride = 1, .pace = 1e15, .older = newest};
  return newest = self;
}

void note_varied(const command *launch) {
  const argument_list *list = find_arguments(launch->handle);
  family *kin = map_get(&families, family_key(launch->kernel, launch->queue));
  if (!list || !kin) return;
  pthread_mutex_lock(&state_lock);
  uint64_t known = kin->varied;
  for (size_t i = 0; i < list->count && i < COUNT(kin->first); i++) {
    const argument *given = &list->items[i];
    uint64_t value = digest(DIGEST_START, given->bytes, given->bytes ? given->size : 0);
    if (!kin->was_launched) kin->first[i] = value;
    if (kin->first[i] != value) kin->varied |= BIT(i);
  }
  kin->was_launched = true;
  uint64_t varied = kin->varied;
  pthread_mutex_unlock(&state_lock);
  if (varied != known) log_write(RECORD_VARIED, NUMBERS(launch->number, (int64_t)varied), NO_TEXTS);
}

static bool has_time(const series *self) {
  int64_t allowances = !self->kin->was_due ? 20 : self->count < FIRST_FEW ? 10 : 1;
  return used->delay < allowances * settings.allowance + (now() - used->began) / 4;
}

series *series_if_due(const kernel_record *kernel, const queue_record *queue, const launch_range *range) {
  uint64_t kernel_key = family_key(kernel, queue);
  uint64_t items = 1;
  for (size_t i = 0; i < range->dimensions; i++) items *= range->global[i];
  if (!items) return NULL;
  int size_class = (63 - __builtin_clzll(items)) / 2;
  uint64_t key = digest(kernel_key, &size_class, sizeof size_class);
  pthread_mutex_lock(&state_lock);
  series *self = map_get(&all_series, key);
  if (!self) self = add_series(key, kernel_key);
  if (self) self->work_items += (double)items;
  bool is_due = self && ++self->launches >= self->next && !self->is_busy && has_time(self);
  if (is_due) self->captured_items = (double)items;
  if (is_due) self->is_busy = self->kin->was_due = true;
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
    self->kin->captures -= self->kept[i].bytes > 0;
    self->bytes -= self->kept[i].bytes;
    used->bytes -= self->kept[i].bytes;
  }
  self->count = left;
  if (self->stride < self->launches) self->stride = 2 * self->stride + 1;
}

/* What a series' captures are worth for each byte of disk, when `taker` wants room for `bytes`. A kernel's only capture
   is worth more than any second one, since without it the kernel cannot be tried at all. Among those the time counts,
   as a slow kernel may have few work-items. */
static double worth(const series *self, const series *taker, int64_t bytes) {
  bool is_only = self->kin->captures == (self->kin == taker->kin ? 0 : 1);
  return (is_only ? 0x1p100 * self->pace : 1) * self->work_items / (double)(self->bytes + (self == taker ? bytes : 0));
}

bool reserve_room(series *self, int64_t bytes) {
  pthread_mutex_lock(&state_lock);
  while (used->bytes + bytes > settings.room && bytes <= settings.room) {
    series *least = self;
    for (series *other = newest; other; other = other->older)
      if (other != self && other->bytes && worth(other, self, bytes) < worth(least, self, bytes)) least = other;
    if (least == self && self->count < 2) break;
    thin_out(least);
  }
  bool fits = atomic_fetch_add(&used->bytes, bytes) + bytes <= settings.room;
  if (!fits) used->bytes -= bytes;
  pthread_mutex_unlock(&state_lock);
  return fits;
}

void add_to_series(series *self, int64_t number, int64_t bytes, int64_t delay, cl_event ended) {
  used->delay += delay;
  cl_ulong time = ended ? stamp_of(ended, CL_PROFILING_COMMAND_END) - stamp_of(ended, CL_PROFILING_COMMAND_START) : 0;
  pthread_mutex_lock(&state_lock);
  if (ended) self->pace = (double)(time + 1) / self->captured_items;
  if (self->count == MOST_KEPT) thin_out(self);
  self->kept[self->count].number = number;
  self->kept[self->count++].bytes = bytes;
  self->kin->captures += bytes > 0;
  self->bytes += bytes;
  self->next = self->launches + self->stride;
  self->is_busy = false;
  pthread_mutex_unlock(&state_lock);
}
