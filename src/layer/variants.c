/* Chooses the variant that takes a launch. layer/variants.lua writes the file that LUCL_VARIANTS names. Every process
   maps it, uses it in place, and counts in it what became of each launch, which outlasts a kill. */
#include "variants.h"

#include <sched.h>
#include <sys/stat.h>

#define MAGIC "lucl-variants\1\0"
#define AT(type, offset) ((const type *)((const char *)file + (offset)))
#define EACH(type, item, items)                                                                                        \
  for (const type *(item) = AT(type, (items).start); (item) < AT(type, (items).start) + (items).count; (item)++)

/* layer/variants.lua lists these in the same order. FELL_BACK counts the launches that no variant took. */
typedef enum {
  APPLIED,
  FELL_BACK,
  OTHER_PROGRAM,
  OTHER_DEVICE,
  OTHER_HEADERS,
  OTHER_RANGE,
  INDIVISIBLE,
  HIDDEN_ARGUMENTS,
  OTHER_SCALAR,
  OVERLAP,
  NOT_BUILT,
  REFUSED,
  OUTCOME_COUNT,
  UNJUDGED
} outcome;

/* The file's structs have only members of 64 bits. Offsets are from its start, and arguments count from 0. */
typedef struct {
  size_t start, count;
} list;

typedef struct {
  uint64_t digest; /* 0 stands for no file */
  size_t path;
} listed_header;

/* With a `size` of 0, this is the program's argument at `position`. With no `bytes`, it is local memory. */
typedef struct {
  size_t position, bytes, size;
} listed_value;

typedef struct {
  _Atomic int64_t counts[OUTCOME_COUNT], details[OUTCOME_COUNT]; /* a detail is a position from 1, or a status */
  uint64_t name, program, device;                                /* digests */
  list binaries, headers;
  /* What it assumes: */
  launch_range least, most;
  size_t least_items, most_items;
  list scalars, memory;
  size_t apart_count; /* so many of the first in `memory` overlap no other */
  /* What it launches: */
  size_t recipe, entry_point; /* 0 for the program's own kernel */
  list arguments;             /* with no start, the program's */
  launch_range range;         /* with no dimensions, only its local size counts */
  size_t order[3];
  int64_t keeps_local, is_padded;
  size_t coarsen[3]; /* of a padded range: how many of the program's work-items each one stands for */
} variant;

static struct {
  char magic[sizeof MAGIC];
  _Atomic int64_t process_count;
  size_t cache_folder, count;
  variant all[]; /* in the order of trial */
} * file;

/* One kernel's way to one variant. It keeps what the last launch found, since a driver's launch pushes the layer out of
   the processor's caches, and checking everything again would add a tenth to a tiny launch. */
typedef struct {
  variant *to;
  outcome by_range, by_arguments;
  cl_int detail;             /* for `by_arguments` */
  uint64_t scalars, memory;  /* BIT of each argument that it assumes something of */
  uint64_t unjudged, unsent; /* of each that was set since it was checked, and since the stand-in was given it */
  stand_in *borrowed;
  cl_kernel prepared; /* the stand-in's kernel, unless it refused an argument */
  launch_range range;
} route;

typedef struct routes {
  _Atomic bool is_busy; /* a launch is using them */
  _Atomic int references;
  cl_device_id device;
  size_t largest_group;
  uint64_t memory_changes;
  launch_range own; /* of the last launch */
  size_t count;
  route all[];
} routes;

bool has_variants;

static _Atomic bool *is_stale; /* for each variant: this process built its program with other headers */

void read_variants(void) {
  const char *path = getenv("LUCL_VARIANTS");
  struct stat status;
  file = path && stat(path, &status) == 0 ? map_file(path, 0, (size_t)status.st_size) : NULL;
  if (!file || memcmp(file->magic, MAGIC, sizeof MAGIC) != 0) return;
  file->process_count++;
  cache_folder = file->cache_folder ? AT(char, file->cache_folder) : NULL;
  is_stale = file->count ? calloc(file->count, sizeof *is_stale) : NULL;
  has_variants = is_stale;
}

static bool has_same_headers(const variant *self) {
  EACH(listed_header, header, self->headers) {
    if (digest_file(AT(char, header->path)) != header->digest) return false;
  }
  return true;
}

/* An entry's variants are neighbours and share one list of headers, which is then read once. */
void check_variant_headers(uint64_t program) {
  for (size_t i = 0; has_variants && i < file->count; i++) {
    const variant *self = &file->all[i];
    if (self->program != program) continue;
    bool is_checked = i > 0 && self[-1].program == program && self[-1].headers.start == self->headers.start;
    if (is_checked ? is_stale[i - 1] : !has_same_headers(self)) is_stale[i] = true;
  }
}

/* The key of an empty item in the cache. It says that the binary was built from what this variant was tuned for. */
static uint64_t mark_of(uint64_t binary, const variant *self) {
  uint64_t key = digest(binary, &self->program, sizeof self->program);
  EACH(listed_header, header, self->headers) key = digest(key, &header->digest, sizeof header->digest);
  return key;
}

void remember_binary(uint64_t binary, uint64_t program) {
  for (size_t i = 0; has_variants && i < file->count; i++)
    if (file->all[i].program == program && !is_stale[i]) write_cache(mark_of(binary, &file->all[i]), "", 1);
}

uint64_t recall_binary(uint64_t binary) {
  for (size_t i = 0; has_variants && i < file->count; i++) {
    char *mark = read_cache(mark_of(binary, &file->all[i]), &(size_t){0});
    bool is_known = mark && has_same_headers(&file->all[i]);
    free(mark);
    if (is_known) return file->all[i].program;
  }
  return binary;
}

static outcome judge_program(const variant *self, uint64_t program, uint64_t device) {
  bool is_binary = false;
  EACH(uint64_t, binary, self->binaries) is_binary |= *binary == program;
  if (self->program != program && !is_binary) return OTHER_PROGRAM;
  if (self->device != device) return OTHER_DEVICE;
  return !is_binary && is_stale[self - file->all] ? OTHER_HEADERS : APPLIED;
}

static bool borrow(route *self, const kernel_record *kernel, cl_int *status) {
  const recipe *from = AT(recipe, self->to->recipe);
  self->borrowed =
      borrow_stand_in(kernel->owner, kernel->routes->device, from, AT(char, self->to->entry_point), status);
  self->unsent = UINT64_MAX;
  return self->borrowed;
}

/* Stand-ins and verdicts are for one device. */
static void change_device(routes *self, cl_device_id device) {
  self->device = device;
  if (device) driver.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t), &self->largest_group, NULL);
  for (route *at = self->all; at < self->all + self->count; at++) {
    return_stand_in(at->borrowed);
    at->borrowed = NULL;
    at->by_range = UNJUDGED;
  }
}

void add_routes(kernel_record *kernel, bool build_now) {
  size_t count = 0;
  for (size_t i = 0; kernel && kernel->arguments && i < file->count; i++) count += file->all[i].name == kernel->name;
  routes *self = count ? calloc(1, sizeof *self + count * sizeof(route)) : NULL;
  if (!self) return;
  for (variant *to = file->all; to < file->all + file->count; to++) {
    if (to->name != kernel->name) continue;
    route *made = &self->all[self->count++];
    *made = (route){.to = to, .by_range = UNJUDGED, .by_arguments = UNJUDGED};
    EACH(listed_value, scalar, to->scalars) made->scalars |= BIT(scalar->position);
    EACH(size_t, position, to->memory) made->memory |= BIT(*position);
  }
  kernel->routes = self;
  kernel->arguments->skips_repeats = !settings.sample;
  cl_device_id devices[MOST_DEVICES];
  if (!build_now || driver.clGetProgramInfo(kernel->owner, CL_PROGRAM_DEVICES, sizeof devices, devices, NULL)) return;
  change_device(self, devices[0]);
  uint64_t device = digest_device(self->device);
  route *first = self->all;
  while (first < self->all + count && judge_program(first->to, kernel->program, device) != APPLIED) first++;
  if (first < self->all + count && first->to->recipe) borrow(first, kernel, &(cl_int){0});
}

void hold_routes(kernel_record *kernel, int change) {
  routes *self = kernel ? kernel->routes : NULL;
  if (!self || atomic_fetch_add(&self->references, change) + change > 0) return;
  kernel->routes = NULL;
  change_device(self, NULL);
  free(self);
}

static bool is_divisible(const launch_range *range) {
  for (size_t i = 0; i < range->dimensions && range->local[0]; i++)
    if (!range->local[i] || range->global[i] % range->local[i]) return false;
  return true;
}

/* A launch that the driver would refuse must still fail, so it fits no variant. The limit on groups is the device's,
   since NVIDIA reports 256 for kernels that run in groups of 1024. */
static bool fits_range(const variant *self, const routes *all) {
  const launch_range *range = &all->own, *least = &self->least, *most = &self->most;
  size_t items = 1, group = 1;
  if (range->dimensions != least->dimensions) return false;
  for (size_t i = 0; i < range->dimensions; i++) {
    if (range->global[i] < least->global[i] || range->global[i] > most->global[i]) return false;
    if (range->offset[i] < least->offset[i] || range->offset[i] > most->offset[i]) return false;
    if (range->local[i] < least->local[i] || range->local[i] > most->local[i]) return false;
    if (__builtin_mul_overflow(items, range->global[i], &items)) return false;
    group *= range->local[i];
  }
  bool is_exact = least->global[0] == most->global[0] && least->local[0] == most->local[0]; /* so it has run before */
  return items >= self->least_items && items <= self->most_items &&
         (is_exact || (is_divisible(range) && group <= all->largest_group));
}

/* Returns whether the variant's groups divide its range. A padded range has the true sizes as its offset. */
static bool map_range(const variant *self, const launch_range *own, launch_range *range) {
  *range = self->range;
  if (!range->dimensions) range->dimensions = own->dimensions;
  for (size_t i = 0; i < range->dimensions; i++) {
    size_t from = self->order[i];
    if (self->keeps_local) range->local[i] = own->local[from];
    if (self->range.dimensions) continue;
    size_t size = own->global[from], group = range->local[i];
    range->global[i] = self->is_padded ? ((size - 1) / (group * self->coarsen[i]) + 1) * group : size;
    range->offset[i] = self->is_padded ? size : own->offset[from];
  }
  return self->keeps_local || self->is_padded || is_divisible(range);
}

static outcome judge_range(route *self, const kernel_record *kernel, const queue_record *queue) {
  outcome by_program = judge_program(self->to, kernel->program, queue->device);
  if (by_program != APPLIED) return by_program;
  if (!fits_range(self->to, kernel->routes)) return OTHER_RANGE;
  return map_range(self->to, &kernel->routes->own, &self->range) ? APPLIED : INDIVISIBLE;
}

/* Sets `detail` to the argument at fault. What held at the last launch holds still, unless its arguments were set. */
static outcome judge_arguments(route *self, const argument_list *own) {
  const variant *to = self->to;
  uint64_t unjudged = self->by_arguments == APPLIED ? self->unjudged : UINT64_MAX;
  self->unjudged = 0;
  if (self->by_arguments != APPLIED && (to->recipe || self->scalars || self->memory) && !are_arguments_known(own))
    return HIDDEN_ARGUMENTS;
  if (unjudged & self->scalars) {
    EACH(listed_value, scalar, to->scalars) {
      self->detail = (cl_int)scalar->position + 1;
      if (scalar->position >= own->count ||
          !has_bytes(&own->items[scalar->position], scalar->size, AT(char, scalar->bytes)))
        return OTHER_SCALAR;
    }
  }
  if (!(unjudged & self->memory)) return APPLIED;
  self->detail = (cl_int)find_overlap(own, AT(size_t, to->memory.start), to->memory.count, to->apart_count);
  return self->detail ? OVERLAP : APPLIED;
}

/* For a variant with a list of arguments of its own. */
__attribute__((noinline)) static cl_kernel pass_listed(const route *self, const argument_list *own, cl_int *status) {
  argument values[self->to->arguments.count + 1], *end = values;
  EACH(listed_value, value, self->to->arguments) {
    if (value->size)
      *end++ = make_argument(value->bytes ? BYTES : LOCAL, value->size, value->bytes ? AT(char, value->bytes) : NULL);
    else
      *end++ = value->position < own->count ? own->items[value->position] : (argument){.kind = UNSET};
  }
  return prepare_stand_in(self->borrowed, &(argument_list){.count = self->to->arguments.count, .items = values},
                          status);
}

static outcome launch_variant(route *self, const launch_call *call, const kernel_record *kernel, cl_int *status) {
  const argument_list *own = kernel->arguments;
  const launch_range *range = &self->range;
  if (call->is_task && memcmp(range, &kernel->routes->own, sizeof *range) != 0) return OTHER_RANGE;
  if (self->to->recipe && !self->borrowed && !borrow(self, kernel, status)) return NOT_BUILT;
  if (self->borrowed && self->unsent) {
    self->prepared = self->to->arguments.start ? pass_listed(self, own, status)
                                               : update_stand_in(self->borrowed, own, self->unsent, status);
    if (!self->prepared) return REFUSED;
    self->unsent = 0;
  }
  cl_kernel chosen = self->borrowed ? self->prepared : call->kernel;
  const size_t *offset = range->offset[0] | range->offset[1] | range->offset[2] ? range->offset : NULL;
  *status = call->is_task ? driver.clEnqueueTask(call->queue, chosen, call->count, call->after, call->event)
                          : driver.clEnqueueNDRangeKernel(call->queue, chosen, range->dimensions, offset, range->global,
                                                          range->local[0] ? range->local : NULL, call->count,
                                                          call->after, call->event);
  return *status == CL_SUCCESS ? APPLIED : REFUSED;
}

static bool has_range(const launch_call *call, const launch_range *range) {
  size_t difference = call->dimensions ^ range->dimensions;
  for (size_t i = 0; i < range->dimensions && !difference; i++)
    difference = (call->global[i] ^ range->global[i]) | ((call->offset ? call->offset[i] : 0) ^ range->offset[i]) |
                 ((call->local ? call->local[i] : 0) ^ range->local[i]);
  return !difference;
}

/* Makes each route forget what this launch has made uncertain. */
static void note_changes(routes *self, const launch_call *call, argument_list *own, cl_device_id device) {
  if (self->device != device) change_device(self, device);
  uint64_t changes = memory_changes;
  bool has_new_range = !has_range(call, &self->own), has_new_memory = self->memory_changes != changes;
  if (!has_new_range && !has_new_memory && !own->changed) return;
  if (has_new_range) self->own = range_of(call);
  for (route *at = self->all; at < self->all + self->count; at++) {
    if (has_new_range) at->by_range = UNJUDGED;
    if (has_new_memory) at->by_arguments = UNJUDGED;
    at->unjudged |= own->changed;
    at->unsent |= own->changed;
  }
  self->memory_changes = changes;
  own->changed = 0;
}

static bool try_routes(routes *self, const launch_call *call, const kernel_record *kernel, const queue_record *queue) {
  variant *first_tried = NULL;
  for (route *at = self->all; at < self->all + self->count; at++) {
    if (at->by_range == UNJUDGED) at->by_range = judge_range(at, kernel, queue);
    if (at->by_range == APPLIED && (at->unjudged || at->by_arguments == UNJUDGED))
      at->by_arguments = judge_arguments(at, kernel->arguments);
    outcome found = at->by_range == APPLIED ? at->by_arguments : at->by_range;
    cl_int detail = at->detail;
    if (found == APPLIED) found = launch_variant(at, call, kernel, &detail);
    if (at->to->counts[found]++ == 0) at->to->details[found] = detail;
    if (found == APPLIED) return true;
    if (found >= OTHER_RANGE && !first_tried) first_tried = at->to;
  }
  if (first_tried) first_tried->counts[FELL_BACK]++;
  return false;
}

/* Threads that launch one kernel take turns. A callback must not wait, since the other launch may be waiting for it. */
bool enqueue_variant(const launch_call *call, const kernel_record *kernel, const queue_record *queue) {
  routes *self = kernel->routes;
  if (!call->global || (call->local && call->dimensions && !call->local[0]))
    return false; /* the driver will refuse it */
  for (; atomic_exchange(&self->is_busy, true); sched_yield())
    if (is_in_callback()) return false;
  note_changes(self, call, kernel->arguments, queue->device_handle);
  bool is_taken = try_routes(self, call, kernel, queue);
  atomic_store_explicit(&self->is_busy, false, memory_order_release);
  return is_taken;
}
