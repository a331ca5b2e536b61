/* What comes before and after every enqueue: its event, its wait list, and the observer. */
#include "queue.h"

#define ON_COMMAND "lucl.on_command"
#define ON_WAIT "lucl.on_wait"
enum { LONGEST_WAIT_LIST = 1 << 16 };

void lucl_command_open(lua_State *L, lucl_command *command, lucl_queue *queue, int queue_index, const char *kind,
                       int options) {
  lucl_stream *stream = queue->stream;
  command->queue = queue;
  command->stream = stream;
  command->queue_index = queue_index > 0 ? queue_index : lua_absindex(L, queue_index);
  command->event = NULL;
  command->block = NULL;
  command->wait_list = NULL;
  command->proxy = NULL;
  command->kernel_index = command->after_count = 0;
  command->wait_count = 0;
  command->began = 0;
  lucl_throttle(L, stream);
  lucl_reap_some(stream->state);
  if (options && lucl_option(L, options, "after")) {
    command->after = lua_gettop(L);
    size_t count = lua_istable(L, -1) ? lua_rawlen(L, -1) : 1;
    if (count > LONGEST_WAIT_LIST)
      lucl_error(L, "after may list at most %d events, got %I", LONGEST_WAIT_LIST, (lua_Integer)count);
    command->after_count = (int)count;
    command->wait_list =
        count <= LUCL_COUNT(command->few) ? command->few : lua_newuserdatauv(L, count * sizeof(cl_event), 0);
  }
  if (!kind) return;
  lucl_trim_events(L, stream->state);
  command->event = lucl_new_event(L, stream->state, kind);
  command->index = lua_gettop(L);
}

static void add_dependency(lua_State *L, lucl_command *command) {
  if (!lucl_test(L, -1, &lucl_event_class))
    lucl_error(L, "after must be an event or a list of events, got %s", lucl_push_shown(L, -1));
  lucl_event *event = lucl_check(L, -1, &lucl_event_class);
  if (event->context != command->stream->context) lucl_error(L, "after: the event belongs to another context");
  cl_int status = event->status;
  if (event->handle && !command->stream->quirks.blocks_status_queries)
    LUCL_CALL(L, clGetEventInfo, event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  /* PoCL would never end a command enqueued behind an event that has already failed. */
  if (status < 0 || lucl_user_events_status(event->user_events) < 0)
    lucl_raise(L, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "clGetEventInfo",
               "after: the event has failed, so the command would not run");
  if (!event->handle) return;
  if (event->stream && event->stream != command->stream && !event->stream->quirks.runs_in_flush)
    LUCL_CALL(L, clFlush, event->stream->handle);
  lucl_depend_on(L, &command->event->user_events, event->user_events);
  if (command->stream->quirks.aborts_on_double_failure && lucl_user_events_open(event->user_events))
    lucl_wait_through_proxy(L, command, event);
  else
    command->wait_list[command->wait_count++] = event->handle;
}

void lucl_command_resolve(lua_State *L, lucl_command *command) {
  lucl_stream *stream = command->stream;
  if (command->queue->object.released) lucl_error(L, "this queue has been released");
  for (int i = 1; i <= command->after_count; i++) {
    if (lua_istable(L, command->after))
      lua_rawgeti(L, command->after, i);
    else
      lua_pushvalue(L, command->after);
    add_dependency(L, command);
    lua_pop(L, 1);
  }
  if (!command->wait_count) command->wait_list = NULL;
  if (stream->barrier && !lucl_user_events_open(stream->barrier)) {
    lucl_user_events_drop(stream->barrier);
    stream->barrier = NULL;
  }
  if (command->event) lucl_depend_on(L, &command->event->user_events, stream->barrier);
  if (stream->state->observed) command->began = lucl_now();
}

void lucl_command_marks(lua_State *L, lucl_command *command, bool is_barrier) {
  lucl_stream *stream = command->stream;
  if (!command->wait_count && lucl_user_events_open(stream->user_events))
    lucl_depend_on(L, &command->event->user_events, stream->user_events);
  if (is_barrier) lucl_depend_on(L, &stream->barrier, command->event->user_events);
}

void lucl_begin(lua_State *L, lucl_command *command, int queue_index, const char *kind, int options) {
  lucl_command_open(L, command, lucl_check(L, queue_index, &lucl_queue_class), queue_index, kind, options);
  lucl_command_resolve(L, command);
}

void lucl_begin_setup(lua_State *L, lucl_command *command, int queue_index, const char *kind) {
  lucl_stream *stream = lucl_check_stream(L, queue_index);
  lucl_setup_stream(L, stream);
  lucl_command_open(L, command, lucl_check(L, queue_index, &lucl_queue_class), queue_index, kind, 0);
  command->stream = lucl_setup_stream(L, lucl_check_stream(L, command->queue_index));
  lucl_command_resolve(L, command);
}

static void push_time(lua_State *L, int64_t time) { lua_pushnumber(L, (double)time * 1e-9); }

static void do_nothing(void *payload) { (void)payload; }

void lucl_end(lua_State *L, lucl_command *command, cl_int code, const char *call) {
  lucl_stream *stream = command->stream;
  lucl_event *event = command->event;
  if (code != CL_SUCCESS) {
    if (event) event->handle = NULL;
    lucl_raise(L, code, call, NULL);
  }
  stream->state->commands++;
  stream->busy = true;
  stream->last = event;
  if (!event) return;
  event->stream = lucl_stream_keep(stream);
  event->context = stream->context;
  event->profiled = stream->profiling;
  lucl_event_track(event);
  if (command->block) lucl_defer(stream->state, event->handle, lucl_block_unuse, lucl_block_use(command->block));
  /* Hold the event: PoCL aborts if a user event fails a command whose event has been released. */
  if (event->user_events) lucl_defer(stream->state, event->handle, do_nothing, NULL);
  lucl_depend_on(L, &stream->user_events, event->user_events);
  /* Later commands are behind the same user events, unless the queue reorders. NVIDIA holds them back even then. */
  if (!stream->reorders || !stream->on_host) lucl_depend_on(L, &stream->barrier, event->user_events);
  if (!command->began) return;
  lucl_need_stack(L, 5);
  if (lua_getfield(L, LUA_REGISTRYINDEX, ON_COMMAND) == LUA_TNIL) {
    lua_pop(L, 1);
    return;
  }
  lua_pushvalue(L, command->index);
  lua_pushvalue(L, command->queue_index);
  push_time(L, command->began);
  if (command->kernel_index)
    lua_pushvalue(L, command->kernel_index);
  else
    lua_pushnil(L);
  lua_call(L, 4, 0);
}

void lucl_observe_wait(lua_State *L, const char *name, int64_t began) {
  int64_t ended = lucl_now();
  lucl_need_stack(L, 4);
  if (lua_getfield(L, LUA_REGISTRYINDEX, ON_WAIT) == LUA_TNIL) {
    lua_pop(L, 1);
    return;
  }
  lua_pushstring(L, name);
  push_time(L, began);
  push_time(L, ended);
  lua_call(L, 3, 0);
}

/* core.observe(on_command, on_wait) -> the two before */
static int observe(lua_State *L) {
  static const char *const keys[] = {ON_COMMAND, ON_WAIT};
  lua_settop(L, 2);
  for (int i = 0; i < 2; i++) {
    lua_getfield(L, LUA_REGISTRYINDEX, keys[i]);
    lua_pushvalue(L, i + 1);
    lua_setfield(L, LUA_REGISTRYINDEX, keys[i]);
  }
  lucl_state_of(L)->observed = !lua_isnil(L, 1) || !lua_isnil(L, 2);
  return 2;
}

/* core.command_count() -> the commands enqueued so far */
static int command_count(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)lucl_state_of(L)->commands);
  return 1;
}

void lucl_open_command(lua_State *L) {
  lucl_set_function_field(L, "observe", observe);
  lucl_set_function_field(L, "command_count", command_count);
}
