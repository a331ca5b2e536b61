/* The sampling loop of a bench, with no Lua code between its launches; and what a bench must know of a launch. */
#include "kernel.h"

enum { QUEUE = 1, LAUNCH, UNTIMED, LOG, COUNT, SECONDS, BATCH };
enum { MOST_SAMPLES = 1 << 20 };

/* Each becomes a list in the log, in seconds. `starts` are on the host's clock and `stamps` on the device's. */
enum { SAMPLES, WALLS, ENQUEUES, STARTS, STAMPS, DELAYS, COLUMNS };
static const char *const columns[COLUMNS] = {"samples", "walls", "enqueues", "starts", "stamps", "delays"};

typedef struct {
  lucl_launch launch, untimed;
  bool has_untimed;
  size_t batch; /* 0 in single mode */
  cl_event untimed_event, first, last, previous;
  const lucl_launch *refused;
  const char *call;
} sampling;

/* The table at `index` is table.pack(kernel, range, arguments...). Its values stay on the stack. */
static void prepare(lua_State *L, lucl_launch *launch, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  size_t count = lucl_option_size(L, index, "n", 2, 2);
  if (count > UINT16_MAX) lucl_error(L, "too many arguments");
  lucl_need_stack(L, (int)count + LUA_MINSTACK);
  int kernel = lua_gettop(L) + 1;
  for (size_t i = 1; i <= count; i++) lua_rawgeti(L, index, (lua_Integer)i);
  lucl_prepare(L, launch, QUEUE, kernel, kernel + 1, kernel + 2, (int)count - 2);
}

static void drop(cl_event *event) {
  if (*event) clReleaseEvent(*event);
  *event = NULL;
}

/* On an out-of-order queue, each launch waits for the one before: Oclgrind ignores a barrier there. */
static cl_int enqueue(sampling *s, const lucl_launch *launch, cl_event *event) {
  bool chained = launch->stream->out_of_order;
  cl_event made = NULL;
  cl_int code =
      lucl_enqueue(launch, s->previous ? 1 : 0, s->previous ? &s->previous : NULL, event || chained ? &made : NULL);
  if (code != CL_SUCCESS) {
    s->refused = launch;
    return code;
  }
  if (event) *event = made;
  if (event && chained) clRetainEvent(made);
  if (chained) {
    drop(&s->previous);
    s->previous = made;
  }
  return code;
}

static cl_int await(lua_State *L, sampling *s, cl_event event) {
  s->call = "clWaitForEvents";
  return lucl_await(L, s->launch.stream, event);
}

static cl_int read_span(sampling *s, cl_event first, cl_event last, double *seconds, cl_ulong *ended) {
  cl_ulong started = 0;
  s->call = "clGetEventProfilingInfo";
  cl_int code = clGetEventProfilingInfo(first, CL_PROFILING_COMMAND_START, sizeof started, &started, NULL);
  if (!code) code = clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof *ended, ended, NULL);
  *seconds = (double)(int64_t)(*ended - started) * 1e-9;
  return code;
}

/* How long the device took to start a command that the driver had handed to it. */
static double read_delay(cl_event event) {
  cl_ulong submitted = 0;
  cl_ulong started = 0;
  if (clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_SUBMIT, sizeof submitted, &submitted, NULL) ||
      clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof started, &started, NULL))
    return 0;
  return (double)(int64_t)(started - submitted) * 1e-9;
}

/* In single mode the untimed launch evicts the cache, and has ended before the sample starts. In batch mode it keeps
   the device busy while the batch is enqueued behind it. */
static cl_int measure(lua_State *L, sampling *s, double row[COLUMNS]) {
  cl_int code = CL_SUCCESS;
  size_t runs = s->batch ? s->batch : 1;
  if (s->has_untimed && !s->batch) {
    if ((code = enqueue(s, &s->untimed, &s->untimed_event)) || (code = await(L, s, s->untimed_event))) return code;
  }
  int64_t began = lucl_now();
  if (s->has_untimed && s->batch) {
    if ((code = enqueue(s, &s->untimed, &s->untimed_event))) return code;
    clFlush(s->launch.stream->handle);
  }
  for (size_t i = 0; i < runs && !code; i++)
    code = enqueue(s, &s->launch, i == 0 ? &s->first : i == runs - 1 ? &s->last : NULL);
  int64_t enqueued = lucl_now();
  cl_event last = s->last ? s->last : s->first;
  if (code || (code = await(L, s, last))) return code;
  int64_t ended = lucl_now();

  double span = 0, untimed_span = 0;
  cl_ulong stamp = 0;
  if (s->has_untimed && s->batch) code = read_span(s, s->untimed_event, s->untimed_event, &untimed_span, &stamp);
  if (!code) code = read_span(s, s->first, last, &span, &stamp);
  row[SAMPLES] = span / (double)runs;
  row[WALLS] = ((double)(ended - began) * 1e-9 - untimed_span) / (double)runs;
  row[ENQUEUES] = (double)(enqueued - began) * 1e-9;
  row[STARTS] = (double)began * 1e-9;
  row[STAMPS] = (double)stamp * 1e-9;
  row[DELAYS] = read_delay(s->has_untimed && s->batch ? s->untimed_event : s->first);
  return code;
}

static void append(lua_State *L, double (*rows)[COLUMNS], size_t count) {
  for (int column = 0; column < COLUMNS; column++) {
    luaL_getsubtable(L, LOG, columns[column]);
    lua_Integer length = (lua_Integer)lua_rawlen(L, -1);
    for (size_t i = 0; i < count; i++) {
      lua_pushnumber(L, rows[i][column]);
      lua_rawseti(L, -2, ++length);
    }
    lua_pop(L, 1);
  }
}

/* core.sample(queue, launch, untimed or nil, log, count, seconds, batch or nil) */
static int sample(lua_State *L) {
  lua_settop(L, BATCH);
  luaL_checktype(L, LOG, LUA_TTABLE);
  size_t count = lucl_check_size(L, COUNT, 1, "count"), taken = 0;
  if (count > MOST_SAMPLES) lucl_error(L, "at most %d samples can be taken at once", MOST_SAMPLES);
  double seconds = luaL_checknumber(L, SECONDS);
  sampling s = {.has_untimed = !lua_isnil(L, UNTIMED)};
  if (!lua_isnil(L, BATCH)) s.batch = lucl_check_size(L, BATCH, 1, "batch");
  double(*rows)[COLUMNS] = lua_newuserdatauv(L, count * sizeof *rows, 0);

  /* Preparing the launch may run a finalizer that releases what the untimed one was given. */
  const lucl_state *state = lucl_state_of(L);
  int top = lua_gettop(L);
  uint64_t releases = 0;
  do {
    lua_settop(L, top);
    releases = state->releases;
    if (s.has_untimed) prepare(L, &s.untimed, UNTIMED);
    prepare(L, &s.launch, LAUNCH);
  } while (s.has_untimed && (releases != state->releases || s.untimed.kernel->object.released));
  lucl_check_can_wait(L, s.launch.stream->user_events, "clEnqueueNDRangeKernel");

  int64_t began = lucl_now();
  cl_int code = CL_SUCCESS;
  do {
    code = lucl_interrupt_pending(L) ? LUCL_INTERRUPTED : measure(L, &s, rows[taken++]);
    drop(&s.untimed_event);
    drop(&s.first);
    drop(&s.last);
    drop(&s.previous);
  } while (!code && taken < count && (double)(lucl_now() - began) * 1e-9 < seconds);

  if (code == LUCL_INTERRUPTED) lucl_interrupt(L);
  if (s.refused) lucl_explain_launch(L, s.refused, code);
  lucl_check_code(L, code, s.call);
  append(L, rows, taken);
  return 0;
}

/* core.check_launch(queue, launch) */
static int check_launch(lua_State *L) {
  prepare(L, &(lucl_launch){0}, LAUNCH);
  return 0;
}

/* core.may_write(kernel, position) */
static int may_write(lua_State *L) {
  const lucl_kernel *kernel = lucl_check(L, 1, &lucl_kernel_class);
  size_t position = lucl_check_size(L, 2, 1, "position");
  const lucl_parameter *parameter = position <= kernel->count ? &kernel->parameters[position - 1] : NULL;
  lua_pushboolean(L, parameter && (parameter->kind == LUCL_UNKNOWN || parameter->writes));
  return 1;
}

static const char BEFORE_LAUNCH[] = "lucl.before_launch";

/* core.before_launch(function or nil) -> the one before */
static int before_launch(lua_State *L) {
  lua_settop(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, BEFORE_LAUNCH);
  lua_pushvalue(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, BEFORE_LAUNCH);
  return 1;
}

void lucl_announce_launch(lua_State *L) {
  int count = lua_gettop(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, BEFORE_LAUNCH) == LUA_TFUNCTION) {
    lucl_need_stack(L, count);
    for (int i = 1; i <= count; i++) lua_pushvalue(L, i);
    lua_call(L, count, 0);
  }
  lua_settop(L, count);
}

void lucl_open_sample(lua_State *L) {
  lucl_set_function_field(L, "sample", sample);
  lucl_set_function_field(L, "check_launch", check_launch);
  lucl_set_function_field(L, "may_write", may_write);
  lucl_set_function_field(L, "before_launch", before_launch);
}
