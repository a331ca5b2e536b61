/* Queues. */
#include "queue.h"

enum { STREAM = LUCL_CONTEXT_VALUE + 1 };

lucl_stream *lucl_check_stream(lua_State *L, int index) {
  return ((lucl_queue *)lucl_check(L, index, &lucl_queue_class))->stream;
}

/* core.new_queue(context, device, options) */
static int new_queue(lua_State *L) {
  luaL_checktype(L, 3, LUA_TTABLE);
  bool profiling = lucl_option_boolean(L, 3, "profiling", true);
  bool out_of_order = lucl_option_boolean(L, 3, "out_of_order", false);
  lua_settop(L, 2);
  lucl_queue *queue = lucl_new(L, &lucl_queue_class, 0);
  lucl_shortcut_methods(L, (const char *const[]){"run", "submit", NULL});
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, 3, LUCL_CONTEXT_VALUE);
  lua_pushvalue(L, 2);
  lucl_set_data(L, 3, "device");
  lucl_stream *stream = queue->stream = lucl_push_stream(L);
  lua_setiuservalue(L, 3, STREAM);
  stream->profiling = profiling;
  stream->out_of_order = out_of_order;
  cl_context context = NULL;
  cl_device_id device = NULL;
  lucl_check_pair(L, 1, 2, &context, &device);
  lucl_stream_open(L, stream, context, device);
  lucl_watch_exit(stream->state);
  return 1;
}

static int finish(lua_State *L) {
  lucl_stream *stream = lucl_check_stream(L, 1);
  int64_t began = stream->state->observed ? lucl_now() : 0;
  lucl_finish(L, stream);
  if (began) lucl_observe_wait(L, "finish", began);
  lucl_run_handlers(L);
  return 0;
}

/* core.finish_context(context) */
static int finish_context(lua_State *L) {
  const lucl_context *context = lucl_check(L, 1, &lucl_context_class);
  /* Finishing one stream may end others, so the search starts again each time. */
  for (;;) {
    lucl_stream *stream = lucl_busy_stream(context->object.state, context->handle);
    if (!stream) return 0;
    lucl_finish(L, stream);
  }
}

static int flush(lua_State *L) {
  lucl_check_code(L, lucl_flush(lucl_check_stream(L, 1)), "clFlush");
  return 0;
}

static int enqueue_mark(lua_State *L, bool is_barrier) {
  static const char *const keys[] = {"after", NULL};
  const char *kind = is_barrier ? "barrier" : "marker";
  lucl_command command;
  lucl_begin(L, &command, 1, kind, lucl_options(L, 2, keys, kind));
  lucl_stream *stream = command.stream;
  lucl_command_marks(L, &command, is_barrier);
  cl_int code =
      (is_barrier ? clEnqueueBarrierWithWaitList : clEnqueueMarkerWithWaitList)(stream->handle, LUCL_EVENTS(&command));
  lucl_end(L, &command, code, is_barrier ? "clEnqueueBarrierWithWaitList" : "clEnqueueMarkerWithWaitList");
  return 1;
}

static int marker(lua_State *L) { return enqueue_mark(L, false); }
static int barrier(lua_State *L) { return enqueue_mark(L, true); }
static int get_context(lua_State *L) {
  lucl_push_context(L, 1, &lucl_check_stream(L, 1)->context);
  return 1;
}
static int get_profiling(lua_State *L) {
  lua_pushboolean(L, lucl_check_stream(L, 1)->profiling);
  return 1;
}
static int get_out_of_order(lua_State *L) {
  lua_pushboolean(L, lucl_check_stream(L, 1)->out_of_order);
  return 1;
}

static int queue_text(lua_State *L) {
  const lucl_stream *stream = lucl_check_stream(L, 1);
  char name[256] = "a device";
  clGetDeviceInfo(stream->device, CL_DEVICE_NAME, sizeof name, name, NULL);
  lua_pushfstring(L, "queue on %s (%s, profiling %s)", name, stream->out_of_order ? "out of order" : "in order",
                  stream->profiling ? "on" : "off");
  return 1;
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  const lucl_stream *stream = ((lucl_queue *)object)->stream;
  if (id == CL_QUEUE_PROPERTIES_ARRAY && stream->version < 300) return CL_INVALID_VALUE;
  return clGetCommandQueueInfo(stream->handle, id, size, value, needed);
}

static void release_queue(lucl_object *object) {
  lucl_queue *queue = (lucl_queue *)object;
  if (queue->stream) lucl_stream_retire(queue->stream);
  lucl_reap_some(object->state);
}

const lucl_class lucl_queue_class = {
    .name = "queue",
    .size = sizeof(lucl_queue),
    .user_values = STREAM,
    .methods =
        (const luaL_Reg[]){
            {"finish", finish}, {"flush", flush}, {"marker", marker}, {"barrier", barrier}, {NULL, NULL}},
    .fields =
        (const luaL_Reg[]){
            {"context", get_context}, {"profiling", get_profiling}, {"out_of_order", get_out_of_order}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", queue_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){LUCL_NAMED_ROW(CL_QUEUE_, PROPERTIES, FLAGS, lucl_queue_flags),
                                    LUCL_ROW(CL_QUEUE_, PROPERTIES_ARRAY, SIZES),
                                    LUCL_ROW(CL_QUEUE_, REFERENCE_COUNT, NUMBER),
                                    {0}},
    .query = query,
    .release = release_queue,
};

void lucl_open_queue(lua_State *L) {
  lucl_register(L, &lucl_queue_class);
  lucl_set_function_field(L, "new_queue", new_queue);
  lucl_set_function_field(L, "finish_context", finish_context);
}
