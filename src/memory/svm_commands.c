/* q:read, q:write, q:copy and q:fill on shared virtual memory. */
#include "memory.h"

/* Pushes the event, and returns the address `offset` elements into the shared memory at index 2. */
static char *begin(lua_State *L, lucl_command *command, const char *kind, int options, size_t offset, size_t count) {
  lucl_begin(L, command, 1, kind, options);
  lucl_shared shared = lucl_check_shared(L, 2, command->stream);
  command->event->bytes = count * shared.type->size;
  return shared.data + offset * shared.type->size;
}

static int copy(lua_State *L, lucl_command *command, char *to, const char *from, bool wait, int result) {
  size_t bytes = command->event->bytes;
  if ((uintptr_t)to < (uintptr_t)from + bytes && (uintptr_t)from < (uintptr_t)to + bytes)
    lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueSVMMemcpy", NULL);
  cl_int code =
      lucl_loader.clEnqueueSVMMemcpy(command->stream->handle, CL_FALSE, to, from, bytes, LUCL_EVENTS(command));
  return lucl_end_transfer(L, command, code, "clEnqueueSVMMemcpy", wait, result);
}

/* q:read(shared [, {into, first, count, wait, after}]) -> array, event */
int lucl_read_svm(lua_State *L) {
  static const char *const keys[] = {"into", "first", "count", "wait", "after", NULL};
  lucl_shared shared = lucl_check_shared(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 3, keys, "read");
  bool wait = lucl_option_boolean(L, options, "wait", true);
  size_t offset = 0, count = lucl_option_span(L, options, shared.count, &offset, "shared memory");
  if (!lucl_option(L, options, "into")) {
    lucl_push_type_of(L, 2);
    lucl_new_array(L, lua_gettop(L), count);
  }
  int into = lua_gettop(L);
  const lucl_array *array = lucl_check(L, into, &lucl_array_class);
  lucl_check_same_type(L, array->type, shared.type, "read");
  if (array->count < count)
    lucl_error(L, "read: %I elements do not fit into an array of %I", (lua_Integer)count, (lua_Integer)array->count);

  lucl_command command;
  const char *from = begin(L, &command, "read", options, offset, count);
  return copy(L, &command, lucl_use_array(L, &command, array, wait), from, wait, into);
}

/* q:write(shared, array or table [, {first, wait, after}]) -> event */
int lucl_write_svm(lua_State *L) {
  static const char *const keys[] = {"first", "wait", "after", NULL};
  lucl_ignore_read_event(L);
  lua_settop(L, 4);
  lucl_shared shared = lucl_check_shared(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "write");
  bool wait = lucl_option_boolean(L, options, "wait", true);
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  lucl_push_type_of(L, 2);
  const lucl_array *array = lucl_check_host_data(L, 3, -1, "write");
  lucl_check_same_type(L, array->type, shared.type, "write");
  if (!array->count) lucl_error(L, "write: there is nothing to write");
  lucl_check_span(L, first, array->count, shared.count, "shared memory");

  lucl_command command;
  char *to = begin(L, &command, "write", options, first - 1, array->count);
  return copy(L, &command, to, lucl_use_array(L, &command, array, wait), wait, 0);
}

/* q:copy(to, from [, {first, from_first, count, after}]) -> event */
int lucl_copy_svm(lua_State *L) {
  static const char *const keys[] = {"first", "from_first", "count", "after", NULL};
  const lucl_stream *stream = lucl_check_stream(L, 1);
  lucl_shared to = lucl_check_shared(L, 2, stream);
  lucl_shared from = lucl_check_shared(L, 3, stream);
  int options = lucl_options(L, 4, keys, "copy");
  lucl_check_same_type(L, from.type, to.type, "copy");
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  size_t from_first = lucl_option_size(L, options, "from_first", 1, 1);
  size_t count = lucl_option_size(L, options, "count", 1, from_first <= from.count ? from.count - from_first + 1 : 1);
  lucl_check_span(L, from_first, count, from.count, "shared memory");
  lucl_check_span(L, first, count, to.count, "shared memory");

  lucl_command command;
  char *target = begin(L, &command, "copy", options, first - 1, count);
  return copy(L, &command, target, lucl_check_shared(L, 3, stream).data + (from_first - 1) * from.type->size, false, 0);
}

/* Drivers fill with patterns of a power of two, up to 128 bytes, at addresses aligned to the pattern. */
static bool is_pattern(size_t size) { return size <= 128 && !(size & (size - 1)); }

/* q:fill(shared, value [, {first, count, after}]) -> event */
int lucl_fill_svm(lua_State *L) {
  static const char *const keys[] = {"first", "count", "after", NULL};
  lua_settop(L, 4);
  lucl_shared shared = lucl_check_shared(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "fill");
  size_t offset = 0;
  size_t count = lucl_option_span(L, options, shared.count, &offset, "shared memory");
  size_t size = shared.type->size;
  const void *pattern = lucl_push_pattern(L, 3, shared.type, "fill");

  lucl_command command;
  if (is_pattern(size)) {
    char *to = begin(L, &command, "fill", options, offset, count);
    cl_int code =
        lucl_loader.clEnqueueSVMMemFill(command.stream->handle, to, pattern, size, count * size, LUCL_EVENTS(&command));
    return lucl_end_transfer(L, &command, code, "clEnqueueSVMMemFill", false, 0);
  }
  lucl_push_type_of(L, 2);
  const lucl_array *copies = lucl_new_array(L, lua_gettop(L), count);
  char *to = begin(L, &command, "fill", options, offset, count);
  char *from = lucl_use_array(L, &command, copies, false);
  lucl_repeat(from, count * size, pattern, size);
  return copy(L, &command, to, from, false, 0);
}
