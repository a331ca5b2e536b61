/* Whether a launch's arguments may reach the same bytes. */
#include "variants.h"

/* A range of offsets in the object that holds the bytes, or with no `root`, of the host's addresses. */
typedef struct {
  cl_mem root;
  uintptr_t start, end;
  uintptr_t mapped_at; /* the host's address of the root's first byte, when it was last mapped; or 0 */
} extent;

static cl_icd_dispatch earlier;
static map mappings; /* each root's `mapped_at` */

/* An image takes all of the buffer or image that it is made from. Its pitch in the host's memory need not be the one
   that the driver reports, so an image there has no known end. */
static extent ask_driver(cl_mem handle) {
  cl_mem parent = NULL;
  cl_mem_object_type type = 0;
  size_t offset = 0, size = 0;
  void *host = NULL;
  driver.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof type, &type, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_OFFSET, sizeof offset, &offset, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_HOST_PTR, sizeof host, &host, NULL);
  bool has_size =
      type == CL_MEM_OBJECT_BUFFER && !driver.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof size, &size, NULL);
  const _Atomic uintptr_t *mapping = map_get(&mappings, (uintptr_t)handle);
  extent whole = {host ? NULL : handle, (uintptr_t)host, UINTPTR_MAX, mapping ? *mapping : 0};
  if (parent) whole = ask_driver(parent);
  return has_size ? (extent){whole.root, whole.start + offset, whole.start + offset + size, whole.mapped_at} : whole;
}

/* On a CPU a mapped pointer is the buffer's own memory, and a program may make another buffer on it. */
static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
                        size_t size, cl_uint count, const cl_event *after, cl_event *event, cl_int *status) {
  void *pointer =
      PASS_ON(earlier, clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, size, count, after, event, status);
  extent found = pointer ? ask_driver(buffer) : (extent){0};
  _Atomic uintptr_t *mapping = map_record(&mappings, (uintptr_t)found.root, sizeof *mapping);
  uintptr_t address = (uintptr_t)pointer - offset - found.start;
  if (mapping && atomic_exchange(mapping, address) != address) memory_changes++;
  return pointer;
}

void hook_maps(cl_icd_dispatch *table) {
  earlier = *table;
  table->clEnqueueMapBuffer = map_buffer;
}

/* A GPU's driver maps different buffers at one address in turn, so mappings count only against the host's memory. */
static bool intersect(const extent *a, const extent *b) {
  if (a->root == b->root) return a->start < b->end && b->start < a->end;
  const extent *host = a->root ? b : a, *other = a->root ? a : b;
  if (host->root || !other->mapped_at || host->end <= other->mapped_at + other->start) return false;
  return host->start < other->mapped_at || host->start - other->mapped_at < other->end;
}

typedef struct {
  cl_mem handle;
  uint64_t changes; /* `memory_changes` when the driver was asked */
  extent found;
} known_extent;

static _Thread_local known_extent known[64];

static size_t slot_of(const void *handle) { return (uintptr_t)handle * 0x9e3779b97f4a7c15U >> 58; }

/* A pointer into shared virtual memory may lead to any of the host's. */
static extent extent_of(const argument *given) {
  cl_mem handle = pointer_in(given);
  if (!handle || given->kind == SHARED) return (extent){.end = handle ? UINTPTR_MAX : 0};
  known_extent *slot = &known[slot_of(handle)];
  uint64_t changes = memory_changes;
  if (slot->handle != handle || slot->changes != changes) *slot = (known_extent){handle, changes, ask_driver(handle)};
  return slot->found;
}

__attribute__((noinline)) static size_t compare_pairs(const argument_list *list, const size_t *positions, size_t count,
                                                      size_t apart_count) {
  extent extents[count + 1];
  for (size_t i = 0; i < count; i++) {
    if (positions[i] >= list->count) return positions[i] + 1;
    extents[i] = extent_of(&list->items[positions[i]]);
    for (size_t j = 0; j < i && j < apart_count; j++)
      if (intersect(&extents[i], &extents[j])) return positions[j] + 1;
  }
  return 0;
}

/* Most launches have only buffers that are their own roots, and those are apart if they are in different slots. */
size_t find_overlap(const argument_list *list, const size_t *positions, size_t count, size_t apart_count) {
  uint64_t taken = 0, changes = memory_changes;
  const known_extent *volatile slots = known; /* or gcc looks the thread's address up again for each argument */
  for (size_t i = 0; i < count; i++) {
    cl_mem handle = positions[i] < list->count ? pointer_in(&list->items[positions[i]]) : NULL;
    size_t at = slot_of(handle);
    const known_extent *slot = &slots[at];
    if (!handle || slot->found.root != handle || slot->changes != changes || taken & BIT(at))
      return compare_pairs(list, positions, count, apart_count);
    taken |= BIT(at);
  }
  return 0;
}
