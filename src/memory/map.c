/* q:map and q:unmap: device memory shown as an array. OpenCL leaves a command undefined if it uses an object that is
   mapped for writing, or writes to one that is mapped at all. So the state lists its mappings, and commands check. */
#include "memory.h"

/* The block of a mapped array. It keeps the mapped object alive until the last array and transfer are gone. */
typedef struct lucl_mapping {
  lucl_block block;
  struct lucl_mapping *next;
  lucl_extent extent; /* what commands must leave alone */
  lucl_box region;    /* what other mappings must leave alone: an image's pixels, or else bytes along x */
  lucl_stream *stream;
  bool mapped;
  size_t bytes;
  cl_event unfinished; /* the map command, where the wait for it did not succeed */
  cl_mem handle;       /* NULL for shared memory */
  lucl_storage *storage;
  lucl_block *shared;
} mapping;

static void unlist(const mapping *map) {
  mapping **link = &map->stream->state->mappings;
  while (*link && *link != map) link = &(*link)->next;
  if (*link) *link = map->next;
}

/* `region` is that of a new mapping, or NULL for any other command. */
static const mapping *find_conflict(const lucl_state *state, lucl_extent extent, const lucl_box *region, bool writes) {
  for (const mapping *map = state->mappings; map; map = map->next) {
    bool meet = lucl_overlap(map->extent, extent) && (!region || lucl_boxes_meet(&map->region, region));
    if (meet && (writes || !map->block.read_only)) return map;
  }
  return NULL;
}

static void check_conflict(lua_State *L, lucl_extent extent, const lucl_box *region, bool writes, const char *what) {
  const lucl_state *state = lucl_state_of(L);
  if (!find_conflict(state, extent, region, writes)) return;
  lucl_collect(L); /* The script may have dropped the array, which ends the mapping. */
  const mapping *map = find_conflict(state, extent, region, writes);
  if (!map) return;
  lucl_error(L, "%s: this memory is mapped for %s; call q:unmap on the mapped array first", what,
             map->block.read_only ? "reading, and the command may write to it" : "writing");
}

void lucl_check_extent_unmapped(lua_State *L, lucl_extent extent, bool writes, const char *what) {
  check_conflict(L, extent, NULL, writes, what);
}

void lucl_check_unmapped(lua_State *L, int index, bool writes, const char *what) {
  const lucl_object *object = lucl_to_object(L, index);
  if (!object || !object->state->mappings) return;
  const lucl_buffer *buffer = object->released ? NULL : lucl_test(L, index, &lucl_buffer_class);
  if (writes && buffer && buffer->storage->host && buffer->storage->host->read_only)
    lucl_error(L, "%s: this buffer lies over an array that is mapped for reading", what);
  check_conflict(L, lucl_extent_of(L, index), NULL, writes, what);
}

static cl_int enqueue_unmap(mapping *map, const lucl_stream *stream, cl_uint count, const cl_event *after,
                            cl_event *event) {
  cl_int code = map->handle ? clEnqueueUnmapMemObject(stream->handle, map->handle, map->block.data, count, after, event)
                            : lucl_loader.clEnqueueSVMUnmap(stream->handle, map->block.data, count, after, event);
  if (code == CL_SUCCESS) {
    map->mapped = false;
    unlist(map);
    map->block.gone = "unmapped";
  }
  return code;
}

/* Unmaps for the collector or for __close, which can return neither an event nor an error. */
static void unmap_quietly(mapping *map) {
  cl_event *after = map->unfinished ? &map->unfinished : NULL;
  if (!map->mapped || (after && lucl_event_status(*after) < 0)) return;
  cl_event event = NULL;
  if (enqueue_unmap(map, map->stream, after ? 1 : 0, after, &event) != CL_SUCCESS) return;
  /* PoCL aborts if a user event fails a command whose event nobody holds. */
  if (lucl_user_events_open(map->stream->user_events))
    lucl_defer(map->stream->state, event, lucl_stream_drop, lucl_stream_keep(map->stream));
  clReleaseEvent(event);
  map->stream->state->commands++;
  map->stream->busy = true;
  map->stream->last = NULL;
  lucl_flush(map->stream);
}

static void destroy(lucl_block *block) {
  mapping *map = (mapping *)block;
  unmap_quietly(map);
  unlist(map);
  if (map->unfinished) clReleaseEvent(map->unfinished);
  if (map->handle) clReleaseMemObject(map->handle);
  lucl_storage_drop(map->storage);
  lucl_block_drop(map->shared);
  lucl_stream_retire(map->stream);
  free(map);
}

static mapping *mapping_of(const lucl_array *array) {
  return array->block && array->block->destroy == destroy ? (mapping *)array->block : NULL;
}

/* Whether a transfer in flight or a zero-copy buffer would lose its memory. */
static bool in_use(const mapping *map) {
  if (map->block.users) lucl_reap(map->stream->state);
  return map->block.users;
}

/* Closing the array unmaps at once, even though slices of it may not have been collected yet. */
static void close_mapping(lucl_block *block) {
  if (!in_use((mapping *)block)) unmap_quietly((mapping *)block);
}

/* The stack of q:map. */
enum { QUEUE = 1, MEMORY, OPTIONS, TYPE, ARRAY };

typedef struct {
  lucl_command command;
  lucl_array *array;
  mapping *map;
  cl_map_flags mode;
} request;

/* Pushes the array, which has no memory yet, and the event. `offset` is the first element to map, from 0. An image
   gives a `box` for the mapping's `region` instead. */
static void begin(lua_State *L, request *request, int options, size_t offset, size_t count, const lucl_box *box) {
  static const lucl_enum modes[] = {{"read_write", CL_MAP_READ | CL_MAP_WRITE},
                                    {"read", CL_MAP_READ},
                                    {"write", CL_MAP_WRITE},
                                    {"overwrite", CL_MAP_WRITE_INVALIDATE_REGION},
                                    {NULL, 0}};
  request->mode = lucl_option_enum(L, options, "mode", modes, modes[0].value);
  lucl_array *array = request->array = lucl_new_bare_array(L, &lucl_array_class, TYPE, count);
  array->on_close = close_mapping;
  lucl_extent extent = lucl_extent_of(L, MEMORY);
  lucl_extent part = lucl_part_of(L, MEMORY, offset * array->type->size, lucl_array_size(array));
  lucl_box region = box ? *box : (lucl_box){{part.start}, {part.size, 1, 1}};
  /* OpenCL's rule covers a whole buffer or image, but only the mapped part of shared memory. */
  if (lucl_test(L, MEMORY, &lucl_svm_class)) extent = part;
  bool reads = request->mode == CL_MAP_READ;
  check_conflict(L, extent, &region, !reads, "map");
  lucl_begin(L, &request->command, QUEUE, "map", options);
  lucl_check_can_wait(L, request->command.event->user_events, "clEnqueueMapBuffer");
  mapping *map = request->map = malloc(sizeof *map);
  if (!map) lucl_error(L, "not enough memory");
  *map = (mapping){
      .block = {.references = 1, .is_mapped = true, .read_only = reads, .gone = "unmapped", .destroy = destroy},
      .extent = extent,
      .region = region,
      .stream = lucl_stream_keep(request->command.stream),
      .bytes = request->command.event->bytes = lucl_array_size(array)};
  array->block = &map->block;
}

static void hold(lua_State *L, mapping *map, cl_mem handle, lucl_storage *storage) {
  LUCL_CALL(L, clRetainMemObject, handle);
  map->handle = handle;
  map->storage = storage ? lucl_storage_keep(storage) : NULL;
}

static int end(lua_State *L, request *request, void *data, cl_int code, const char *call) {
  mapping *map = request->map;
  if (code == CL_SUCCESS) {
    map->block.data = data;
    map->mapped = true;
    map->next = map->stream->state->mappings;
    map->stream->state->mappings = map;
    cl_event event = request->command.event->handle;
    if (clRetainEvent(event) == CL_SUCCESS) map->unfinished = event;
  }
  lucl_end(L, &request->command, code, call);
  int results = lucl_transfer_results(L, &request->command, true, ARRAY);
  if (map->unfinished) {
    clReleaseEvent(map->unfinished);
    map->unfinished = NULL;
  }
  map->block.gone = NULL;
  return results;
}

static int map_bytes(lua_State *L, request *request, cl_mem handle, lucl_storage *storage, size_t offset) {
  hold(L, request->map, handle, storage);
  cl_int code = CL_SUCCESS;
  void *data = clEnqueueMapBuffer(request->command.stream->handle, handle, CL_FALSE, request->mode, offset,
                                  request->map->bytes, LUCL_EVENTS(&request->command), &code);
  return end(L, request, data, code, "clEnqueueMapBuffer");
}

static const char *const span_keys[] = {"mode", "first", "count", "after", NULL};

static int map_buffer(lua_State *L, const lucl_stream *stream) {
  const lucl_buffer *buffer = lucl_check_buffer(L, MEMORY, stream);
  int options = lucl_options(L, OPTIONS, span_keys, "map");
  size_t offset = 0, count = lucl_option_span(L, options, buffer->count, &offset, "buffer");
  lucl_push_type_of(L, MEMORY);
  request request;
  begin(L, &request, options, offset, count, NULL);
  lucl_check_buffer(L, MEMORY, stream);
  return map_bytes(L, &request, buffer->handle, buffer->storage, offset * buffer->type->size);
}

static int map_svm(lua_State *L, const lucl_stream *stream) {
  int options = lucl_options(L, OPTIONS, span_keys, "map");
  size_t offset = 0, count = lucl_option_span(L, options, lucl_check_shared(L, MEMORY, stream)->count, &offset, "svm");
  lucl_push_type_of(L, MEMORY);
  request request;
  begin(L, &request, options, offset, count, NULL);
  const lucl_array *shared = lucl_check_shared(L, MEMORY, stream);
  request.map->shared = shared->block;
  shared->block->references++;
  char *data = lucl_array_data(L, shared) + offset * shared->type->size;
  cl_int code = lucl_loader.clEnqueueSVMMap(stream->handle, CL_FALSE, request.mode, data, request.map->bytes,
                                            LUCL_EVENTS(&request.command));
  return end(L, &request, data, code, "clEnqueueSVMMap");
}

static void set_pitch(lua_State *L, const char *key, size_t pixels) {
  lua_pushinteger(L, (lua_Integer)pixels);
  lucl_set_data(L, ARRAY, key);
}

/* Sets the pitches, in pixels. */
static int map_box(lua_State *L, request *request, const lucl_image *image, lucl_box box, size_t *row, size_t *slice) {
  const lucl_stream *stream = request->command.stream;
  size_t pixel = image->type->size;
  hold(L, request->map, image->handle, image->storage);
  /* rusticl 22 maps a 1d_array from its first layer, whatever is asked. */
  lucl_box mapped = box;
  if (stream->quirks.maps_1d_arrays_from_start && image->kind == CL_MEM_OBJECT_IMAGE1D_ARRAY) {
    mapped.origin[1] = 0;
    mapped.region[1] += box.origin[1];
    if (request->mode == CL_MAP_WRITE_INVALIDATE_REGION) request->mode = CL_MAP_WRITE;
  }
  cl_int code = CL_SUCCESS;
  size_t row_bytes = 0;
  size_t slice_bytes = 0;
  void *data = clEnqueueMapImage(stream->handle, image->handle, CL_FALSE, request->mode, mapped.origin, mapped.region,
                                 &row_bytes, &slice_bytes, LUCL_EVENTS(&request->command), &code);
  if (image->kind == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_bytes) row_bytes = slice_bytes;
  *row = image->axes > 1 ? row_bytes / pixel : box.region[0];
  *slice = image->axes > 2 ? slice_bytes / pixel : *row * box.region[1];
  request->array->offset = (box.origin[1] - mapped.origin[1]) * row_bytes;
  request->array->count = (box.region[2] - 1) * *slice + (box.region[1] - 1) * *row + box.region[0];
  return end(L, request, data, code, "clEnqueueMapImage");
}

static int map_image(lua_State *L, const lucl_stream *stream) {
  static const char *const keys[] = {"mode", "origin", "region", "after", NULL};
  const lucl_image *image = lucl_check_image(L, MEMORY, stream);
  int options = lucl_options(L, OPTIONS, keys, "map");
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  lua_pushstring(L, image->type->name);
  request request;
  lucl_box whole_buffer = {{image->under.start}, {image->under.size, 1, 1}};
  begin(L, &request, options, 0, lucl_volume(box.region), image->storage ? &whole_buffer : &box);
  lucl_check_image(L, MEMORY, stream);
  size_t row = box.region[0];
  size_t slice = row;
  /* rusticl 22 maps the wrong memory for an image over a buffer. */
  int results = image->kind == CL_MEM_OBJECT_IMAGE1D_BUFFER
                    ? map_bytes(L, &request, image->buffer, image->storage, box.origin[0] * image->type->size)
                    : map_box(L, &request, image, box, &row, &slice);
  set_pitch(L, "row_pitch", row);
  set_pitch(L, "slice_pitch", slice);
  return results;
}

/* q:map(buffer, image or svm [, options]) -> array, event */
static int map(lua_State *L) {
  const lucl_stream *stream = lucl_check_stream(L, QUEUE);
  lua_settop(L, OPTIONS);
  if (lucl_test(L, MEMORY, &lucl_buffer_class)) return map_buffer(L, stream);
  if (lucl_test(L, MEMORY, &lucl_image_class)) return map_image(L, stream);
  if (lucl_test(L, MEMORY, &lucl_svm_class)) return map_svm(L, stream);
  if (lucl_is_shared(L, MEMORY)) lucl_error(L, "map: fine-grained memory needs no mapping");
  lucl_error(L, "map: expected a buffer, an image or an svm, got %s", lucl_push_shown(L, MEMORY));
}

/* q:unmap(array [, {after}]) -> event */
static int unmap(lua_State *L) {
  static const char *const keys[] = {"after", NULL};
  const lucl_array *array = lucl_check(L, 2, &lucl_array_class);
  lucl_command command;
  lucl_begin(L, &command, 1, "unmap", lucl_options(L, 3, keys, "unmap"));
  lucl_array_contents(L, array);
  mapping *map = mapping_of(array);
  if (!map) lucl_error(L, "unmap: this array did not come from q:map");
  lucl_check_context(L, map->stream->context, command.stream, "mapping");
  if (in_use(map))
    lucl_error(L, "unmap: a transfer or a zero-copy buffer is still using this array; wait for it, or release it");
  command.event->bytes = map->bytes;
  cl_int code = enqueue_unmap(map, command.stream, LUCL_EVENTS(&command));
  lucl_end(L, &command, code, map->handle ? "clEnqueueUnmapMemObject" : "clEnqueueSVMUnmap");
  return 1;
}

void lucl_open_mappings(lua_State *L) {
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"map", map}, {"unmap", unmap}, {NULL, NULL}});
}
