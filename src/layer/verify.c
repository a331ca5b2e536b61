/* Verifying another work-group size inside the program. The kernel is launched with that size, its memory is put back,
   and the program's own launch must then leave the same bytes. So the program goes on with its own results. */
#include "plan.h"

#include <errno.h>

#define ALLOWANCE 5000000000 /* nanoseconds for each entry in which every launch is verified */

/* Past the allowance, an entry gets a tenth of the time, so that late launches are verified too. */
static bool is_due(plan_entry *entry) {
  int64_t none = 0;
  atomic_compare_exchange_strong(&entry->first_verified, &none, now());
  return entry->spent < ALLOWANCE + (now() - entry->first_verified) / 10;
}

/* Reads an argument's memory into `*place`, which is allocated at its first use. */
static void fetch(launch_memory *self, const memory *from, char **place) {
  if (!from->size || self->problem) return;
  if (!*place) *place = malloc(from->size);
  if (*place)
    check(self, read_memory(self->queue, from, *place));
  else
    fail(self, SYSTEM_ERROR, ENOMEM);
}

static bool differs(const launch_memory *self, const memory *item) {
  return item->size && !self->problem && memcmp(item->own, item->other, item->size) != 0;
}

launch_memory *begin_verifying(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after,
                               const launch_range *range, plan_entry *entry) {
  if (!is_due(entry)) {
    log_write(RECORD_SKIPPED, NUMBERS(entry->number), NO_TEXTS);
    return NULL;
  }
  int64_t began = now();
  launch_memory *self = await_arguments(queue, kernel, count, after);
  if (!self) return NULL;
  self->began = began;
  memory *end = self->items + self->count;
  for (memory *item = self->items; item < end; item++) fetch(self, item, &item->own);
  if (self->problem) return self;
  await_launch(self, driver.clEnqueueNDRangeKernel(queue, kernel, range->dimensions, range->offset, range->global,
                                                   entry->local, 0, NULL, NULL));
  for (memory *item = self->items; item < end; item++) fetch(self, item, &item->other);
  for (memory *item = self->items; item < end; item++)
    if (item->size && (self->problem || differs(self, item))) check(self, write_memory(queue, item, item->own));
  return self;
}

void end_verifying(launch_memory *self, plan_entry *entry, cl_int status) {
  await_launch(self, status);
  for (size_t i = 0; i < self->count; i++) {
    memory *item = &self->items[i];
    fetch(self, item, &item->own);
    if (differs(self, item)) fail(self, OTHER_RESULTS, (int64_t)i + 1);
    free(item->own);
    free(item->other);
  }
  log_write(RECORD_VERIFIED, NUMBERS(entry->number, self->problem, self->detail), NO_TEXTS);
  entry->spent += now() - self->began;
  free(self);
}
