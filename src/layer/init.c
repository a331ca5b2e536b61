/* What the loader calls. */
#include "plan.h"

/* From CL/cl_layer.h, which older headers lack, and newer ones declare with other visibility. */
#define LAYER_API_VERSION 0x4240
#define LAYER_NAME 0x4241
#define EXPORT __attribute__((visibility("default")))

cl_icd_dispatch driver, logged;
pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

static cl_icd_dispatch hooks;
static cl_uint entry_count;

EXPORT cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size) {
  static const cl_uint version = 100;
  if (name != LAYER_API_VERSION && name != LAYER_NAME) return CL_INVALID_VALUE;
  text answer = name == LAYER_NAME ? (text){"lucl", sizeof "lucl"} : (text){(const char *)&version, sizeof version};
  if (value && room < answer.size) return CL_INVALID_VALUE;
  if (value) memcpy(value, answer.bytes, answer.size);
  if (size) *size = answer.size;
  return CL_SUCCESS;
}

static void lock_state(void) { pthread_mutex_lock(&state_lock); }
static void unlock_state(void) { pthread_mutex_unlock(&state_lock); }

static void start(cl_uint count, const cl_icd_dispatch *target) {
  entry_count = sizeof driver / sizeof(void *);
  if (count < entry_count) entry_count = count;
  memcpy(&driver, target, entry_count * sizeof(void *));
  hooks = driver;
  const char *folder = getenv("LUCL_LAYER");
  settings.folder = folder ? strdup(folder) : NULL;
  if (!settings.folder || !read_plan()) return;
  log_start();
  pthread_atfork(lock_state, unlock_state, unlock_state);
  if (settings.sample) hook_calls(&hooks);
  logged = hooks;
  hook_queues(&hooks);
  hook_launches(&hooks);
  if (settings.sample) hook_waits(&hooks);
}

/* A process can hold two loaders, as with PyOpenCL's own. Both pass a call on by its handle, so either will do. */
EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                          const cl_icd_dispatch **own) {
  if (!target || !own_count || !own) return CL_INVALID_VALUE;
  static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&starting);
  if (!entry_count) start(count, target);
  pthread_mutex_unlock(&starting);
  *own_count = entry_count;
  *own = &hooks;
  return CL_SUCCESS;
}

/* Newer loaders skip, in silence, a layer that lacks this. */
EXPORT cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                                        const cl_icd_dispatch **own, const cl_ulong *properties) {
  (void)properties;
  return clInitLayer(count, target, own_count, own);
}
