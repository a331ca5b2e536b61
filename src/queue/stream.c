/* The lifetime of a driver's queue. */
#include "queue.h"

#define ANCHORS "lucl.streams"

/* A stream is a userdata, so that a pointer to it stays valid while its queue is on the stack. The collector cannot see
   references from C, so this table holds every stream. Streams with no references are removed when they are many. */
static void push_anchors(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, ANCHORS);
  lucl_state *state = lucl_state_of(L);
  if (state->dead_streams <= state->live_streams) return;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (((lucl_stream *)lua_touserdata(L, -2))->references) continue;
    lua_pushvalue(L, -2);
    lua_pushnil(L);
    lua_rawset(L, -5);
  }
  state->dead_streams = 0;
}

lucl_stream *lucl_push_stream(lua_State *L) {
  lucl_stream *stream = memset(lua_newuserdatauv(L, sizeof *stream, 0), 0, sizeof *stream);
  stream->state = lucl_state_of(L);
  push_anchors(L);
  lua_pushvalue(L, -2);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
  stream->references = 1;
  stream->state->live_streams++;
  return stream;
}

static void read_limits(lua_State *L, lucl_stream *stream) {
#define READ(name, value) LUCL_CALL(L, clGetDeviceInfo, stream->device, name, sizeof(value), &(value), NULL)
  cl_device_type type = 0;
  size_t items[16] = {1, 1, 1};
  cl_command_queue_properties properties = 0;
  READ(CL_DEVICE_TYPE, type);
  READ(CL_DEVICE_QUEUE_PROPERTIES, properties);
  READ(CL_DEVICE_MAX_WORK_ITEM_SIZES, items);
  READ(CL_DEVICE_LOCAL_MEM_SIZE, stream->local_memory);
  READ(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, stream->constant_memory);
  READ(CL_DEVICE_MAX_MEM_ALLOC_SIZE, stream->max_allocation);
  memcpy(stream->max_items, items, sizeof stream->max_items);
  stream->max_group = lucl_largest_group(L, stream->device);
  stream->version = lucl_device_version(stream->device);
  stream->on_host = type & CL_DEVICE_TYPE_CPU;
  stream->quirks = lucl_quirks_of(L, stream->device);
  /* In order is one of the orders that an out-of-order queue allows. */
  bool can_reorder = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  stream->reorders = stream->out_of_order && can_reorder && !stream->quirks.cannot_reorder;
}

void lucl_stream_open(lua_State *L, lucl_stream *stream, cl_context context, cl_device_id device) {
  stream->device = device;
  /* Fills, markers and signatures came with 1.2, and the loader would jump through a NULL entry of an older driver. */
  lucl_need_version(L, device, 120, "lucl");
  read_limits(L, stream);
  cl_command_queue_properties flags = (stream->profiling ? CL_QUEUE_PROFILING_ENABLE : 0) |
                                      (stream->reorders ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  LUCL_CALL(L, clRetainContext, context);
  cl_int code = CL_SUCCESS;
  cl_command_queue handle = clCreateCommandQueue(context, device, flags, &code);
  if (code != CL_SUCCESS) clReleaseContext(context);
  lucl_check_code(L, code, "clCreateCommandQueue");
  stream->handle = handle;
  stream->next = stream->state->streams;
  if (stream->next) stream->next->previous = stream;
  stream->state->streams = stream;
  stream->context = context;
}

void lucl_stream_drop(void *payload) {
  lucl_stream *stream = payload;
  if (!stream || --stream->references) return;
  lucl_state *state = stream->state;
  state->live_streams--;
  state->dead_streams++;
  if (!stream->handle) return;
  *(stream->previous ? &stream->previous->next : &state->streams) = stream->next;
  if (stream->next) stream->next->previous = stream->previous;
  if (state->free_spares) state->free_spares(state); /* or they would keep its context alive */
  if (stream->checkpoint) clReleaseEvent(stream->checkpoint);
  clReleaseCommandQueue(stream->handle);
  clReleaseContext(stream->context);
  lucl_user_events_drop(stream->user_events);
  lucl_user_events_drop(stream->barrier);
  lucl_stream *setup = stream->setup;
  *stream = (lucl_stream){.state = state};
  if (setup) lucl_stream_retire(setup);
}

void lucl_check_context(lua_State *L, cl_context context, const lucl_stream *stream, const char *what) {
  if (context != stream->context) lucl_error(L, "this %s belongs to another context than the queue", what);
}

cl_int lucl_flush(const lucl_stream *stream) {
  /* Oclgrind runs commands inside a flush, which would then wait for the user event for ever. */
  return stream->quirks.runs_in_flush && lucl_user_events_open(stream->user_events) ? CL_SUCCESS
                                                                                    : clFlush(stream->handle);
}

cl_int lucl_block_until_idle(const lucl_stream *stream) {
  if (stream->quirks.finish_skips_flushed) clEnqueueMarkerWithWaitList(stream->handle, 0, NULL, NULL);
  return clFinish(stream->handle);
}

/* Calls done(payload) once every command of this stream has ended. */
static void after_commands(lucl_stream *stream, void (*done)(void *), void *payload) {
  cl_event marker = NULL;
  if (clEnqueueMarkerWithWaitList(stream->handle, 0, NULL, &marker) != CL_SUCCESS) marker = NULL;
  lucl_flush(stream);
  lucl_defer_to_marker(stream, marker, done, payload);
  if (marker) clReleaseEvent(marker);
}

void lucl_stream_retire(lucl_stream *stream) {
  if (stream->busy)
    after_commands(stream, lucl_stream_drop, stream);
  else
    lucl_stream_drop(stream);
}

lucl_stream *lucl_busy_stream(const lucl_state *state, cl_context context) {
  lucl_stream *stream = state->streams;
  while (stream && !(stream->busy && stream->context == context)) stream = stream->next;
  return stream;
}

typedef struct {
  size_t holders;
  void (*done)(void *);
  void *payload;
} countdown;

static void count_down(void *payload) {
  countdown *waiting = payload;
  if (--waiting->holders) return;
  waiting->done(waiting->payload);
  free(waiting);
}

void lucl_after_commands(lucl_state *state, cl_context context, void (*done)(void *), void *payload) {
  countdown *waiting = malloc(sizeof *waiting);
  if (!waiting) return; /* A leak is safer than freeing what a command may use. */
  *waiting = (countdown){1, done, payload};
  for (lucl_stream *stream = state->streams; stream; stream = stream->next) {
    if (stream->context != context || !stream->busy) continue;
    waiting->holders++;
    after_commands(stream, count_down, waiting);
  }
  count_down(waiting);
}

lucl_stream *lucl_setup_stream(lua_State *L, lucl_stream *stream) {
  if (!stream->setup) {
    lucl_stream *setup = lucl_push_stream(L);
    lua_pop(L, 1);
    /* The allocation may have run a finalizer, which may have made one too, or released the queue. */
    if (stream->setup || !stream->handle) {
      lucl_stream_drop(setup);
    } else {
      stream->setup = setup;
      setup->profiling = true;
    }
  }
  if (!stream->handle) lucl_error(L, "this queue has been released");
  if (!stream->setup->handle) lucl_stream_open(L, stream->setup, stream->context, stream->device);
  return stream->setup;
}
