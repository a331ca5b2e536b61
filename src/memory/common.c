/* Options, checks and transfer steps that the files of this folder share. */
#include "memory.h"

size_t lucl_check_sizes(lua_State *L, int index, size_t most, size_t *values, const char *what) {
  if (!lua_istable(L, index)) return values[0] = lucl_check_size(L, index, 1, what), 1;
  index = lua_absindex(L, index);
  size_t count = lua_rawlen(L, index), keys = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) keys++;
  if (keys != count) lucl_error(L, "%s must be a plain list of numbers, such as {8, 4}", what);
  if (count < 1 || count > most)
    lucl_error(L, "%s has %I numbers; it takes %s%I", what, (lua_Integer)count, most > 1 ? "1 to " : "",
               (lua_Integer)most);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    values[i] = lucl_check_size(L, -1, 1, what);
    lua_pop(L, 1);
  }
  return count;
}

size_t lucl_option_sizes(lua_State *L, int options, const char *key, size_t most, size_t *values) {
  if (!lucl_option(L, options, key)) return 0;
  size_t count = lucl_check_sizes(L, -1, most, values, key);
  lua_pop(L, 1);
  return count;
}

void lucl_option_origin(lua_State *L, int options, const char *key, size_t most, size_t origin[3]) {
  size_t given[3] = {1, 1, 1};
  lucl_option_sizes(L, options, key, most, given);
  for (int i = 0; i < 3; i++) origin[i] = given[i] - 1;
}

void lucl_push_sizes(lua_State *L, const size_t *values, size_t count) {
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(L, (lua_Integer)values[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

const char *lucl_push_extent(lua_State *L, const size_t *extent, size_t count) {
  for (size_t i = 0; i < count; i++) lua_pushfstring(L, i ? " x %I" : "%I", (lua_Integer)extent[i]);
  lua_concat(L, (int)count);
  return lua_tostring(L, -1);
}

void lucl_set_shape(lua_State *L, int array, const size_t *region, size_t count) {
  size_t shape[3];
  for (size_t i = 0; i < count; i++) shape[i] = region[count - 1 - i];
  array = lua_absindex(L, array);
  lucl_push_sizes(L, shape, count);
  lucl_set_data(L, array, "shape");
}

size_t lucl_product(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

cl_long lucl_option_enum(lua_State *L, int options, const char *key, const lucl_enum *names, cl_long fallback) {
  if (!lucl_option(L, options, key)) return fallback;
  cl_long value = lucl_check_enum(L, lua_gettop(L), names, key);
  lua_pop(L, 1);
  return value;
}

size_t lucl_option_span(lua_State *L, int options, size_t length, size_t *offset, const char *what) {
  size_t first = lucl_option_size(L, options, "first", 1, 1);
  size_t count = lucl_option_size(L, options, "count", 1, first <= length ? length - first + 1 : 1);
  lucl_check_span(L, first, count, length, what);
  *offset = first - 1;
  return count;
}

cl_ulong lucl_device_number(lua_State *L, cl_device_id device, cl_device_info id) {
  union {
    cl_uint narrow;
    cl_ulong wide;
  } value = {.wide = 0};
  size_t size = 0;
  cl_int code = clGetDeviceInfo(device, id, sizeof value, &value, &size);
  if (code == CL_INVALID_VALUE) return 0;
  lucl_check_code(L, code, "clGetDeviceInfo");
  return size == sizeof value.wide ? value.wide : value.narrow;
}

void lucl_lacks(lua_State *L, cl_device_id device, const char *call, const char *feature) {
  char name[256] = "this device";
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  lucl_raise(L, CL_INVALID_OPERATION, call, lua_pushfstring(L, "%s has no %s", name, feature));
}

void lucl_check_context(lua_State *L, cl_context context, const lucl_stream *stream, const char *what) {
  if (context != stream->context) lucl_error(L, "this %s belongs to another context than the queue", what);
}

void lucl_check_parameter(lua_State *L, const lucl_binding *binding, lucl_parameter_kind kind, cl_context context) {
  bool unknown = binding->parameter->kind == LUCL_UNKNOWN;
  if (unknown && lucl_takes_pointer(binding)) lucl_refuse(L, binding, "it needs a buffer");
  if (!unknown && binding->parameter->kind != kind) lucl_refuse_kind(L, binding);
  if (context != binding->stream->context) lucl_refuse(L, binding, "it belongs to another context");
  /* PoCL takes a typedef of an image or a sampler for a pointer, and then reads zeros or aborts. Only a pointer accepts
     NULL; Oclgrind, which is not misled, must not be asked. */
  bool renamed = !unknown && !strstr(binding->parameter->declared, binding->parameter->base);
  if (renamed && binding->stream->on_host && !binding->stream->runs_in_flush &&
      clSetKernelArg(binding->kernel->handle, binding->position, sizeof(cl_mem), NULL) == CL_SUCCESS)
    lucl_refuse(
        L, binding,
        lua_pushfstring(L, "this driver needs it declared as %s, not through a typedef", binding->parameter->base));
}

lucl_array *lucl_check_host_data(lua_State *L, int index, int type_index, const char *what) {
  if (lua_istable(L, index)) {
    lucl_array_from_table(L, lua_absindex(L, type_index), index);
    lua_replace(L, index);
  }
  if (!lucl_test(L, index, &lucl_array_class))
    lucl_error(L, "%s: expected an array or a table, got %s", what, lucl_push_shown(L, index));
  return lucl_check(L, index, &lucl_array_class);
}

void lucl_check_same_type(lua_State *L, const lucl_type *given, const lucl_type *wanted, const char *what) {
  if (!lucl_same_type(given, wanted)) lucl_error(L, "%s: the types differ, %s and %s", what, wanted->name, given->name);
}

char *lucl_lend(lua_State *L, lucl_command *command, const lucl_array *array, bool wait) {
  if (wait) lucl_check_gates(L, command->event->gates, "clWaitForEvents");
  char *data = lucl_array_data(L, array);
  command->block = array->block;
  return data;
}

void lucl_follow(lua_State *L, lucl_command *command, int earlier) {
  const lucl_event *event = lucl_test(L, earlier, &lucl_event_class);
  if (!event || !event->handle) return;
  command->few[0] = event->handle;
  command->wait_list = command->few;
  command->wait_count = 1;
}

int lucl_end_transfer(lua_State *L, lucl_command *command, cl_int code, const char *call, bool wait, int array) {
  lucl_end(L, command, code, call);
  if (wait) lucl_wait_event(L, command->index), lucl_run_handlers(L);
  if (array) lua_pushvalue(L, array);
  lua_pushvalue(L, command->index);
  return array ? 2 : 1;
}
