/* q:read, q:write, q:copy and q:fill: choosing by the kind of memory, and doing them for buffers and shared memory.
   The driver is never asked to block behind other commands: Ctrl-C could not end that, and on PoCL a blocking read
   hangs behind unrelated commands of an out-of-order queue. */
#include "memory.h"

enum { LARGE_TRANSFER = 4 << 20 };

char *lucl_use_array(lua_State *L, lucl_command *command, const lucl_array *array, bool wait) {
  if (wait) lucl_check_can_wait(L, command->event->user_events, "clWaitForEvents");
  bool is_target = strcmp(command->event->kind, "read") == 0;
  command->block = array->block;
  return is_target ? lucl_array_data(L, array) : (char *)lucl_array_contents(L, array);
}

void lucl_enqueue_transfer(lua_State *L, lucl_command *command, lucl_place place, char *host, bool blocks) {
  bool reads = strcmp(command->event->kind, "read") == 0;
  size_t bytes = command->event->bytes;
  const lucl_box *box = place.box;
  if (place.address &&
      lucl_overlap((lucl_extent){NULL, (size_t)place.address, bytes}, (lucl_extent){NULL, (size_t)host, bytes}))
    lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueSVMMemcpy", NULL);
  if (!bytes) /* of an empty result; drivers refuse such a read */
    lucl_end(L, command, clEnqueueMarkerWithWaitList(command->stream->handle, LUCL_EVENTS(command)),
             "clEnqueueMarkerWithWaitList");
  else if (place.address)
    LUCL_ENQUEUE_NEWER(L, command, clEnqueueSVMMemcpy, CL_FALSE, reads ? host : place.address,
                       reads ? place.address : host, bytes);
  else if (box && reads)
    LUCL_ENQUEUE(L, command, clEnqueueReadImage, place.handle, CL_FALSE, box->origin, box->region, 0, 0, host);
  else if (box)
    LUCL_ENQUEUE(L, command, clEnqueueWriteImage, place.handle, CL_FALSE, box->origin, box->region, 0, 0, host);
  else if (reads)
    LUCL_ENQUEUE(L, command, clEnqueueReadBuffer, place.handle, blocks, place.offset, bytes, host);
  else
    LUCL_ENQUEUE(L, command, clEnqueueWriteBuffer, place.handle, blocks, place.offset, bytes, host);
}

void lucl_enqueue_fill(lua_State *L, lucl_command *command, lucl_place place, const void *pattern, size_t size) {
  size_t bytes = command->event->bytes;
  if (place.address)
    LUCL_ENQUEUE_NEWER(L, command, clEnqueueSVMMemFill, place.address, pattern, size, bytes);
  else if (place.box)
    LUCL_ENQUEUE(L, command, clEnqueueFillImage, place.handle, pattern, place.box->origin, place.box->region);
  else
    LUCL_ENQUEUE(L, command, clEnqueueFillBuffer, place.handle, pattern, size, place.offset, bytes);
}

int lucl_transfer_results(lua_State *L, const lucl_command *command, bool wait, int array) {
  if (wait) {
    lucl_wait_event(L, command->index);
    lucl_run_handlers(L);
  }
  if (array) lua_pushvalue(L, array);
  lua_pushvalue(L, command->index);
  return array ? 2 : 1;
}

const lucl_array *lucl_check_contents(lua_State *L, size_t *count, const char *what) {
  lucl_ignore_read_event(L);
  if (lucl_test(L, LUCL_NEW_TYPE, &lucl_array_class)) {
    lucl_push_type_of(L, LUCL_NEW_TYPE);
    lua_insert(L, LUCL_NEW_TYPE);
  }
  lua_settop(L, LUCL_NEW_OPTIONS);
  const lucl_type *type = lucl_check_type(L, LUCL_NEW_TYPE);
  bool has_contents = lua_istable(L, LUCL_NEW_CONTENTS) || lucl_test(L, LUCL_NEW_CONTENTS, &lucl_array_class);
  const lucl_array *contents = has_contents ? lucl_check_host_data(L, LUCL_NEW_CONTENTS, LUCL_NEW_TYPE, what) : NULL;
  if (contents && !lucl_same_type(contents->type, type))
    lucl_error(L, "%s of %s cannot be made from %s", what, type->name, lucl_push_shown(L, LUCL_NEW_CONTENTS));
  *count = contents ? contents->count : lucl_check_size(L, LUCL_NEW_CONTENTS, 1, "the count");
  if (*count == 0) lucl_error(L, "%s needs at least one element", what);
  return contents;
}

void lucl_initialize(lua_State *L, lucl_place place, size_t bytes, const lucl_array *contents) {
  static const cl_uint zero = 0;
  lucl_command command;
  lucl_begin_setup(L, &command, LUCL_NEW_QUEUE, contents ? "write" : "fill");
  command.event->bytes = bytes;
  if (contents)
    lucl_enqueue_transfer(L, &command, place, lucl_use_array(L, &command, contents, false), false);
  else
    lucl_enqueue_fill(L, &command, place, &zero, bytes % sizeof zero ? 1 : sizeof zero);
  lucl_wait_event(L, command.index);
}

/* A buffer or shared memory. */
typedef struct {
  const char *noun;
  const lucl_type *type;
  size_t count;
  lucl_place start; /* valid until Lua allocates */
} linear;

/* The value at `index` must be of the same kind as the one at index 2. */
static linear check_linear(lua_State *L, int index) {
  const lucl_stream *stream = lucl_check_stream(L, 1);
  if (lucl_is_shared(L, 2)) {
    const lucl_array *shared = lucl_check_shared(L, index, stream);
    return (linear){"shared memory", shared->type, shared->count, {.address = lucl_array_data(L, shared)}};
  }
  const lucl_buffer *buffer = lucl_check_buffer(L, index, stream);
  return (linear){"buffer", buffer->type, buffer->count, {.handle = buffer->handle}};
}

/* The place `skipped` elements into the memory at `index`. Call it after lucl_begin. */
static lucl_place place_in(lua_State *L, int index, size_t skipped) {
  linear memory = check_linear(L, index);
  memory.start.offset = skipped * memory.type->size;
  if (memory.start.address) memory.start.address += memory.start.offset;
  return memory.start;
}

/* Moves `count` elements between the array at `index` and the memory at index 2. */
static int transfer(lua_State *L, bool reads, int index, size_t skipped, size_t count, int options) {
  const lucl_array *array = lua_touserdata(L, index);
  bool wait = lucl_option_boolean(L, options, "wait", true);
  lucl_stream *stream = lucl_check_stream(L, 1);
  size_t bytes = count * array->type->size;
  /* NVIDIA moves pageable memory a tenth faster in a blocking call. Ctrl-C cannot end such a call, so it is made only
     on an idle queue, where it takes no longer than the transfer. */
  bool blocks = wait && !stream->on_host && !stream->out_of_order && !stream->user_events && !stream->state->observed &&
                bytes >= LARGE_TRANSFER;
  if (blocks && stream->busy) lucl_finish(L, stream);
  lucl_command command;
  lucl_begin(L, &command, 1, reads ? "read" : "write", options);
  command.event->bytes = bytes;
  char *host = lucl_use_array(L, &command, array, wait);
  lucl_enqueue_transfer(L, &command, place_in(L, 2, skipped), host, blocks && !command.wait_count && !stream->busy);
  return lucl_transfer_results(L, &command, wait, reads ? index : 0);
}

/* q:read(buffer or shared [, options]) -> array, event */
static int read_linear(lua_State *L) {
  static const char *const keys[] = {"into", "first", "count", "wait", "after", NULL};
  linear memory = check_linear(L, 2);
  lua_settop(L, 3);
  int options = lucl_options(L, 3, keys, "read");
  size_t skipped = 0, count = memory.count ? lucl_option_span(L, options, memory.count, &skipped, memory.noun) : 0;
  if (lucl_option(L, options, "into")) {
    if (!lucl_test(L, 4, &lucl_array_class)) lucl_error(L, "into must be an array, got %s", lucl_push_shown(L, 4));
    lucl_check_span(L, 1, count, lucl_check_source(L, 4, 2, "read into")->count, "array to read into");
  } else {
    lucl_push_type_of(L, 2);
    const lucl_array *array = lucl_new_array(L, 4, count);
    lucl_prefault(array->block->data, lucl_array_size(array)); /* or page faults would count as the transfer's time */
    if (count == memory.count) lucl_copy_shape(L, lua_gettop(L), 2);
  }
  return transfer(L, true, lua_gettop(L), skipped, count, options);
}

/* q:write(buffer or shared, array or table [, options]) -> event */
static int write_linear(lua_State *L) {
  static const char *const keys[] = {"first", "wait", "after", NULL};
  linear memory = check_linear(L, 2);
  lucl_ignore_read_event(L);
  lua_settop(L, 4);
  int options = lucl_options(L, 4, keys, "write");
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  size_t count = lucl_check_source(L, 3, 2, "write")->count;
  if (count == 0) lucl_error(L, "write: there are no elements to write");
  lucl_check_span(L, first, count, memory.count, memory.noun);
  int results = transfer(L, false, 3, first - 1, count, options);
  if (count == memory.count && memory.start.handle) lucl_copy_shape(L, 2, 3);
  return results;
}

/* q:copy(to, from [, options]) -> event */
static int copy_linear(lua_State *L) {
  static const char *const keys[] = {"first", "from_first", "count", "after", NULL};
  linear to = check_linear(L, 2), from = check_linear(L, 3);
  if (!lucl_same_type(to.type, from.type))
    lucl_error(L, "copy: cannot copy a %s of %s to one of %s%s", from.noun, from.type->name, to.type->name,
               from.start.handle ? "; buffer:view(type) reinterprets on purpose" : "");
  int options = lucl_options(L, 4, keys, "copy");
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  size_t from_first = lucl_option_size(L, options, "from_first", 1, 1);
  size_t count = lucl_option_size(L, options, "count", 1, lucl_rest(from_first, from.count));
  lucl_check_span(L, from_first, count ? count : 1, from.count, from.noun);
  lucl_check_span(L, first, count, to.count, "destination");
  lucl_command command;
  lucl_begin(L, &command, 1, "copy", options);
  lucl_place target = place_in(L, 2, first - 1), source = place_in(L, 3, from_first - 1);
  size_t bytes = command.event->bytes = count * to.type->size;
  if (source.address)
    lucl_enqueue_transfer(L, &command, target, source.address, false);
  else if (lucl_overlap(lucl_part_of(L, 2, target.offset, bytes), lucl_part_of(L, 3, source.offset, bytes)))
    lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueCopyBuffer", NULL);
  else
    LUCL_ENQUEUE(L, &command, clEnqueueCopyBuffer, source.handle, target.handle, source.offset, target.offset, bytes);
  if (count == to.count && count == from.count) lucl_copy_shape(L, 2, 3);
  return 1;
}

/* The shortest pattern that drivers take (1, 2, 4, ... 128 bytes) and that repeats to make this one, else 0. */
static size_t driver_pattern_size(const char *pattern, size_t size) {
  if (size <= 128 && (size & (size - 1)) == 0) return size;
  for (size_t period = 128; period; period /= 2)
    if (size % period == 0 && memcmp(pattern, pattern + period, size - period) == 0) return period;
  return 0;
}

/* q:fill(buffer or shared, value [, options]) -> event */
static int fill_linear(lua_State *L) {
  static const char *const keys[] = {"first", "count", "after", NULL};
  linear memory = check_linear(L, 2);
  int options = lucl_options(L, 4, keys, "fill");
  size_t size = memory.type->size, skipped = 0;
  size_t count = lucl_option_span(L, options, memory.count, &skipped, memory.noun);
  const char *pattern = lucl_push_pattern(L, 3, memory.type, "fill");
  size_t period = driver_pattern_size(pattern, size);
  /* A struct of any other size is repeated on the host, and written. */
  const lucl_array *repeated = NULL;
  if (!period) {
    lucl_push_type_of(L, 2);
    repeated = lucl_new_array(L, -1, count);
    lucl_repeat(repeated->block->data, count * size, pattern, size);
  }
  lucl_command command;
  lucl_begin(L, &command, 1, "fill", options);
  command.event->bytes = count * size;
  if (repeated)
    lucl_enqueue_transfer(L, &command, place_in(L, 2, skipped), lucl_use_array(L, &command, repeated, false), false);
  else
    lucl_enqueue_fill(L, &command, place_in(L, 2, skipped), pattern, period);
  return 1;
}

/* Calls the function for the kind of memory at index 2. */
static int dispatch(lua_State *L, const char *kind, lua_CFunction for_linear, lua_CFunction for_image) {
  lucl_check_unmapped(L, 2, for_linear != read_linear, kind);
  return lucl_test(L, 2, &lucl_image_class) ? for_image(L) : for_linear(L);
}

static int read_memory(lua_State *L) { return dispatch(L, "read", read_linear, lucl_read_image); }
static int write_memory(lua_State *L) { return dispatch(L, "write", write_linear, lucl_write_image); }
static int fill_memory(lua_State *L) { return dispatch(L, "fill", fill_linear, lucl_fill_image); }

static int copy_memory(lua_State *L) {
  lucl_check_unmapped(L, 3, false, "copy");
  return dispatch(L, "copy", lucl_test(L, 3, &lucl_image_class) ? lucl_copy_image : copy_linear, lucl_copy_image);
}

void lucl_open_transfer(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read", read_memory}, {"write", write_memory}, {"copy", copy_memory}, {"fill", fill_memory}, {NULL, NULL}};
  lucl_add_methods(L, &lucl_queue_class, methods);
}
