/* Where in the program a call was made. A place is a stack of return addresses, which layer/places.lua resolves.

   Unwinding takes microseconds, so it is done once for each place. That also finds the word of the stack in which each
   return address lies. A later call is from the same place if it starts at the same depth and those words are the same:
   each address that matches fixes the size of the next frame. */
#include "plan.h"

#include <errno.h>
#include <link.h>
#include <unwind.h>

#define MOST_FRAMES 32
#define MOST_PLACES 32767
#define BUCKETS 1024
#define READS_OTHER_FRAMES __attribute__((no_sanitize_address))

typedef struct {
  const uintptr_t *word;
  uintptr_t value;
} return_slot;

typedef struct stack {
  place found;
  struct stack *next;
  const uintptr_t *bottom;
  size_t count;
  return_slot slots[];
} stack;

typedef struct {
  const uintptr_t *floor; /* the words below it have been searched */
  size_t count;
  return_slot slots[MOST_FRAMES];
  int64_t numbers[1 + MOST_FRAMES]; /* the place's id, and an address within each frame's instruction */
  char *files[MOST_FRAMES];
} unwinding;

static stack *_Atomic buckets[BUCKETS];
static _Atomic int64_t place_count;

/* The top 16 bits of a saved address may hold a signature. */
READS_OTHER_FRAMES static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *data) {
  unwinding *self = data;
  int was_interrupted = 0;
  uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
  const uintptr_t *top = (const uintptr_t *)_Unwind_GetCFA(frame); // NOLINT(performance-no-int-to-ptr)
  if (top <= self->floor) return _URC_NO_REASON;
  const uintptr_t *word = top - 1;
  while (word > self->floor && (*word ^ address) << 16) word--;
  if (!address || (*word ^ address) << 16) return _URC_END_OF_STACK;
  self->floor = top;
  self->slots[self->count++] = (return_slot){word, *word};
  self->numbers[self->count] = (int64_t)address - !was_interrupted;
  return self->count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Turns the addresses that lie in this library into those of its file. */
static int claim_addresses(struct dl_phdr_info *library, size_t size, void *data) {
  (void)size;
  unwinding *self = data;
  for (size_t i = 0; i < self->count; i++) {
    uintptr_t address = self->numbers[i + 1] - library->dlpi_addr;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
      if (self->files[i] || part->p_type != PT_LOAD || address - part->p_vaddr >= part->p_memsz) continue;
      self->files[i] = realpath(library->dlpi_name[0] ? library->dlpi_name : "/proc/self/exe", NULL);
      self->numbers[i + 1] = (int64_t)address;
    }
  }
  return 0;
}

static void log_place(unwinding *self) {
  text files[MOST_FRAMES];
  dl_iterate_phdr(claim_addresses, self);
  for (size_t i = 0; i < self->count; i++) files[i] = text_of(self->files[i]);
  log_write(RECORD_PLACE, self->numbers, 1 + self->count, files, self->count);
  for (size_t i = 0; i < self->count; i++) free(self->files[i]);
}

__attribute__((noinline)) static stack *add_stack(const uintptr_t *bottom) {
  int saved = errno;
  unwinding seen = {.floor = bottom};
  _Unwind_Backtrace(add_frame, &seen);
  stack *made = malloc(sizeof *made + seen.count * sizeof *seen.slots);
  if (made) {
    *made = (stack){.found.id = ++place_count, .bottom = bottom, .count = seen.count};
    memcpy(made->slots, seen.slots, seen.count * sizeof *seen.slots);
    seen.numbers[0] = made->found.id;
    log_place(&seen);
  }
  errno = saved;
  return made;
}

__attribute__((noinline)) READS_OTHER_FRAMES place *find_place(void) {
  static place nowhere;
  const uintptr_t *bottom = __builtin_frame_address(0);
  stack *_Atomic *bucket = &buckets[(uintptr_t)bottom / 16 % BUCKETS];
  for (stack *known = *bucket; known; known = known->next) {
    if (known->bottom != bottom) continue;
    size_t same = 0;
    while (same < known->count && *known->slots[same].word == known->slots[same].value) same++;
    if (same == known->count) return &known->found;
  }
  stack *made = settings.sample && place_count < MOST_PLACES ? add_stack(bottom) : NULL;
  if (!made) return &nowhere;
  made->next = *bucket;
  while (!atomic_compare_exchange_weak(bucket, &made->next, made)) continue;
  return &made->found;
}
