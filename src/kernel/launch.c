/* q:run and q:submit. */
#include "kernel.h"

#include <stdio.h>

#define MOST_ITEMS 0x1p48

static cl_uint read_list(lua_State *L, int table, size_t least, size_t *to, const char *what) {
  size_t count = lua_rawlen(L, table);
  if (count == 0 && lucl_make_plain(L, table)) count = lua_rawlen(L, table);
  if (count < 1 || count > 3) lucl_error(L, "%s needs 1 to 3 numbers, got %I", what, (lua_Integer)count);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, table, (lua_Integer)i + 1);
    to[i] = lucl_check_size(L, -1, least, what);
    lua_pop(L, 1);
  }
  return (cl_uint)count;
}

/* Reads the number or list on top of the stack, which must have the range's dimensions. */
static void read_sizes(lua_State *L, const lucl_launch *launch, size_t least, size_t *to, const char *what) {
  cl_uint count = 1;
  if (lua_istable(L, -1))
    count = read_list(L, lua_gettop(L), least, to, what);
  else
    to[0] = lucl_check_size(L, -1, least, what);
  if (count != launch->dimensions)
    lucl_error(L, "%s: the range has %d dimension%s, but %s has %d", launch->kernel->name, (int)launch->dimensions,
               launch->dimensions == 1 ? "" : "s", what, (int)count);
}

/* Returns whether to round up. */
static bool read_range_table(lua_State *L, lucl_launch *launch, int range) {
  static const char *const keys[] = {"local_size", "offset", "round_up", "after", NULL};
  launch->dimensions = read_list(L, range, 1, launch->global, "a range");
  bool round_up = false;
  for (lua_pushnil(L); lua_next(L, range); lua_pop(L, 1)) {
    if (lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < launch->dimensions) continue;
    const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
    if (strcmp(key, "local_size") == 0) {
      read_sizes(L, launch, 1, launch->local, key);
      launch->has_local = true;
    } else if (strcmp(key, "offset") == 0) {
      read_sizes(L, launch, 0, launch->offset, key);
      launch->has_offset = true;
    } else if (strcmp(key, "round_up") == 0) {
      if (!lua_isboolean(L, -1)) lucl_error(L, "round_up must be true or false, got %s", lucl_push_shown(L, -1));
      round_up = lua_toboolean(L, -1);
    } else if (strcmp(key, "after") == 0) {
      launch->has_after = true;
    } else {
      lucl_unknown_key(L, -2, keys, "range");
    }
  }
  return round_up;
}

static inline void *check(lua_State *L, lucl_state *state, int index, const lucl_class *class) {
  lucl_object *object = lucl_recognize(L, state, index);
  return object && object->class == class && !object->released ? object : lucl_check(L, index, class);
}

/* Sets the largest groups that divide the range, so that their number is known. */
static void choose_groups(lucl_launch *launch) {
  size_t room = launch->stream->max_group;
  for (cl_uint i = 0; i < launch->dimensions; i++) {
    size_t size = room < launch->stream->max_items[i] ? room : launch->stream->max_items[i];
    while (launch->global[i] % size) size--;
    launch->local[i] = size;
    room /= size;
  }
  launch->has_local = true;
}

/* core.guard(kernel, function): each launch first passes its range and arguments to the function, which may raise. */
static int set_guard(lua_State *L) {
  lucl_kernel *kernel = lucl_check(L, 1, &lucl_kernel_class);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  lucl_set_data(L, 1, "guard");
  kernel->is_guarded = true;
  return 0;
}

/* The arguments lie above the range, up to the top of the stack. */
__attribute__((noinline)) static void call_guard(lua_State *L, int kernel, int range) {
  int top = lua_gettop(L);
  lucl_need_stack(L, top - range + 3);
  lucl_push_data(L, kernel);
  lua_getfield(L, -1, "guard");
  for (int i = range; i <= top; i++) lua_pushvalue(L, i);
  lua_call(L, top - range + 1, 0);
  lua_settop(L, top);
  lucl_check(L, kernel, &lucl_kernel_class); /* a finalizer may have released it */
}

static void read_launch(lua_State *L, lucl_launch *launch, lucl_stream *stream, int kernel_index, int range) {
  lucl_kernel *kernel = check(L, stream->state, kernel_index, &lucl_kernel_class);
  if (kernel->is_guarded) call_guard(L, kernel_index, range);
  *launch = (lucl_launch){.stream = stream, .kernel = kernel, .dimensions = 1, .global = {1, 1, 1}, .local = {1, 1, 1}};
  if (kernel->context != stream->context)
    lucl_error(L, "kernel %s was built in another context than the queue's", kernel->name);
  if (kernel->one_device && kernel->device != stream->device)
    lucl_error(L, "kernel %s comes from a binary that was loaded for another device", kernel->name);
  bool round_up = false;
  if (lua_istable(L, range))
    round_up = read_range_table(L, launch, lua_absindex(L, range));
  else
    launch->global[0] = lucl_check_size(L, range, 1, "a range");
  /* PoCL fails without it, and Oclgrind runs groups of 1. */
  if (kernel->required[0] && !launch->has_local) {
    memcpy(launch->local, kernel->required, sizeof launch->local);
    launch->has_local = true;
  }
  double items = 1;
  for (cl_uint i = 0; i < launch->dimensions; i++) {
    if (round_up) launch->global[i] = lucl_round_up(launch->global[i], launch->local[i]);
    items *= (double)launch->global[i] + (double)launch->offset[i];
  }
  if (items > MOST_ITEMS)
    lucl_error(L, "%s: a range may reach at most 2^48 work-items, got %s", kernel->name, lucl_push_real(L, items));
  if (items >= LUCL_POCL_GROUP_LIMIT && stream->quirks.limits_group_count && !launch->has_local) choose_groups(launch);
}

void lucl_prepare(lua_State *L, lucl_launch *launch, int queue, int kernel, int range, int first, int count) {
  read_launch(L, launch, lucl_check_stream(L, queue), kernel, range);
  launch->scratch = lucl_bind(L, launch->stream, launch->kernel, first, count);
  lucl_check_limits(L, launch);
}

/* Tells `lucl check`, which watches the file that this variable names, that Oclgrind had a kernel to check. */
static void tell_check(void) {
  const char *path = getenv("LUCL_CHECK_LOG");
  FILE *log = path ? fopen(path, "ae") : NULL;
  if (!log) return;
  fputs("lucl: launched\n", log);
  fclose(log);
}

cl_int lucl_enqueue(const lucl_launch *launch, cl_uint wait_count, const cl_event *wait_list, cl_event *event) {
  lucl_stream *stream = launch->stream;
  if (launch->kernel->prints) fflush(stdout);
  stream->busy = stream->handle != NULL;
  stream->last = NULL;
  cl_int code = clEnqueueNDRangeKernel(stream->handle, launch->kernel->handle, launch->dimensions,
                                       launch->has_offset ? launch->offset : NULL, launch->global,
                                       launch->has_local ? launch->local : NULL, wait_count, wait_list, event);
  if (stream->quirks.is_simulated && code == CL_SUCCESS) tell_check();
  return code;
}

/* (queue, kernel, range, ...), with the state as an upvalue */
static int launch_kernel(lua_State *L, bool returns_event) {
  enum { QUEUE = 1, KERNEL, RANGE, FIRST };
  lucl_state *state = lua_touserdata(L, lua_upvalueindex(1));
  if (state->observed) lucl_announce_launch(L);
  int count = lua_gettop(L) - RANGE;
  lucl_launch launch;
  lucl_queue *queue = check(L, state, QUEUE, &lucl_queue_class);
  read_launch(L, &launch, queue->stream, KERNEL, RANGE);
  bool has_event = returns_event || launch.has_after || launch.stream->barrier || launch.stream->state->observed;
  lucl_command command;
  lucl_command_open(L, &command, queue, QUEUE, has_event ? "kernel" : NULL, launch.has_after ? RANGE : 0);
  if (has_event) {
    lua_getiuservalue(L, KERNEL, LUCL_KERNEL_NAME_VALUE);
    lua_setiuservalue(L, command.index, LUCL_NAME_VALUE);
    command.kernel_index = KERNEL;
  }
  launch.scratch = lucl_bind(L, launch.stream, launch.kernel, FIRST, count);
  /* A finalizer has put a user event in the queue since, and a command behind one needs an event. */
  if (!has_event && launch.stream->barrier) {
    lua_settop(L, RANGE + count);
    launch_kernel(L, true);
    return 0;
  }
  lucl_command_resolve(L, &command);
  lucl_check_limits(L, &launch);
  cl_event handle = NULL;
  cl_int code = lucl_enqueue(&launch, command.wait_count, command.wait_list, has_event ? &handle : NULL);
  if (code != CL_SUCCESS) lucl_explain_launch(L, &launch, code);
  if (has_event) command.event->handle = handle;
  lucl_end(L, &command, code, "clEnqueueNDRangeKernel");
  return returns_event;
}

static int run(lua_State *L) { return launch_kernel(L, true); }
static int submit(lua_State *L) { return launch_kernel(L, false); }

void lucl_open_launch(lua_State *L) {
  lucl_set_function_field(L, "guard", set_guard);
  lua_getfield(L, -1, "methods");
  lua_getfield(L, -1, lucl_queue_class.name);
  lua_pushlightuserdata(L, lucl_state_of(L));
  luaL_setfuncs(L, (const luaL_Reg[]){{"run", run}, {"submit", submit}, {NULL, NULL}}, 1);
  lua_pop(L, 2);
}
