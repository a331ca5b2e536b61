/* Transfers of a rectangle or a box, out of and into memory that holds rows and slices. */
#include "memory.h"

/* One side of a transfer, in the units that the driver takes: bytes along a row, then rows, then slices. */
typedef struct {
  size_t origin[3], row, slice;
  size_t end; /* the element after the last one touched */
} side;

typedef struct {
  size_t axes, elements[3], bytes[3];
} rectangle;

static rectangle option_region(lua_State *L, int options, const lucl_type *type, const char *what) {
  rectangle region = {.elements = {1, 1, 1}};
  region.axes = lucl_option_sizes(L, options, "region", 3, region.elements);
  if (!region.axes) lucl_error(L, "%s needs a region, such as {region = {width, height}}", what);
  memcpy(region.bytes, region.elements, sizeof region.bytes);
  region.bytes[0] = lucl_product(region.bytes[0], type->size);
  return region;
}

static size_t sum(size_t a, size_t b) { return a + b < a ? SIZE_MAX : a + b; }

/* The keys are `prefix` and then "origin" or "pitch". With no pitch, rows and slices end where the region does. */
static side option_side(lua_State *L, int options, const char *prefix, const rectangle *region, const lucl_type *type) {
  const char *origin_key = lua_pushfstring(L, "%sorigin", prefix), *pitch_key = lua_pushfstring(L, "%spitch", prefix);
  side side;
  lucl_option_origin(L, options, origin_key, 3, side.origin);
  size_t across = side.origin[0] + region->elements[0], down = side.origin[1] + region->elements[1];
  size_t deep = side.origin[2] + region->elements[2], pitch[2] = {region->elements[0], 0};
  size_t given = lucl_option_sizes(L, options, pitch_key, 2, pitch);
  if (!given && down == 1 && deep == 1) pitch[0] = across;
  if (across > pitch[0])
    lucl_error(L, "the region reaches x = %I, but rows are %I elements apart (%s)", (lua_Integer)across,
               (lua_Integer)pitch[0], pitch_key);
  if (given < 2) pitch[1] = lucl_product(pitch[0], deep == 1 ? down : region->elements[1]);
  if (pitch[1] > SIZE_MAX / 2) lucl_error(L, "the region is too large for any memory");
  if (pitch[1] % pitch[0]) lucl_error(L, "%s: a slice must be a whole number of rows", pitch_key);
  if (down > pitch[1] / pitch[0])
    lucl_error(L, "the region reaches y = %I, but slices are %I rows apart (%s)", (lua_Integer)down,
               (lua_Integer)(pitch[1] / pitch[0]), pitch_key);
  side.end = sum(sum(lucl_product(deep - 1, pitch[1]), lucl_product(down - 1, pitch[0])), across);
  side.row = lucl_product(pitch[0], type->size);
  side.slice = lucl_product(pitch[1], type->size);
  if (side.end > SIZE_MAX / 2 || side.slice > SIZE_MAX / 2) lucl_error(L, "the region is too large for any memory");
  side.origin[0] *= type->size;
  lua_pop(L, 2);
  return side;
}

static void check_end(lua_State *L, const side *side, size_t length, const char *what) {
  if (side->end > length)
    lucl_error(L, "the region ends at element %I, but the %s has %I", (lua_Integer)side->end, what,
               (lua_Integer)length);
}

/* Between the buffer at index 2 and an array. */
static int transfer(lua_State *L, bool reads) {
  static const char *const keys[] = {"into",       "region", "origin", "pitch", "host_origin",
                                     "host_pitch", "wait",   "after",  NULL};
  const char *what = reads ? "read_rect" : "write_rect";
  lua_settop(L, 4);
  const lucl_stream *stream = lucl_check_stream(L, 1);
  const lucl_buffer *buffer = lucl_check_buffer(L, 2, stream);
  int options = lucl_options(L, reads ? 3 : 4, reads ? keys : keys + 1, what);
  bool wait = lucl_option_boolean(L, options, "wait", true);
  rectangle region = option_region(L, options, buffer->type, what);
  side device = option_side(L, options, "", &region, buffer->type);
  side host = option_side(L, options, "host_", &region, buffer->type);
  check_end(L, &device, buffer->count, "buffer");

  lucl_push_type_of(L, 2);
  if (!reads) {
    lucl_check_host_data(L, 3, -1, what);
  } else if (!lucl_option(L, options, "into")) {
    lucl_new_array(L, lua_gettop(L), host.end);
    if (host.end == lucl_volume(region.elements)) lucl_set_shape(L, -1, region.elements, region.axes);
  }
  int index = reads ? lua_gettop(L) : 3;
  const lucl_array *array = lucl_check(L, index, &lucl_array_class);
  lucl_check_same_type(L, array->type, buffer->type, what);
  check_end(L, &host, array->count, "array");

  lucl_command command;
  lucl_begin(L, &command, 1, reads ? "read" : "write", options);
  command.event->bytes = lucl_volume(region.bytes);
  cl_mem handle = lucl_check_buffer(L, 2, stream)->handle;
  char *data = lucl_lend(L, &command, array, wait);
  cl_int code =
      reads ? clEnqueueReadBufferRect(stream->handle, handle, CL_FALSE, device.origin, host.origin, region.bytes,
                                      device.row, device.slice, host.row, host.slice, data, LUCL_EVENTS(&command))
            : clEnqueueWriteBufferRect(stream->handle, handle, CL_FALSE, device.origin, host.origin, region.bytes,
                                       device.row, device.slice, host.row, host.slice, data, LUCL_EVENTS(&command));
  const char *call = reads ? "clEnqueueReadBufferRect" : "clEnqueueWriteBufferRect";
  return lucl_end_transfer(L, &command, code, call, wait, reads ? index : 0);
}

/* q:read_rect(buffer, options) -> array, event */
static int read_rect(lua_State *L) { return transfer(L, true); }
/* q:write_rect(buffer, array or table, options) -> event */
static int write_rect(lua_State *L) { return transfer(L, false); }

/* Where a row of the region starts, in bytes into the buffer's storage. Rows are numbered through the slices. */
static size_t row_start(const lucl_buffer *buffer, const side *side, const rectangle *region, size_t row) {
  size_t y = side->origin[1] + row % region->bytes[1], z = side->origin[2] + row / region->bytes[1];
  return buffer->origin + z * side->slice + y * side->row + side->origin[0];
}

/* Each side's rows come in rising order, so one pass over both finds any two that meet. */
static bool overlap(const lucl_buffer *a, const side *in_a, const lucl_buffer *b, const side *in_b,
                    const rectangle *region) {
  size_t rows = region->bytes[1] * region->bytes[2], length = region->bytes[0];
  for (size_t i = 0, j = 0; a->storage == b->storage && i < rows && j < rows;) {
    size_t start_a = row_start(a, in_a, region, i), start_b = row_start(b, in_b, region, j);
    if (start_a + length <= start_b)
      i++;
    else if (start_b + length <= start_a)
      j++;
    else
      return true;
  }
  return false;
}

/* q:copy_rect(to, from, options) -> event */
static int copy_rect(lua_State *L) {
  static const char *const keys[] = {"region", "origin", "pitch", "from_origin", "from_pitch", "after", NULL};
  const lucl_stream *stream = lucl_check_stream(L, 1);
  const lucl_buffer *to = lucl_check_buffer(L, 2, stream), *from = lucl_check_buffer(L, 3, stream);
  int options = lucl_options(L, 4, keys, "copy_rect");
  lucl_check_same_type(L, from->type, to->type, "copy_rect");
  rectangle region = option_region(L, options, to->type, "copy_rect");
  side target = option_side(L, options, "", &region, to->type);
  side source = option_side(L, options, "from_", &region, to->type);
  check_end(L, &target, to->count, "destination");
  check_end(L, &source, from->count, "source");
  if (overlap(to, &target, from, &source, &region)) lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueCopyBufferRect", NULL);
  if (to->storage == from->storage) {
    if (target.row != source.row) lucl_error(L, "copy_rect: within one buffer, pitch and from_pitch must be equal");
    /* Drivers want equal slices too. A side that stays in its first slice can take the other's. */
    side *shorter = target.slice < source.slice ? &target : &source, *longer = shorter == &target ? &source : &target;
    if (shorter->origin[2] + region.bytes[2] == 1) shorter->slice = longer->slice;
    if (target.slice != source.slice) lucl_error(L, "copy_rect: within one buffer, pitch and from_pitch must be equal");
  }

  lucl_command command;
  lucl_begin(L, &command, 1, "copy", options);
  command.event->bytes = lucl_volume(region.bytes);
  cl_mem to_handle = lucl_whole_buffer(L, lucl_check_buffer(L, 2, stream));
  cl_mem from_handle = lucl_whole_buffer(L, lucl_check_buffer(L, 3, stream));
  target.origin[0] += to->origin, source.origin[0] += from->origin;
  cl_int code =
      clEnqueueCopyBufferRect(stream->handle, from_handle, to_handle, source.origin, target.origin, region.bytes,
                              source.row, source.slice, target.row, target.slice, LUCL_EVENTS(&command));
  return lucl_end_transfer(L, &command, code, "clEnqueueCopyBufferRect", false, 0);
}

void lucl_open_rectangles(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read_rect", read_rect}, {"write_rect", write_rect}, {"copy_rect", copy_rect}, {NULL, NULL}};
  lucl_add_methods(L, &lucl_queue_class, methods);
}
