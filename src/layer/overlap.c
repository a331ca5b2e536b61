/* Whether a launch's arguments may reach the same bytes. */
#include "variants.h"

/* Some bytes, as offsets in the `root` object that holds them. With no root, they are addresses in the host's memory.
 */
typedef struct {
  cl_mem root;
  uintptr_t start, end;
} extent;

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
  extent whole = parent ? ask_driver(parent) : (extent){host ? NULL : handle, (uintptr_t)host, UINTPTR_MAX};
  return has_size ? (extent){whole.root, whole.start + offset, whole.start + offset + size} : whole;
}

static bool intersect(const extent *a, const extent *b) {
  return a->root == b->root && a->start < b->end && b->start < a->end;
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

/* Most launches have only whole buffers in the device's memory. Two of those in different slots are surely apart. */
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
