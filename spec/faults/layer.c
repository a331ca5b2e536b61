/* Forwards each call to the real driver, unless it is the one chosen to fail. spec/faults/driver.lua lists the
   settings. Every argument of OpenCL is an integer or a pointer, so on a 64-bit machine one signature serves all. */
#include "calls.h"
#include "faulty.h"

typedef void *word;
#define EACH_WORD(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13)
#define PARAMETER(i) word w##i
#define NAMED(i) w##i
#define LISTED(i) words[i]
typedef word any_call(EACH_WORD(PARAMETER));
#define AS_CODE(value) ((cl_int)(intptr_t)(value))
#define AS_WORD(code) ((word)(intptr_t)(code)) /* NOLINT(performance-no-int-to-ptr) */

typedef struct {
  const char *name;
  enum { ASKS, RETAINS, RELEASES, MAKES, ENQUEUES, MAPS, ALLOCATES, FREES } shape;
  int objects, count;
} call;

static cl_icd_dispatch real, own;
static const char *stamps, *only, *version;
static struct {
  char name[64];  /* "*" for any call */
  long countdown; /* negative for every time */
  cl_int code;
  const char *failed;
} fault;

static bool is(const call *c, const char *name) { return strcmp(c->name, name) == 0; }

static bool must_fail(const call *c) {
  if (!fault.countdown || c->shape == FREES || (fault.name[0] != '*' && !is(c, fault.name))) return false;
  if (fault.countdown > 0 && --fault.countdown) return false;
  fault.failed = c->name;
  return true;
}

static bool check_events(const call *c, cl_uint count, const cl_event *events) {
  if (!count != !events) {
    references_blame(c->name, "a wait list at odds with its length");
    return false;
  }
  for (cl_uint i = 0; i < count; i++) {
    if (!references_find(events[i])) {
      references_blame(c->name, "a released event");
      return false;
    }
  }
  return true;
}

static bool check_arguments(const call *c, const word *words) {
  int objects = c->shape == RELEASES ? 1 : c->objects, list = c->count - (c->shape == MAPS ? 4 : 3);
  for (int i = 0; i < objects; i++) {
    if (!words[i]) return false; /* an error that the specification defines */
    if (!references_find(words[i])) {
      references_blame(c->name, "a released object");
      return false;
    }
  }
  if (is(c, "clWaitForEvents")) return check_events(c, (cl_uint)AS_CODE(words[0]), words[1]);
  return (c->shape != ENQUEUES && c->shape != MAPS) || check_events(c, (cl_uint)AS_CODE(words[list]), words[list + 1]);
}

static word refuse(const call *c, const word *words, cl_int code) {
  if (c->shape != MAKES && c->shape != MAPS) return c->shape == ALLOCATES ? NULL : AS_WORD(code);
  if (words[c->count - 1]) *(cl_int *)words[c->count - 1] = code;
  return NULL;
}

static bool is_distorted(word handle) { return references_find(handle) && references_find(handle)->distorted; }

static void count_references(const call *c, const word *words, word result) {
  bool returns_code = c->shape <= RELEASES || c->shape == ENQUEUES;
  if (c->shape != FREES && (returns_code ? AS_CODE(result) != CL_SUCCESS : !result)) return;
  if (c->shape == RETAINS) references_add(words[0], c->name);
  if (c->shape == RELEASES || c->shape == FREES) references_drop(references_find(words[c->shape == FREES]));
  if (c->shape == MAKES || c->shape == ALLOCATES) references_add(result, c->name);
  if (c->shape == ENQUEUES || c->shape == MAPS) {
    const cl_event *event = words[c->count - (c->shape == MAPS ? 2 : 1)];
    bool chosen = only && is(c, "clEnqueueNDRangeKernel") && *(const size_t *)words[4] == strtoul(only, NULL, 10);
    if (event) references_add(*event, c->name)->distorted = chosen;
  }
  if (is(c, "clCreateSubDevices") && words[3])
    for (cl_uint i = 0; i < (words[4] ? *(cl_uint *)words[4] : (cl_uint)AS_CODE(words[2])); i++)
      references_add(((cl_device_id *)words[3])[i], c->name);
}

static void distort(cl_event event, cl_profiling_info name, cl_ulong *stamp) {
  cl_ulong start = 0, end = 0;
  real.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  real.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  static cl_ulong origin;
  if (!origin) origin = start;
  if (strcmp(stamps, "zero") == 0)
    *stamp = 0;
  else if (strcmp(stamps, "counted") == 0)
    *stamp = name - CL_PROFILING_COMMAND_QUEUED;
  else if (strcmp(stamps, "reversed") == 0)
    *stamp = name == CL_PROFILING_COMMAND_START ? end : name == CL_PROFILING_COMMAND_END ? start : *stamp;
  else /* as where ticks are taken for nanoseconds */
    *stamp = origin + (cl_ulong)(cl_long)((double)(cl_long)(*stamp - origin) * strtod(stamps, NULL));
}

static word forward(const call *c, any_call *target, const word *words) {
  if (!check_arguments(c, words)) return refuse(c, words, CL_INVALID_VALUE);
  bool fails = must_fail(c);
  /* Nobody can do anything about a release that fails, so that one only says that it has. So does a finish that reports
     a GPU's fault, after which nothing is running. */
  bool is_lost = fails && fault.code == -9999 && is(c, "clFinish");
  if (fails && c->shape != RELEASES && !is_lost) return refuse(c, words, fault.code);
  word result = target(EACH_WORD(LISTED));
  count_references(c, words, result);
  if (stamps && is(c, "clGetEventProfilingInfo") && !AS_CODE(result) && (!only || is_distorted(words[0])))
    distort(words[0], (cl_profiling_info)AS_CODE(words[1]), words[3]);
  if (version && is(c, "clGetDeviceInfo") && AS_CODE(words[1]) == CL_DEVICE_VERSION && !AS_CODE(result) && words[3])
    memcpy((char *)words[3] + strlen("OpenCL "), version, strlen("1.1"));
  return fails ? AS_WORD(fault.code) : result;
}

#define DEFINE(name, shape, objects, count)                                                                            \
  static word own_##name(EACH_WORD(PARAMETER)) {                                                                       \
    static const call c = {#name, shape, objects, count};                                                              \
    return forward(&c, (any_call *)(void (*)(void))real.name, (word[]){EACH_WORD(NAMED)});                             \
  }
EACH_CALL(DEFINE)

static void choose(const char *name, long countdown, cl_int code) {
  snprintf(fault.name, sizeof fault.name, "%.*s", (int)strcspn(name, ":"), name);
  fault.countdown = countdown;
  fault.code = code;
  fault.failed = NULL;
}

/* faulty.fail(n [, code]): the nth call from now fails; none, for 0 */
int layer_fail(lua_State *L) {
  choose("*", (long)luaL_checkinteger(L, 1), (cl_int)luaL_optinteger(L, 2, CL_OUT_OF_RESOURCES));
  return 0;
}

/* faulty.failed() -> the name of the call that failed since faulty.fail, or nil */
int layer_failed(lua_State *L) {
  lua_pushstring(L, fault.failed);
  return 1;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed) {
  if (name != CL_LAYER_API_VERSION || (value && size < sizeof(cl_layer_api_version))) return CL_INVALID_VALUE;
  if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
  if (needed) *needed = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count, const cl_icd_dispatch **layer) {
  *own_count = sizeof own / sizeof(word);
  if (count < *own_count) return CL_INVALID_VALUE;
  real = *target;
  disguise(&real);
  own = real;
#define INSTALL(name, shape, objects, count) own.name = (__typeof__(own.name))(void (*)(void))own_##name;
  EACH_CALL(INSTALL)
  *layer = &own;
  stamps = getenv("FAULTY_STAMPS");
  only = getenv("FAULTY_ONLY");
  version = getenv("FAULTY_VERSION");
  const char *name = getenv("FAULTY_FAIL");
  const char *code = getenv("FAULTY_CODE");
  const char *colon = name ? strchr(name, ':') : NULL;
  if (name)
    choose(name, colon ? strtol(colon + 1, NULL, 10) : -1, code ? (cl_int)strtol(code, NULL, 10) : CL_OUT_OF_RESOURCES);
  return CL_SUCCESS;
}
