/* Typed device memory. */
#include "memory.h"

const lucl_enum lucl_accesses[] = {
    LUCL_NAME(CL_MEM_, READ_WRITE), LUCL_NAME(CL_MEM_, READ_ONLY), LUCL_NAME(CL_MEM_, WRITE_ONLY), {0}};

lucl_buffer *lucl_check_buffer(lua_State *L, int index, const lucl_stream *stream) {
  lucl_buffer *buffer = lucl_check(L, index, &lucl_buffer_class);
  lucl_check_context(L, buffer->context, stream, "buffer");
  return buffer;
}

void lucl_check_allocation(lua_State *L, const lucl_stream *stream, size_t bytes) {
  if (bytes <= stream->max_allocation) return;
  const char *wanted = lucl_push_bytes(L, (double)bytes);
  const char *most = lucl_push_bytes(L, (double)stream->max_allocation);
  lucl_raise(L, CL_INVALID_BUFFER_SIZE, "clCreateBuffer",
             lua_pushfstring(L, "%s is more than this device allows in one allocation, %s", wanted, most));
}

lucl_buffer *lucl_push_buffer(lua_State *L, int type_index, size_t count, cl_mem_flags access) {
  const lucl_type *type = lucl_check_type(L, type_index);
  lucl_buffer *buffer = lucl_new(L, &lucl_buffer_class, 0);
  buffer->type = type;
  buffer->count = count;
  buffer->access = access;
  lua_pushvalue(L, type_index);
  lua_setiuservalue(L, -2, LUCL_TYPE_VALUE);
  return buffer;
}

static void allocate(lua_State *L, lucl_buffer *buffer, const lucl_array *over) {
  const lucl_stream *stream = lucl_check_stream(L, LUCL_NEW_QUEUE);
  size_t size = buffer->count * buffer->type->size;
  char *host = over ? (char *)lucl_array_contents(L, over) : NULL;
  lucl_storage *shared = buffer->storage = lucl_new_storage(L, stream, over ? 0 : size);
  cl_int code = CL_SUCCESS;
  cl_mem handle = clCreateBuffer(stream->context, buffer->access | (over ? CL_MEM_USE_HOST_PTR : 0), size, host, &code);
  lucl_check_code(L, code, "clCreateBuffer");
  shared->handle = handle;
  if (over) shared->host = lucl_block_use(over->block);
  shared->address = (size_t)host;
  LUCL_CALL(L, clRetainMemObject, handle);
  buffer->handle = handle;
  buffer->context = stream->context;
}

/* Many drivers allocate only at a buffer's first use, so a lack of memory may show only when it is initialized. */
static int try_buffer(lua_State *L) {
  lucl_buffer *buffer = lua_touserdata(L, LUCL_NEW_RESULT);
  const lucl_array *contents = lucl_test(L, LUCL_NEW_CONTENTS, &lucl_array_class);
  bool zero_copy = lua_toboolean(L, LUCL_NEW_OPTIONS);
  allocate(L, buffer, zero_copy ? contents : NULL);
  if (!zero_copy)
    lucl_initialize(L, (lucl_place){.handle = buffer->handle}, buffer->count * buffer->type->size, contents);
  return 0;
}

static bool is_out_of_memory(lua_State *L, int error) {
  lua_Integer code = lua_istable(L, error) && lucl_option(L, error, "code") ? lua_tointeger(L, -1) : 0;
  lua_settop(L, error);
  return lucl_out_of_memory((cl_int)code);
}

/* q:buffer(type, count or table [, options]), q:buffer(array [, options]) */
static int new_buffer(lua_State *L) {
  static const char *const keys[] = {"access", "zero_copy", NULL};
  bool from_array = lucl_test(L, 2, &lucl_array_class);
  size_t count = 0;
  const lucl_array *contents = lucl_check_contents(L, &count, "a buffer");
  int options = lucl_options(L, LUCL_NEW_OPTIONS, keys, "buffer");
  cl_mem_flags access = lucl_option_access(L, options);
  bool zero_copy = lucl_option_boolean(L, options, "zero_copy", false);
  if (zero_copy && !from_array) lucl_error(L, "zero_copy needs an array: q:buffer(array, { zero_copy = true })");
  size_t size = lucl_byte_count(L, lucl_check_type(L, LUCL_NEW_TYPE), count);
  lucl_check_allocation(L, lucl_check_stream(L, LUCL_NEW_QUEUE), size);
  /* Kernels read whole vectors with aligned loads, and a driver may use the array's memory in place. */
  if (zero_copy && (uintptr_t)lucl_array_contents(L, contents) % 128)
    lucl_error(L, "zero_copy needs memory aligned to 128 bytes, and this slice is not");
  lua_pushboolean(L, zero_copy);
  lua_replace(L, LUCL_NEW_OPTIONS);
  lucl_before_allocating(L, size);

  for (bool last_try = false;; last_try = true) {
    lucl_buffer *buffer = lucl_push_buffer(L, LUCL_NEW_TYPE, count, access);
    lua_pushcfunction(L, try_buffer);
    for (int i = LUCL_NEW_QUEUE; i <= LUCL_NEW_RESULT; i++) lua_pushvalue(L, i);
    if (contents) lucl_copy_shape(L, LUCL_NEW_RESULT, LUCL_NEW_CONTENTS);
    if (lua_pcall(L, LUCL_NEW_RESULT, 0, 0) == LUA_OK) return 1;
    lucl_release(&buffer->object);
    if (last_try || !is_out_of_memory(L, LUCL_NEW_RESULT + 1)) return lua_error(L);
    lua_settop(L, LUCL_NEW_OPTIONS);
    lucl_collect(L);
  }
}

static lucl_buffer *check_self(lua_State *L) { return lucl_check(L, 1, &lucl_buffer_class); }

static void share(lucl_buffer *part, const lucl_buffer *whole, cl_mem handle, size_t origin) {
  part->handle = handle;
  part->context = whole->context;
  part->storage = lucl_storage_keep(whole->storage);
  part->origin = origin;
}

/* buffer:view(type) */
static int view(lua_State *L) {
  const lucl_buffer *buffer = check_self(L);
  const lucl_type *type = lucl_check_type(L, 2);
  size_t size = buffer->count * buffer->type->size;
  if (size % type->size)
    lucl_error(L, "the buffer's %I bytes are not a whole number of %s elements, which take %I each", (lua_Integer)size,
               type->name, (lua_Integer)type->size);
  lucl_buffer *other = lucl_push_buffer(L, 2, size / type->size, buffer->access);
  LUCL_CALL(L, clRetainMemObject, check_self(L)->handle);
  share(other, buffer, buffer->handle, buffer->origin);
  return 1;
}

/* buffer:reshape(shape) -> a buffer over the same memory */
static int reshape(lua_State *L) {
  size_t count = check_self(L)->count;
  lua_settop(L, 2);
  lucl_push_type_of(L, 1);
  lua_insert(L, 2);
  view(L);
  lucl_reshape(L, -1, count, 3);
  return 1;
}

/* The strictest alignment, in bytes, that a device of the context asks of a sub-buffer. */
static size_t base_alignment(lua_State *L, cl_context context) {
  cl_device_id devices[256];
  size_t size = 0;
  cl_uint most = 8, bits = 0;
  LUCL_CALL(L, clGetContextInfo, context, CL_CONTEXT_DEVICES, sizeof devices, devices, &size);
  for (size_t i = 0; i < size / sizeof devices[0]; i++) {
    LUCL_CALL(L, clGetDeviceInfo, devices[i], CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL);
    if (bits > most) most = bits;
  }
  return most / 8;
}

/* buffer:sub(first [, count [, options]]) */
static int sub(lua_State *L) {
  static const char *const keys[] = {"access", NULL};
  const lucl_buffer *buffer = check_self(L);
  size_t first = lucl_check_size(L, 2, 1, "first"), size = buffer->type->size;
  size_t count = lua_isnoneornil(L, 3) ? lucl_rest(first, buffer->count) : lucl_check_size(L, 3, 1, "count");
  lucl_check_span(L, first, count ? count : 1, buffer->count, "buffer");
  int options = lucl_options(L, 4, keys, "sub");
  cl_mem_flags access = (cl_mem_flags)lucl_option_enum(L, options, "access", lucl_accesses, (cl_long)buffer->access);
  if (access != buffer->access && buffer->access != CL_MEM_READ_WRITE)
    lucl_error(L, "a sub-buffer cannot allow an access that its buffer forbids");
  lucl_push_type_of(L, 1);
  lucl_buffer *part = lucl_push_buffer(L, lua_gettop(L), count, access);
  cl_buffer_region region = {buffer->origin + (first - 1) * size, count * size};
  size_t alignment = base_alignment(L, check_self(L)->context);
  if (region.origin % alignment)
    lucl_raise(L, CL_MISALIGNED_SUB_BUFFER_OFFSET, "clCreateSubBuffer",
               lua_pushfstring(
                   L, "a sub-buffer must start at a multiple of %I bytes on this device, and element %I is at byte %I",
                   (lua_Integer)alignment, (lua_Integer)first, (lua_Integer)region.origin));
  share(part, buffer, NULL, region.origin);
  lucl_storage_part(L, part->storage, access, region, &part->handle);
  return 1;
}

/* core.context_of(buffer) */
static int context_of(lua_State *L) {
  lucl_wrap_context(L, &check_self(L)->context, 1);
  return 1;
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_self(L)->count);
  return 1;
}
/* A result may lie in a larger allocation; see spares.c. */
static int get_size(lua_State *L) {
  const lucl_buffer *buffer = check_self(L);
  size_t size = buffer->count * buffer->type->size;
  lua_pushinteger(L, (lua_Integer)size);
  return 1;
}
static int get_access(lua_State *L) {
  lucl_push_enum(L, lucl_accesses, (cl_long)check_self(L)->access);
  return 1;
}

static int refuse_element(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) return lucl_index(L);
  lucl_error(L, "a buffer is on the device; q:read(buffer) gives an array to index");
}

static int buffer_text(lua_State *L) {
  const lucl_buffer *buffer = check_self(L);
  const char *access = buffer->access == CL_MEM_READ_ONLY    ? ", read_only"
                       : buffer->access == CL_MEM_WRITE_ONLY ? ", write_only"
                                                             : "";
  const char *sharing = buffer->storage->host ? ", zero copy" : "";
  const char *size = lucl_push_bytes(L, (double)(buffer->count * buffer->type->size));
  lucl_shape shape = lucl_shape_of(L, 1);
  if (!shape.axes) shape = (lucl_shape){1, {buffer->count}};
  lucl_need_stack(L, LUCL_MOST_AXES + 8);
  const char *extent = lucl_push_extent(L, shape.lengths, shape.axes);
  lua_pushfstring(L, "buffer %s[%s] (%s%s%s)", buffer->type->name, extent, size, access, sharing);
  return 1;
}

static const char *describe(lua_State *L, int index) {
  const lucl_buffer *buffer = lua_touserdata(L, index);
  return lucl_push_with_article(L, buffer->type->name, "buffer");
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  return clGetMemObjectInfo(((lucl_buffer *)object)->handle, id, size, value, needed);
}

static void release_buffer(lucl_object *object) {
  lucl_buffer *buffer = (lucl_buffer *)object;
  if (buffer->handle) clReleaseMemObject(buffer->handle);
  lucl_storage_drop(buffer->storage);
  buffer->handle = NULL;
  buffer->storage = NULL;
}

static void bind_buffer(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_buffer *buffer = (const lucl_buffer *)object;
  lucl_check_pointer(L, binding, buffer->type, buffer->count * buffer->type->size);
  if (buffer->context != binding->stream->context) lucl_refuse(L, binding, "it belongs to another context");
  if (buffer->access == CL_MEM_WRITE_ONLY && binding->parameter->reads && !binding->parameter->writes)
    lucl_refuse(L, binding, "the buffer is write_only, and the kernel can only read it");
  lucl_set_argument(L, binding, sizeof(cl_mem), &buffer->handle);
  lucl_check_argument_unmapped(L, binding);
}

static const lucl_enum memory_flags[] = {LUCL_NAME(CL_MEM_, READ_WRITE),      LUCL_NAME(CL_MEM_, WRITE_ONLY),
                                         LUCL_NAME(CL_MEM_, READ_ONLY),       LUCL_NAME(CL_MEM_, USE_HOST_PTR),
                                         LUCL_NAME(CL_MEM_, ALLOC_HOST_PTR),  LUCL_NAME(CL_MEM_, COPY_HOST_PTR),
                                         LUCL_NAME(CL_MEM_, HOST_WRITE_ONLY), LUCL_NAME(CL_MEM_, HOST_READ_ONLY),
                                         LUCL_NAME(CL_MEM_, HOST_NO_ACCESS),  {0}};
static const lucl_info_row rows[] = {LUCL_ROW(CL_MEM_, SIZE, NUMBER),
                                     LUCL_NAMED_ROW(CL_MEM_, FLAGS, FLAGS, memory_flags),
                                     LUCL_ROW(CL_MEM_, OFFSET, NUMBER),
                                     LUCL_ROW(CL_MEM_, MAP_COUNT, NUMBER),
                                     LUCL_ROW(CL_MEM_, REFERENCE_COUNT, NUMBER),
                                     LUCL_ROW(CL_MEM_, USES_SVM_POINTER, BOOLEAN),
                                     {0}};

const lucl_class lucl_buffer_class = {
    .name = "buffer",
    .size = sizeof(lucl_buffer),
    .user_values = LUCL_TYPE_VALUE,
    .methods = (const luaL_Reg[]){{"view", view}, {"sub", sub}, {"reshape", reshape}, {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"type", lucl_get_type},
                                 {"access", get_access},
                                 {"size", get_size},
                                 {"shape", lucl_get_nothing},
                                 {NULL, NULL}},
    .metamethods =
        (const luaL_Reg[]){
            {"__len", get_length}, {"__tostring", buffer_text}, {"__index", refuse_element}, {NULL, NULL}},
    .rows = rows,
    .query = query,
    .release = release_buffer,
    .bind = bind_buffer,
    .describe = describe,
};

void lucl_open_buffer(lua_State *L) {
  lucl_register(L, &lucl_buffer_class);
  lucl_open_overlap(L);
  lucl_set_function_field(L, "context_of", context_of);
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"buffer", new_buffer}, {NULL, NULL}});
}
