/* Capturing a launch. An argument is logged as its bytes and, where those are a handle that the program was given, as
   that object too: the kernel's signature decides later which it was. Memory goes to files beside the log. */
#include "plan.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

static _Atomic int64_t capture_count;

static void save_memory(launch_memory *self, const char *moment) {
  for (size_t i = 0; i < self->count && !self->problem; i++) {
    const memory *from = &self->items[i];
    if (!from->size) continue;
    char suffix[64];
    snprintf(suffix, sizeof suffix, "%lld.%zu.%s", (long long)self->number, i + 1, moment);
    void *mapped = log_attachment(suffix, from->size);
    if (!mapped) {
      fail(self, SYSTEM_ERROR, errno);
      return;
    }
    check(self, read_memory(self->queue, from, mapped));
    munmap(mapped, from->size);
  }
}

static void log_argument(const launch_memory *self, const argument *given) {
  void *handle = handle_in(given);
  text bytes = given->bytes ? (text){given->bytes, given->size} : text_of("");
  const cl_uint *sampler = find_sampler(handle);
  size_t first = handle ? first_use(self, handle) : self->count;
  if (first < self->count) {
    memory found = self->items[first];
    log_write(RECORD_ARGUMENT,
              NUMBERS(self->number, MEMORY_OBJECT, found.size, first + 1,
                      (intptr_t)(found.parent ? found.parent : handle), found.offset, found.type,
                      found.format.image_channel_order, found.format.image_channel_data_type, found.region[0],
                      found.region[1], found.region[2]),
              TEXTS(bytes));
  } else if (sampler) {
    log_write(RECORD_ARGUMENT, NUMBERS(self->number, SAMPLER, given->size, sampler[0], sampler[1], sampler[2]),
              TEXTS(bytes));
  } else {
    log_write(RECORD_ARGUMENT, NUMBERS(self->number, given->kind, given->size), TEXTS(bytes));
  }
}

launch_memory *begin_capture(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after) {
  launch_memory *self = await_arguments(queue, kernel, count, after);
  if (!self) return NULL;
  self->number = ++capture_count;
  for (size_t i = 0; i < self->count; i++) log_argument(self, &self->arguments->items[i]);
  save_memory(self, "before");
  return self;
}

void end_capture(launch_memory *self, const command *launch, const plan_entry *entry, cl_int status) {
  await_launch(self, status);
  save_memory(self, "after");
  log_write(RECORD_CAPTURE, NUMBERS(self->number, entry->number, launch->number, self->problem, self->detail),
            NO_TEXTS);
  free(self);
}
