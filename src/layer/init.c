/* What a loader calls, as the extension cl_loader_layers specifies. A process may hold several loaders, and may close
   one and open it again. They share all of the layer's state, since an object may be used through any of them. */
#include "plan.h"

#include <dlfcn.h>
#include <errno.h>

/* From CL/cl_layer.h, which older headers lack, and newer ones declare with other visibility. */
#define LAYER_API_VERSION 0x4240
#define LAYER_NAME 0x4241
#define ENTRY_COUNT (sizeof(cl_icd_dispatch) / sizeof(void *))
#define EXPORT __attribute__((visibility("default")))

_Atomic bool needs_table;
_Thread_local const cl_icd_dispatch *driver_table;
cl_icd_dispatch hooks, logged, loader_tables[MOST_LOADERS];
pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
_Atomic bool needs_atexit;

typedef struct {
  const void *code; /* an address in the loader */
  uint64_t library;
  cl_icd_dispatch entry_points;
} loader;

static loader loaders[MOST_LOADERS];
static bool has_plan;

EXPORT cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size) {
  static const cl_uint version = 100;
  if (name != LAYER_API_VERSION && name != LAYER_NAME) return CL_INVALID_VALUE;
  text answer = name == LAYER_NAME ? (text){"lucl", sizeof "lucl"} : (text){(const char *)&version, sizeof version};
  if (value && room < answer.size) return CL_INVALID_VALUE;
  if (value) memcpy(value, answer.bytes, answer.size);
  if (size) *size = answer.size;
  return CL_SUCCESS;
}

static void before_fork(void) {
  pthread_mutex_lock(&state_lock);
  pthread_mutex_lock(&map_lock);
}

static void after_fork(void) {
  pthread_mutex_unlock(&map_lock);
  pthread_mutex_unlock(&state_lock);
}

static void start(void) {
  const char *folder = getenv("LUCL_LAYER");
  settings.folder = folder ? strdup(folder) : NULL;
  has_plan = settings.folder && read_plan();
  if (!has_plan) return;
  if (settings.sample) log_start();
  pthread_atfork(before_fork, after_fork, after_fork);
  hook_calls(&logged);
  if (settings.sample) {
    hook_waits(&logged);
    watch_crashes();
    hooks = logged;
  }
  hook_queues(&hooks);
  hook_launches(&hooks);
}

/* ocl-icd overwrites the colon after this layer's name, which would hide the user's own layers from a second loader
   and from child processes. */
static void restore_layer_list(void) {
  const char *whole = getenv("LUCL_LAYER_LIST"), *left = getenv("OPENCL_LAYERS");
  if (whole && left && strncmp(whole, left, strlen(left)) == 0 && whole[strlen(left)] == ':')
    setenv("OPENCL_LAYERS", whole, 1);
}

/* A digest of the name and the address of the library that holds `code`, or 0 for none. */
static uint64_t library_at(const void *code) {
  Dl_info found;
  if (!code || !dladdr(code, &found)) return 0;
  return digest((uintptr_t)found.dli_fbase, found.dli_fname, strlen(found.dli_fname));
}

/* Older loaders do not say when they are closed, so a place is free once its library is gone or starts again. */
static size_t claim_place(const void *code) {
  uint64_t library = library_at(code);
  for (size_t i = 0; i < MOST_LOADERS; i++) {
    loader *place = &loaders[i];
    if (place->code && place->library != library && place->library == library_at(place->code)) continue;
    place->code = code;
    place->library = library;
    return i;
  }
  log_give_up(EOVERFLOW);
  return MOST_LOADERS;
}

static cl_int join_loader(const void *code, cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                          const cl_icd_dispatch **own) {
  static pthread_once_t started = PTHREAD_ONCE_INIT;
  static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
  if (!target || !own_count || !own) return CL_INVALID_VALUE;
  pthread_once(&started, start);
  *own_count = count < ENTRY_COUNT ? count : ENTRY_COUNT;
  *own = target;
  pthread_mutex_lock(&joining);
  restore_layer_list();
  size_t place = has_plan ? claim_place(code) : MOST_LOADERS;
  if (place > 0 || settings.sample) needs_table = true;
  if (place < MOST_LOADERS) {
    cl_icd_dispatch *entries = &loaders[place].entry_points;
    memcpy(&loader_tables[place], target, *own_count * sizeof(void *));
    *entries = loader_tables[place];
    set_entry_points(entries, place);
    *own = entries;
  }
  pthread_mutex_unlock(&joining);
  return CL_SUCCESS;
}

EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                          const cl_icd_dispatch **own) {
  needs_atexit = true;
  return join_loader(__builtin_return_address(0), count, target, own_count, own);
}

/* A loader that calls this forbids atexit, and calls clDeinitLayer when it is closed or the process exits. */
EXPORT cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                                        const cl_icd_dispatch **own, const cl_ulong *properties) {
  (void)properties;
  return join_loader(__builtin_return_address(0), count, target, own_count, own);
}

EXPORT cl_int clDeinitLayer(void) {
  collect_at_end();
  return CL_SUCCESS;
}
