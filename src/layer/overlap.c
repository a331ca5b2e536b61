/* Whether a launch's arguments may reach the same bytes. */
#include "variants.h"

#define REMEMBERED 128 /* extents, for each thread */

/* A range of offsets in the object that holds the bytes, or with no `root`, of the host's addresses. */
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

/* A pointer into shared virtual memory may lead to any of the host's. */
static extent extent_of(const argument *given) {
  static _Thread_local struct {
    cl_mem handle;
    uint64_t releases;
    extent found;
  } remembered[REMEMBERED];
  cl_mem handle = pointer_in(given);
  if (!handle) return (extent){0};
  if (given->kind == SHARED) return (extent){.end = UINTPTR_MAX};
  uint64_t releases = release_count;
  __auto_type slot = &remembered[((uintptr_t)handle * 0x9e3779b97f4a7c15U >> 32) % REMEMBERED];
  if (slot->handle != handle || slot->releases != releases)
    *slot = (__typeof__(*slot)){handle, releases, ask_driver(handle)};
  return slot->found;
}

size_t find_overlap(const argument_list *list, const size_t *positions, size_t count, size_t apart_count) {
  extent extents[count + 1];
  for (size_t i = 0; i < count; i++) {
    if (positions[i] >= list->count) return positions[i] + 1;
    extent own = extents[i] = extent_of(&list->items[positions[i]]);
    for (size_t j = 0; j < i && j < apart_count; j++)
      if (own.root == extents[j].root && own.start < extents[j].end && extents[j].start < own.end)
        return positions[j] + 1;
  }
  return 0;
}
