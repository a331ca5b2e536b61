/* Chooses the variant that takes a launch. layer/variants.lua writes the file that LUCL_VARIANTS names. Every process
   maps it, uses it in place, and counts in it what became of each launch, which outlasts a kill. */
#include "variants.h"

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
  OUTCOME_COUNT
} outcome;

/* The file's structs have only members of 64 bits. Offsets are from its start, and positions of arguments from 0. */
typedef struct {
  size_t start, count;
} list;

typedef struct {
  uint64_t digest; /* 0 stands for no file */
  size_t path;
} listed_header;

/* Bytes at an offset; or with no offset, local memory of that size; or with no size either, the program's argument. */
typedef struct {
  size_t position, bytes, size;
} listed_value;

typedef struct variant {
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
} variant;

static struct {
  char magic[sizeof MAGIC];
  _Atomic int64_t process_count;
  size_t cache_folder, count;
  variant all[]; /* those for one name lie together */
} * file;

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

variant *find_variants(uint64_t name) {
  for (size_t i = 0; has_variants && i < file->count; i++)
    if (file->all[i].name == name) return &file->all[i];
  return NULL;
}

static bool has_same_headers(const variant *self) {
  EACH(listed_header, header, self->headers) {
    if (digest_file(AT(char, header->path)) != header->digest) return false;
  }
  return true;
}

/* Variants with equal lists of headers share the list, so neighbours are checked once. */
void check_variant_headers(uint64_t program) {
  for (size_t i = 0; has_variants && i < file->count; i++) {
    const variant *self = &file->all[i];
    if (self->program != program) continue;
    bool is_checked = i > 0 && self[-1].program == program && self[-1].headers.start == self->headers.start;
    if (is_checked ? is_stale[i - 1] : !has_same_headers(self)) is_stale[i] = true;
  }
}

/* The key of a mark in the cache, which says that the binary is of this variant's source, options and headers. */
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

static variant *next_variant(variant *self) {
  return self + 1 < file->all + file->count && self[1].name == self->name ? self + 1 : NULL;
}

static outcome judge_program(const variant *self, uint64_t program, uint64_t device) {
  bool is_binary = false;
  EACH(uint64_t, binary, self->binaries) is_binary |= *binary == program;
  if (self->program != program && !is_binary) return OTHER_PROGRAM;
  if (self->device != device) return OTHER_DEVICE;
  return !is_binary && is_stale[self - file->all] ? OTHER_HEADERS : APPLIED;
}

static stand_in *borrow(const variant *self, const kernel_record *kernel, cl_device_id device, cl_int *status) {
  return borrow_stand_in(kernel->owner, device, AT(recipe, self->recipe), AT(char, self->entry_point), status);
}

void build_first_variant(cl_kernel handle) {
  const kernel_record *kernel = has_variants ? find_kernel(handle) : NULL;
  cl_device_id devices[MOST_DEVICES];
  if (!kernel || !kernel->variants) return;
  if (driver.clGetProgramInfo(kernel->owner, CL_PROGRAM_DEVICES, sizeof devices, devices, NULL)) return;
  uint64_t device = digest_device(devices[0]);
  variant *first = kernel->variants;
  while (first && judge_program(first, kernel->program, device) != APPLIED) first = next_variant(first);
  stand_in *built = first && first->recipe ? borrow(first, kernel, devices[0], &(cl_int){0}) : NULL;
  if (built) return_stand_in(built);
}

static bool is_divisible(const launch_range *range) {
  for (size_t i = 0; i < range->dimensions && range->local[0]; i++)
    if (!range->local[i] || range->global[i] % range->local[i]) return false;
  return true;
}

/* Whether the program's own kernel would run in groups of this size. The last size that would is remembered. */
static bool accepts_group(cl_kernel handle, const launch_range *range, kernel_record *kernel, cl_device_id device) {
  const size_t *local = range->local;
  uint64_t key = (((uintptr_t)device * 0x10001U + local[0]) * 0x10001U + local[1]) * 0x10001U + local[2];
  if (kernel->accepted_group == key) return true;
  size_t most = 0, widest[16] = {0}, required[3] = {0}, items = 1;
  driver.clGetKernelWorkGroupInfo(handle, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
  driver.clGetKernelWorkGroupInfo(handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL);
  driver.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof widest, widest, NULL);
  for (size_t i = 0; i < 3; i++) {
    size_t size = i < range->dimensions ? local[i] : 1;
    if (size > widest[i] || (required[0] && size != required[i])) return false;
    items *= size;
  }
  if (items <= most) kernel->accepted_group = key;
  return items <= most;
}

/* A launch that the driver would refuse is left to it. Sizes that a variant names exactly have run before. */
static bool fits_range(const variant *self, cl_kernel handle, const launch_range *range, kernel_record *kernel,
                       cl_device_id device) {
  const launch_range *least = &self->least, *most = &self->most;
  size_t items = 1;
  if (range->dimensions != least->dimensions) return false;
  for (size_t i = 0; i < range->dimensions; i++) {
    if (range->global[i] < least->global[i] || range->global[i] > most->global[i]) return false;
    if (range->offset[i] < least->offset[i] || range->offset[i] > most->offset[i]) return false;
    if (range->local[i] < least->local[i] || range->local[i] > most->local[i]) return false;
    if (__builtin_mul_overflow(items, range->global[i], &items)) return false;
  }
  if (items < self->least_items || items > self->most_items) return false;
  if (least->local[0] != most->local[0]) return is_divisible(range) && accepts_group(handle, range, kernel, device);
  return least->global[0] == most->global[0] || is_divisible(range);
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
    range->global[i] = self->is_padded ? (size + group - 1) / group * group : size;
    range->offset[i] = self->is_padded ? size : own->offset[from];
  }
  return self->keeps_local || self->is_padded || is_divisible(range);
}

static inline argument value_of(const listed_value *value, const argument_list *own) {
  if (value->size)
    return make_argument(value->bytes ? BYTES : LOCAL, value->size, value->bytes ? AT(char, value->bytes) : NULL);
  return value->position < own->count ? own->items[value->position] : (argument){.kind = UNSET};
}

/* What a thread last found of a variant. A driver's launch evicts the layer from the processor's caches, so running
   the checks again would add a twentieth to a tiny launch. */
typedef struct {
  const variant *of;
  int64_t kernel, queue; /* ids */
  launch_range own;
  outcome by_range, by_arguments;
  cl_int detail;
  uint64_t version, changes; /* of the arguments and of memory */
  uint64_t handles;          /* grows whenever an overlap may have come or gone */
  size_t overlap;
  launch_range range;
} verdict;

/* Sets the verdict's `detail` to the argument at fault. */
static outcome judge_arguments(verdict *found, const argument_list *own) {
  const variant *self = found->of;
  if (!are_arguments_known(own))
    return self->recipe || self->scalars.count || self->apart_count ? HIDDEN_ARGUMENTS : APPLIED;
  EACH(listed_value, scalar, self->scalars) {
    argument expected = value_of(scalar, own);
    found->detail = (cl_int)scalar->position + 1;
    if (scalar->position >= own->count || !is_same_argument(&expected, &own->items[scalar->position]))
      return OTHER_SCALAR;
  }
  uint64_t handles = own->handle_count + found->changes + 1;
  if (found->handles != handles)
    found->overlap = find_overlap(own, AT(size_t, self->memory.start), self->memory.count, self->apart_count);
  found->handles = handles;
  found->detail = (cl_int)found->overlap;
  return found->overlap ? OVERLAP : APPLIED;
}

static cl_kernel pass_arguments(const variant *self, stand_in *to, const argument_list *own, cl_int *status) {
  if (!self->arguments.start) return prepare_stand_in(to, own, status);
  argument values[self->arguments.count + 1], *end = values;
  EACH(listed_value, value, self->arguments) *end++ = value_of(value, own);
  return prepare_stand_in(to, &(argument_list){.count = self->arguments.count, .items = values}, status);
}

static bool is_same_range(const launch_range *a, const launch_range *b) {
  size_t difference = a->dimensions ^ b->dimensions;
  for (size_t i = 0; i < 3; i++)
    difference |= (a->global[i] ^ b->global[i]) | (a->offset[i] ^ b->offset[i]) | (a->local[i] ^ b->local[i]);
  return !difference;
}

static outcome judge_range(verdict *found, cl_kernel handle, kernel_record *kernel, const queue_record *queue) {
  outcome by_program = judge_program(found->of, kernel->program, queue->device);
  if (by_program != APPLIED) return by_program;
  if (!fits_range(found->of, handle, &found->own, kernel, queue->device_handle)) return OTHER_RANGE;
  return map_range(found->of, &found->own, &found->range) ? APPLIED : INDIVISIBLE;
}

static const verdict *judge(const variant *self, cl_kernel handle, const launch_range *range, kernel_record *kernel,
                            const queue_record *queue) {
  static _Thread_local verdict verdicts[16];
  verdict *last = &verdicts[((size_t)kernel->id * 3 + (size_t)(self - kernel->variants)) % COUNT(verdicts)];
  if (last->of != self || last->kernel != kernel->id || last->queue != queue->id)
    *last = (verdict){self, kernel->id, queue->id, .by_range = OTHER_RANGE};
  if (!is_same_range(&last->own, range)) {
    last->own = *range;
    last->by_range = judge_range(last, handle, kernel, queue);
  }
  const argument_list *arguments = kernel->arguments;
  if (last->by_range == APPLIED && (last->version != arguments->version || last->changes != memory_changes)) {
    last->version = arguments->version;
    last->changes = memory_changes;
    last->by_arguments = judge_arguments(last, arguments);
  }
  return last;
}

static outcome launch_variant(const variant *self, launch_call call, launch_range range, const kernel_record *kernel,
                              cl_device_id device, cl_int *status) {
  stand_in *borrowed = self->recipe ? borrow(self, kernel, device, status) : NULL;
  if (self->recipe && !borrowed) return NOT_BUILT;
  if (borrowed) call.kernel = pass_arguments(self, borrowed, kernel->arguments, status);
  call.dimensions = range.dimensions;
  call.global = range.global;
  call.offset = range.offset[0] | range.offset[1] | range.offset[2] ? range.offset : NULL;
  call.local = range.local[0] ? range.local : NULL;
  if (call.kernel) *status = submit_launch(&call);
  if (borrowed) return_stand_in(borrowed);
  return *status == CL_SUCCESS ? APPLIED : REFUSED;
}

bool enqueue_variant(const launch_call *call, const launch_range *range, kernel_record *kernel,
                     const queue_record *queue) {
  variant *first_tried = NULL;
  for (variant *self = kernel->arguments ? kernel->variants : NULL; self; self = next_variant(self)) {
    const verdict *judged = judge(self, call->kernel, range, kernel, queue);
    outcome found = judged->by_range == APPLIED ? judged->by_arguments : judged->by_range;
    cl_int detail = judged->detail;
    if (found == APPLIED && call->is_task && !is_same_range(range, &judged->range)) found = OTHER_RANGE;
    if (found == APPLIED) found = launch_variant(self, *call, judged->range, kernel, queue->device_handle, &detail);
    if (self->counts[found]++ == 0) self->details[found] = detail;
    if (found == APPLIED) return true;
    if (found >= OTHER_RANGE && !first_tried) first_tried = self;
  }
  if (first_tried) first_tried->counts[FELL_BACK]++;
  return false;
}
