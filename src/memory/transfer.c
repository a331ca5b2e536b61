/* q:read, q:write, q:copy and q:fill: choosing by the kind of memory, and doing them for buffers.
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

void lucl_wait_for_earlier(lua_State *L, lucl_command *command, int earlier) {
  const lucl_event *event = lucl_test(L, earlier, &lucl_event_class);
  if (!event || !event->handle) return;
  command->few[0] = event->handle;
  command->wait_list = command->few;
  command->wait_count = 1;
}

int lucl_end_transfer(lua_State *L, lucl_command *command, cl_int code, const char *call, bool wait, int array) {
  lucl_end(L, command, code, call);
  if (wait) {
    lucl_wait_event(L, command->index);
    lucl_run_handlers(L);
  }
  if (array) lua_pushvalue(L, array);
  lua_pushvalue(L, command->index);
  return array ? 2 : 1;
}

/* Moves `count` elements between the array and the buffer at index 2, and leaves the event on top of the stack. */
static void transfer(lua_State *L, bool reads, const lucl_array *array, size_t first, size_t count, int options) {
  bool waits = lucl_option_boolean(L, options, "wait", true);
  lucl_stream *stream = lucl_check_stream(L, 1);
  /* NVIDIA moves pageable memory a tenth faster in a blocking call. Ctrl-C cannot end such a call, so it is made only
     on an idle queue, where it takes no longer than the transfer. */
  bool blocks = waits && !stream->on_host && !stream->out_of_order && !stream->user_events &&
                !stream->state->observed && count * array->type->size >= LARGE_TRANSFER;
  if (blocks && stream->busy) lucl_finish(L, stream);
  lucl_command command;
  lucl_begin(L, &command, 1, reads ? "read" : "write", options);
  /* Refuse a wait that would hang before enqueuing, or the transfer could touch the array after the error. */
  if (waits) lucl_check_can_wait(L, command.event->user_events, reads ? "clEnqueueReadBuffer" : "clEnqueueWriteBuffer");
  cl_command_queue queue = command.stream->handle;
  cl_mem buffer = lucl_check_buffer(L, 2, command.stream)->handle;
  char *data = lucl_use_array(L, &command, array, false);
  size_t offset = (first - 1) * array->type->size, size = count * array->type->size;
  blocks = blocks && !command.wait_count && !stream->busy;
  command.event->bytes = size;
  if (reads)
    lucl_end(L, &command, clEnqueueReadBuffer(queue, buffer, blocks, offset, size, data, LUCL_EVENTS(&command)),
             "clEnqueueReadBuffer");
  else
    lucl_end(L, &command, clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, data, LUCL_EVENTS(&command)),
             "clEnqueueWriteBuffer");
  if (!waits) return;
  lucl_wait_event(L, command.index);
  lucl_run_handlers(L);
}

/* q:read(buffer [, options]) -> array, event */
static int read_buffer(lua_State *L) {
  static const char *const keys[] = {"into", "first", "count", "wait", "after", NULL};
  const lucl_buffer *buffer = lucl_check_buffer(L, 2, lucl_check_stream(L, 1));
  lua_settop(L, 3);
  int options = lucl_options(L, 3, keys, "read");
  size_t offset = 0;
  size_t count = lucl_option_span(L, options, buffer->count, &offset, "buffer");
  const lucl_array *array = NULL;
  if (lucl_option(L, options, "into")) {
    if (!lucl_test(L, 4, &lucl_array_class)) lucl_error(L, "into must be an array, got %s", lucl_push_shown(L, 4));
    array = lucl_push_source(L, 4, 2, buffer->type, "read into");
    lucl_check_span(L, 1, count, array->count, "array to read into");
  } else {
    lucl_push_type_of(L, 2);
    array = lucl_new_array(L, 4, count);
    lucl_prefault(array->block->data, lucl_array_size(array)); /* or page faults would count as the transfer's time */
  }
  transfer(L, true, array, offset + 1, count, options);
  lua_pushvalue(L, 5);
  lua_insert(L, -2);
  return 2;
}

/* q:write(buffer, array or table [, options]) -> event */
static int write_buffer(lua_State *L) {
  static const char *const keys[] = {"first", "wait", "after", NULL};
  const lucl_buffer *buffer = lucl_check_buffer(L, 2, lucl_check_stream(L, 1));
  lucl_ignore_read_event(L);
  lua_settop(L, 4);
  int options = lucl_options(L, 4, keys, "write");
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  const lucl_array *array = lucl_push_source(L, 3, 2, buffer->type, "write");
  if (array->count == 0) lucl_error(L, "write: there are no elements to write");
  lucl_check_span(L, first, array->count, buffer->count, "buffer");
  transfer(L, false, array, first, array->count, options);
  return 1;
}

/* q:copy(to, from [, options]) -> event */
static int copy_buffer(lua_State *L) {
  static const char *const keys[] = {"first", "from_first", "count", "after", NULL};
  const lucl_stream *stream = lucl_check_stream(L, 1);
  const lucl_buffer *to = lucl_check_buffer(L, 2, stream);
  const lucl_buffer *from = lucl_check_buffer(L, 3, stream);
  if (!lucl_same_type(to->type, from->type))
    lucl_error(L, "copy: cannot copy a buffer of %s to one of %s; buffer:view(type) reinterprets on purpose",
               from->type->name, to->type->name);
  int options = lucl_options(L, 4, keys, "copy");
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  size_t from_first = lucl_option_size(L, options, "from_first", 1, 1);
  size_t count = lucl_option_size(L, options, "count", 1, lucl_rest(from_first, from->count));
  lucl_check_span(L, from_first, count ? count : 1, from->count, "buffer");
  lucl_check_span(L, first, count, to->count, "destination");
  lucl_command command;
  lucl_begin(L, &command, 1, "copy", options);
  lucl_check_buffer(L, 2, stream);
  lucl_check_buffer(L, 3, stream);
  size_t size = count * to->type->size;
  size_t target = (first - 1) * to->type->size;
  size_t source = (from_first - 1) * to->type->size;
  bool overlap = lucl_overlap(lucl_part_of(L, 2, target, size), lucl_part_of(L, 3, source, size));
  command.event->bytes = size;
  cl_int code = overlap ? CL_MEM_COPY_OVERLAP
                        : clEnqueueCopyBuffer(stream->handle, from->handle, to->handle, source, target, size,
                                              LUCL_EVENTS(&command));
  lucl_end(L, &command, code, "clEnqueueCopyBuffer");
  return 1;
}

/* The shortest pattern that drivers take (1, 2, 4, ... 128 bytes) and that repeats to make this one, else 0. */
static size_t driver_pattern_size(const char *pattern, size_t size) {
  if (size <= 128 && (size & (size - 1)) == 0) return size;
  for (size_t period = 128; period; period /= 2)
    if (size % period == 0 && memcmp(pattern, pattern + period, size - period) == 0) return period;
  return 0;
}

/* q:fill(buffer, value [, options]) -> event */
static int fill_buffer(lua_State *L) {
  static const char *const keys[] = {"first", "count", "after", NULL};
  const lucl_buffer *buffer = lucl_check_buffer(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "fill");
  size_t size = buffer->type->size, skipped = 0;
  size_t count = lucl_option_span(L, options, buffer->count, &skipped, "buffer");
  const char *pattern = lucl_push_pattern(L, 3, buffer->type, "fill");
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
  cl_command_queue queue = command.stream->handle;
  cl_mem handle = lucl_check_buffer(L, 2, command.stream)->handle;
  size_t offset = skipped * size, bytes = command.event->bytes = count * size;
  command.block = repeated ? repeated->block : NULL;
  if (repeated)
    lucl_end(L, &command,
             clEnqueueWriteBuffer(queue, handle, CL_FALSE, offset, bytes, command.block->data, LUCL_EVENTS(&command)),
             "clEnqueueWriteBuffer");
  else
    lucl_end(L, &command, clEnqueueFillBuffer(queue, handle, pattern, period, offset, bytes, LUCL_EVENTS(&command)),
             "clEnqueueFillBuffer");
  return 1;
}

/* Calls the function for the kind of memory at index 2. */
static int dispatch(lua_State *L, const char *kind, lua_CFunction buffer, lua_CFunction image, lua_CFunction shared) {
  lucl_check_unmapped(L, 2, buffer != read_buffer, kind);
  if (lucl_test(L, 2, &lucl_image_class)) return image(L);
  return lucl_is_shared(L, 2) ? shared(L) : buffer(L);
}

static int read_memory(lua_State *L) { return dispatch(L, "read", read_buffer, lucl_read_image, lucl_read_svm); }
static int write_memory(lua_State *L) { return dispatch(L, "write", write_buffer, lucl_write_image, lucl_write_svm); }
static int fill_memory(lua_State *L) { return dispatch(L, "fill", fill_buffer, lucl_fill_image, lucl_fill_svm); }

static int copy_memory(lua_State *L) {
  lucl_check_unmapped(L, 3, false, "copy");
  if (lucl_test(L, 3, &lucl_image_class)) return dispatch(L, "copy", lucl_copy_image, lucl_copy_image, lucl_copy_image);
  return dispatch(L, "copy", copy_buffer, lucl_copy_image, lucl_copy_svm);
}

void lucl_open_transfer(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read", read_memory}, {"write", write_memory}, {"copy", copy_memory}, {"fill", fill_memory}, {NULL, NULL}};
  lucl_add_methods(L, &lucl_queue_class, methods);
}
