/* Pipes: queues of packets that one kernel writes and another reads. The host cannot reach them. */
#include "memory.h"

typedef struct {
  lucl_object object;
  cl_mem handle;
  cl_context context;
  const lucl_type *type;
  size_t capacity, held;
} lucl_pipe;

static const lucl_class pipe_class;

static lucl_pipe *check_self(lua_State *L) { return lucl_check(L, 1, &pipe_class); }

/* q:pipe(type, capacity) -> pipe */
static int new_pipe(lua_State *L) {
  const lucl_stream *stream = lucl_check_stream(L, 1);
  const lucl_type *type = lucl_check_type(L, 2);
  size_t capacity = lucl_check_size(L, 3, 1, "a pipe's capacity");
  size_t largest = stream->version >= 200 ? lucl_device_number(L, stream->device, CL_DEVICE_PIPE_MAX_PACKET_SIZE) : 0;
  if (!largest) lucl_raise_unsupported(L, stream->device, "clCreatePipe", "pipes");
  lucl_need_loader(L, 200, "a pipe");
  if (type->size > largest)
    lucl_error(L, "a packet of %s has %I bytes; this device allows %I", type->name, (lua_Integer)type->size,
               (lua_Integer)largest);
  size_t bytes = lucl_byte_count(L, type, capacity);
  if (bytes > INT32_MAX) lucl_error(L, "a pipe holds less than 2 GiB, not %s", lucl_push_bytes(L, (double)bytes));
  lucl_check_allocation(L, stream, bytes);

  lucl_pipe *pipe = lucl_new(L, &pipe_class, 0);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, -2, LUCL_TYPE_VALUE);
  pipe->context = stream->context;
  pipe->type = type;
  pipe->capacity = capacity;
  lucl_before_allocating(L, bytes);
  cl_int code = CL_SUCCESS;
  pipe->handle = lucl_loader.clCreatePipe(stream->context, 0, (cl_uint)type->size, (cl_uint)capacity, NULL, &code);
  lucl_check_code(L, code, "clCreatePipe");
  lucl_count_allocated(pipe->object.state, pipe->held = bytes);
  return 1;
}

static void bind(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_pipe *pipe = (lucl_pipe *)object;
  const lucl_parameter *parameter = binding->parameter;
  lucl_check_parameter(L, binding, LUCL_PIPE, pipe->context);
  if (parameter->type && !lucl_same_type(lucl_wanted_type(parameter, pipe->type), pipe->type))
    lucl_refuse(L, binding, lua_pushfstring(L, "its packets are %s", pipe->type->name));
  lucl_set_argument(L, binding, sizeof pipe->handle, &pipe->handle);
}

static void release(lucl_object *object) {
  const lucl_pipe *pipe = (lucl_pipe *)object;
  if (pipe->handle) clReleaseMemObject(pipe->handle);
  lucl_count_freed(object->state, pipe->held);
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  return lucl_loader.clGetPipeInfo(((lucl_pipe *)object)->handle, id, size, value, needed);
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_self(L)->capacity);
  return 1;
}

static int to_text(lua_State *L) {
  const lucl_pipe *pipe = check_self(L);
  lua_pushfstring(L, "%s pipe of %I packets", pipe->type->name, (lua_Integer)pipe->capacity);
  return 1;
}

static const lucl_class pipe_class = {
    .name = "pipe",
    .size = sizeof(lucl_pipe),
    .user_values = LUCL_TYPE_VALUE,
    .fields = (const luaL_Reg[]){{"type", lucl_get_type}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__len", get_length}, {"__tostring", to_text}, {NULL, NULL}},
    .rows =
        (const lucl_info_row[]){LUCL_ROW(CL_PIPE_, PACKET_SIZE, NUMBER), LUCL_ROW(CL_PIPE_, MAX_PACKETS, NUMBER), {0}},
    .query = query,
    .release = release,
    .bind = bind,
};

void lucl_open_pipes(lua_State *L) {
  lucl_register(L, &pipe_class);
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"pipe", new_pipe}, {NULL, NULL}});
}
