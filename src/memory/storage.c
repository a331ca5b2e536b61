/* The lifetime of what a buffer shares with its views and sub-buffers.

   PoCL 7 runs a command on a buffer with sub-buffers as one on its pieces, which do not keep the buffer alive. It also
   walks the sub-buffers without a lock, so the last release of one must not fall to the driver's threads. So there a
   storage holds a reference to each sub-buffer, and one that has had any outlives the commands in flight. */
#include "memory.h"

static void destroy(lucl_block *block) {
  lucl_storage *storage = (lucl_storage *)block;
  if (storage->parts && !storage->retired) {
    storage->retired = true;
    lucl_keep_for_commands(storage->state, storage->context, block);
    if (block->references) return;
  }
  if (storage->host) lucl_keep_for_commands(storage->state, storage->context, storage->host);
  for (size_t i = 0; storage->parts && i < storage->part_count; i++) clReleaseMemObject(storage->parts[i]);
  if (storage->handle) clReleaseMemObject(storage->handle);
  if (storage->host) lucl_block_unuse(storage->host);
  clReleaseContext(storage->context);
  lucl_count_freed(storage->state, storage->size);
  free(storage->parts);
  free(storage);
}

lucl_storage *lucl_new_storage(lua_State *L, const lucl_stream *stream, size_t size) {
  LUCL_CALL(L, clRetainContext, stream->context);
  lucl_storage *storage = malloc(sizeof *storage);
  if (!storage) {
    clReleaseContext(stream->context);
    lucl_error(L, "not enough memory");
  }
  *storage = (lucl_storage){
      .block = {.references = 1, .destroy = destroy}, .size = size, .state = stream->state, .context = stream->context};
  storage->driver = stream->driver;
  lucl_count_allocated(stream->state, size);
  return storage;
}

static void release_unused_parts(lucl_storage *storage) {
  size_t kept = 0;
  for (size_t i = 0; i < storage->part_count; i++) {
    cl_uint references = 0;
    cl_int code = clGetMemObjectInfo(storage->parts[i], CL_MEM_REFERENCE_COUNT, sizeof references, &references, NULL);
    if (code == CL_SUCCESS && references == 1)
      clReleaseMemObject(storage->parts[i]);
    else
      storage->parts[kept++] = storage->parts[i];
  }
  storage->part_count = kept;
}

void lucl_storage_add_part(lua_State *L, lucl_storage *storage, cl_mem part) {
  enum { FEW = 256 };
  if (storage->driver != LUCL_POCL) return;
  /* Each part slows every command on the buffer, so unused ones go at once, unless there are many to look through. */
  if (storage->part_count < FEW || storage->part_count == storage->part_room) {
    release_unused_parts(storage);
    size_t room = 2 * storage->part_count + 1;
    cl_mem *parts = realloc(storage->parts, room * sizeof(cl_mem));
    if (!parts) lucl_error(L, "not enough memory");
    storage->parts = parts;
    storage->part_room = room;
  }
  LUCL_CALL(L, clRetainMemObject, part);
  storage->parts[storage->part_count++] = part;
}
