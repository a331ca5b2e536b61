/* A storage is the memory that a buffer shares with its views and sub-buffers. On two drivers it also holds a reference
   to each sub-buffer, its parts, to control when they are released.

   PoCL 7 splits a command on a buffer into commands on its sub-buffers, and those do not keep the buffer alive. It also
   reads the list of sub-buffers without a lock, so the last release of one must not happen on a driver's thread. So a
   storage with parts outlives the commands in flight. No call tells when a command has let go of the sub-buffers that
   PoCL makes for the gaps, so the first part covers the whole buffer and leaves no gap.

   NVIDIA crashes when a sub-buffer is released before a newer one that overlaps it. So overlapping parts stay until the
   storage goes, and are then released from the newest. A part is reused when the same region is asked for again. */
#include "memory.h"

static void free_storage(void *payload) {
  lucl_storage *storage = payload;
  while (storage->parts && storage->part_count) clReleaseMemObject(storage->parts[--storage->part_count].handle);
  if (storage->handle) clReleaseMemObject(storage->handle);
  if (storage->host) lucl_block_unuse(storage->host);
  clReleaseContext(storage->context);
  lucl_count_freed(storage->state, storage->size);
  free(storage->parts);
  free(storage);
}

void lucl_destroy_storage(lucl_block *block) {
  lucl_storage *storage = (lucl_storage *)block;
  if (storage->parts || storage->host)
    lucl_after_commands(storage->state, storage->context, free_storage, storage);
  else
    free_storage(storage);
}

lucl_storage *lucl_new_storage(lua_State *L, const lucl_stream *stream, size_t size) {
  LUCL_CALL(L, clRetainContext, stream->context);
  lucl_storage *storage = malloc(sizeof *storage);
  if (!storage) {
    clReleaseContext(stream->context);
    lucl_error(L, "not enough memory");
  }
  *storage = (lucl_storage){.block = {.references = 1, .destroy = lucl_destroy_storage},
                            .size = size,
                            .state = stream->state,
                            .context = stream->context};
  storage->quirks = stream->quirks;
  lucl_count_allocated(stream->state, size);
  return storage;
}

static bool overlaps_another(const lucl_storage *storage, const lucl_part *part) {
  const cl_buffer_region *own = &part->region;
  for (const lucl_part *other = storage->parts; other < storage->parts + storage->part_count; other++) {
    const cl_buffer_region *region = &other->region;
    bool apart = region->origin >= own->origin + own->size || own->origin >= region->origin + region->size;
    if (!apart && other->handle != part->handle) return true;
  }
  return false;
}

static bool can_release(const lucl_storage *storage, const lucl_part *part) {
  cl_uint references = 0;
  cl_int code = clGetMemObjectInfo(part->handle, CL_MEM_REFERENCE_COUNT, sizeof references, &references, NULL);
  if (code != CL_SUCCESS || references != 1) return false;
  /* If a command still used it, the driver would free it later, when a newer part might overlap it. */
  return !storage->quirks.crashes_on_sub_buffer_overlap ||
         !(lucl_busy_stream(storage->state, storage->context) || overlaps_another(storage, part));
}

static void release_unused_parts(lucl_storage *storage) {
  size_t kept = 0;
  for (size_t i = 0; i < storage->part_count; i++) {
    bool is_cover = i == 0 && storage->quirks.frees_gaps_early;
    if (!is_cover && can_release(storage, &storage->parts[i]))
      clReleaseMemObject(storage->parts[i].handle);
    else
      storage->parts[kept++] = storage->parts[i];
  }
  storage->part_count = kept;
}

/* Each part slows every command on the buffer, so this releases the unused ones. With many parts, it looks for them
   only when the list is full. */
static void make_room_for_part(lua_State *L, lucl_storage *storage) {
  enum { FEW = 256 };
  if (storage->part_count >= FEW && storage->part_count < storage->part_room) return;
  release_unused_parts(storage);
  size_t room = 2 * storage->part_count + 1;
  lucl_part *parts = realloc(storage->parts, room * sizeof *parts);
  if (!parts) lucl_error(L, "not enough memory");
  storage->parts = parts;
  storage->part_room = room;
}

static void cover(lua_State *L, lucl_storage *storage) {
  lucl_part whole = {0};
  LUCL_CALL(L, clGetMemObjectInfo, storage->handle, CL_MEM_SIZE, sizeof whole.region.size, &whole.region.size, NULL);
  make_room_for_part(L, storage);
  cl_int code = CL_SUCCESS;
  whole.handle = clCreateSubBuffer(storage->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &whole.region, &code);
  lucl_check_code(L, code, "clCreateSubBuffer");
  storage->parts[storage->part_count++] = whole;
}

void lucl_storage_part(lua_State *L, lucl_storage *storage, cl_mem_flags access, cl_buffer_region region,
                       cl_mem *handle) {
  for (size_t i = 0; storage->quirks.crashes_on_sub_buffer_overlap && i < storage->part_count; i++) {
    const lucl_part *part = &storage->parts[i];
    if (part->access != access || part->region.origin != region.origin || part->region.size != region.size) continue;
    LUCL_CALL(L, clRetainMemObject, part->handle);
    *handle = part->handle;
    return;
  }
  bool is_held = storage->quirks.needs_sub_buffers_held;
  if (storage->quirks.frees_gaps_early && !storage->part_count) cover(L, storage);
  if (is_held) make_room_for_part(L, storage);
  cl_int code = CL_SUCCESS;
  *handle = clCreateSubBuffer(storage->handle, access, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
  lucl_check_code(L, code, "clCreateSubBuffer");
  if (!is_held) return;
  LUCL_CALL(L, clRetainMemObject, *handle);
  storage->parts[storage->part_count++] = (lucl_part){*handle, access, region};
}
