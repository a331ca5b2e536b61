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
  const char *origin_key = lua_pushfstring(L, "%sorigin", prefix);
  const char *pitch_key = lua_pushfstring(L, "%spitch", prefix);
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

static void check_same_type(lua_State *L, const lucl_type *given, const lucl_type *wanted, const char *what) {
  if (!lucl_same_type(given, wanted)) lucl_error(L, "%s: the types differ, %s and %s", what, wanted->name, given->name);
}

static void check_end(lua_State *L, const side *side, size_t length, const char *what) {
  if (side->end > length)
    lucl_error(L, "the region ends at element %I, but the %s has %I", (lua_Integer)side->end, what,
               (lua_Integer)length);
}

/* Between the buffer at index 2 and an array, or else to it from the buffer at index 3. */
typedef struct {
  enum { READ, WRITE, COPY } direction;
  side buffer, other;
  size_t bytes[3];
  const lucl_array *array;
  bool wait;
  int options, latest; /* `latest` is where the newest event goes on the stack */
} movement;

static size_t start_of(const side *side) {
  return side->origin[2] * side->slice + side->origin[1] * side->row + side->origin[0];
}

#define ENQUEUE(function, ...) (*call = #function, function(command->stream->handle, __VA_ARGS__, LUCL_EVENTS(command)))

static cl_int enqueue(lua_State *L, lucl_command *command, movement move, const char **call) {
  const lucl_buffer *buffer = lucl_check_buffer(L, 2, command->stream);
  side *own = &move.buffer, *other = &move.other;
  bool one_row = move.bytes[1] * move.bytes[2] == 1;
  if (move.direction == COPY) {
    const lucl_buffer *source = lucl_check_buffer(L, 3, command->stream);
    cl_mem to = lucl_whole_buffer(buffer);
    cl_mem from = lucl_whole_buffer(source);
    own->origin[0] += buffer->origin;
    other->origin[0] += source->origin;
    if (one_row) return ENQUEUE(clEnqueueCopyBuffer, from, to, start_of(other), start_of(own), move.bytes[0]);
    return ENQUEUE(clEnqueueCopyBufferRect, from, to, other->origin, own->origin, move.bytes, other->row, other->slice,
                   own->row, own->slice);
  }
  char *data = lucl_use_array(L, command, move.array, move.wait);
#define TRANSFER(function)                                                                                             \
  (one_row ? ENQUEUE(function, buffer->handle, CL_FALSE, start_of(own), move.bytes[0], data + start_of(other))         \
           : ENQUEUE(function##Rect, buffer->handle, CL_FALSE, own->origin, other->origin, move.bytes, own->row,       \
                     own->slice, other->row, other->slice, data))
  return move.direction == READ ? TRANSFER(clEnqueueReadBuffer) : TRANSFER(clEnqueueWriteBuffer);
}

/* Skips `count` rows or slices, and puts the whole offset along x. A lone slice ends where the box does. */
static void advance(side *side, int axis, size_t count, const size_t bytes[3]) {
  side->origin[axis] += count;
  side->origin[0] = start_of(side);
  side->origin[1] = side->origin[2] = 0;
  if (bytes[2] == 1) side->slice = side->row * bytes[1];
}

/* NVIDIA refuses some boxes that lie within their memory. Such a box goes in halves, down to single rows if need be. */
static void move_box(lua_State *L, const movement *move) {
  static const char *const kinds[] = {"read", "write", "copy"};
  lucl_command command;
  lucl_begin(L, &command, 1, kinds[move->direction], move->options);
  const lucl_event *earlier = lucl_test(L, move->latest, &lucl_event_class);
  if (earlier && earlier->handle) { /* The part before this one has waited for `after`. */
    command.few[0] = earlier->handle;
    command.wait_list = command.few;
    command.wait_count = 1;
  }
  command.event->bytes = lucl_volume(move->bytes);
  const char *call = NULL;
  cl_int code = enqueue(L, &command, *move, &call);
  int axis = move->bytes[2] > 1 ? 2 : 1;
  if (code != CL_INVALID_VALUE || move->bytes[axis] == 1) {
    lucl_end(L, &command, code, call);
    lua_copy(L, command.index, move->latest);
    lua_settop(L, move->latest);
    return;
  }
  command.event->handle = NULL;
  lua_settop(L, move->latest);
  for (size_t done = 0, length = move->bytes[axis]; done < length;) {
    movement half = *move;
    half.bytes[axis] = done ? length - done : length / 2;
    advance(&half.buffer, axis, done, half.bytes);
    advance(&half.other, axis, done, half.bytes);
    move_box(L, &half);
    done += half.bytes[axis];
  }
}

/* Leaves the event on top of the stack. */
static void perform(lua_State *L, movement move, const rectangle *region) {
  memcpy(move.bytes, region->bytes, sizeof move.bytes);
  lua_pushnil(L);
  move.latest = lua_gettop(L);
  move_box(L, &move);
  if (move.wait) {
    lucl_wait_event(L, move.latest);
    lucl_run_handlers(L);
  }
}

static int transfer(lua_State *L, bool reads) {
  static const char *const keys[] = {"into",       "region", "origin", "pitch", "host_origin",
                                     "host_pitch", "wait",   "after",  NULL};
  const char *what = reads ? "read_rect" : "write_rect";
  lua_settop(L, 4);
  lucl_check_unmapped(L, 2, !reads, what);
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
  check_same_type(L, array->type, buffer->type, what);
  check_end(L, &host, array->count, "array");
  if (region.elements[1] > 1 && !lucl_option(L, options, "host_pitch"))
    lucl_check_rows(L, index, region.elements[0], what);

  perform(L, (movement){reads ? READ : WRITE, device, host, .array = array, .wait = wait, .options = options}, &region);
  if (reads) {
    lua_pushvalue(L, index);
    lua_insert(L, -2);
  }
  return reads ? 2 : 1;
}

/* q:read_rect(buffer, options) -> array, event */
static int read_rect(lua_State *L) { return transfer(L, true); }
/* q:write_rect(buffer, array or table, options) -> event */
static int write_rect(lua_State *L) { return transfer(L, false); }

/* Where a row of the region starts, in the memory that holds the buffer. Rows are numbered through the slices. */
static size_t row_start(lucl_extent buffer, const side *side, const rectangle *region, size_t row) {
  size_t y = side->origin[1] + row % region->bytes[1], z = side->origin[2] + row / region->bytes[1];
  return buffer.start + z * side->slice + y * side->row + side->origin[0];
}

/* Each side's rows come in rising order, so one pass over both finds any two that meet. */
static bool overlap(lucl_extent a, const side *in_a, lucl_extent b, const side *in_b, const rectangle *region) {
  size_t rows = region->bytes[1] * region->bytes[2], length = region->bytes[0];
  for (size_t i = 0, j = 0; lucl_overlap(a, b) && i < rows && j < rows;) {
    size_t start_a = row_start(a, in_a, region, i);
    size_t start_b = row_start(b, in_b, region, j);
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
  lucl_check_unmapped(L, 2, true, "copy_rect");
  lucl_check_unmapped(L, 3, false, "copy_rect");
  const lucl_stream *stream = lucl_check_stream(L, 1);
  const lucl_buffer *to = lucl_check_buffer(L, 2, stream);
  const lucl_buffer *from = lucl_check_buffer(L, 3, stream);
  int options = lucl_options(L, 4, keys, "copy_rect");
  check_same_type(L, from->type, to->type, "copy_rect");
  rectangle region = option_region(L, options, to->type, "copy_rect");
  side target = option_side(L, options, "", &region, to->type);
  side source = option_side(L, options, "from_", &region, to->type);
  check_end(L, &target, to->count, "destination");
  check_end(L, &source, from->count, "source");
  if (overlap(lucl_extent_of(L, 2), &target, lucl_extent_of(L, 3), &source, &region))
    lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueCopyBufferRect", NULL);
  if (to->storage == from->storage) {
    if (target.row != source.row) lucl_error(L, "copy_rect: within one buffer, pitch and from_pitch must be equal");
    /* Drivers want equal slices too. A side that stays in its first slice can take the other's. */
    side *shorter = target.slice < source.slice ? &target : &source, *longer = shorter == &target ? &source : &target;
    if (shorter->origin[2] + region.bytes[2] == 1) shorter->slice = longer->slice;
    if (target.slice != source.slice) lucl_error(L, "copy_rect: within one buffer, pitch and from_pitch must be equal");
  }

  perform(L, (movement){COPY, target, source, .options = options}, &region);
  return 1;
}

void lucl_open_rectangles(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read_rect", read_rect}, {"write_rect", write_rect}, {"copy_rect", copy_rect}, {NULL, NULL}};
  lucl_add_methods(L, &lucl_queue_class, methods);
}
