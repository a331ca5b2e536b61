/* NVIDIA's management library, opened on first use. Only calls that read are made. See meta/sensors.lua. */
#include "../base/base.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define CARD "lucl.nvml_card"
#define COUNTER "lucl.nvml_counter"

typedef void *nvml_device;
typedef int (*getter)(nvml_device, void *);
typedef int (*getter_with_choice)(nvml_device, unsigned, void *);
typedef int (*lister)(nvml_device, unsigned *, void *);

static void *library; /* stays open, and is NULL where NVML is absent or did not start */

static void start_library(void) {
  void *opened = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  int (*start)(void) = opened ? (int (*)(void))dlsym(opened, "nvmlInit_v2") : NULL;
  if (start && start() == 0) library = opened;
}

typedef enum { NUMBER, CHOSEN_NUMBER, WIDE_NUMBER, FIELD, PROCESS_COUNT } shape;

static const struct {
  const char *name, *symbol;
  shape shape;
  unsigned choice;
} queries[] = {
    {"clock", "nvmlDeviceGetClockInfo", CHOSEN_NUMBER, 1},
    {"memory_clock", "nvmlDeviceGetClockInfo", CHOSEN_NUMBER, 2},
    {"max_clock", "nvmlDeviceGetMaxClockInfo", CHOSEN_NUMBER, 1},
    {"temperature", "nvmlDeviceGetTemperature", CHOSEN_NUMBER, 0},
    {"instant_power", "nvmlDeviceGetFieldValues", FIELD, 186},
    {"power", "nvmlDeviceGetPowerUsage", NUMBER, 0},
    {"power_limit", "nvmlDeviceGetEnforcedPowerLimit", NUMBER, 0},
    {"busy", "nvmlDeviceGetUtilizationRates", NUMBER, 0},
    {"throttle_reasons", "nvmlDeviceGetCurrentClocksThrottleReasons", WIDE_NUMBER, 0},
    {"energy", "nvmlDeviceGetTotalEnergyConsumption", WIDE_NUMBER, 0},
    {"compute_processes", "nvmlDeviceGetComputeRunningProcesses_v3", PROCESS_COUNT, 0},
    {"graphics_processes", "nvmlDeviceGetGraphicsRunningProcesses_v3", PROCESS_COUNT, 0},
};

static bool read_field(nvml_device device, void *function, unsigned id, uint64_t *value) {
  enum { UNSIGNED_INT = 1 };
  struct {
    unsigned id, scope;
    int64_t timestamp, latency;
    int type, code;
    unsigned value[2];
  } field = {.id = id};
  if (((getter_with_choice)function)(device, 1, &field) || field.code || field.type != UNSIGNED_INT) return false;
  *value = field.value[0];
  return true;
}

static bool ask(nvml_device device, size_t query, uint64_t *value) {
  enum { MOST_PROCESSES = 256, WORDS_A_PROCESS = 4 };
  void *function = dlsym(library, queries[query].symbol);
  unsigned numbers[2] = {0}; /* the utilisation is two */
  int code = 0;
  if (!function) return false;
  switch (queries[query].shape) {
  case WIDE_NUMBER:
    return ((getter)function)(device, value) == 0;
  case FIELD:
    return read_field(device, function, queries[query].choice, value);
  case NUMBER:
    code = ((getter)function)(device, numbers);
    break;
  case CHOSEN_NUMBER:
    code = ((getter_with_choice)function)(device, queries[query].choice, numbers);
    break;
  case PROCESS_COUNT: {
    uint64_t processes[MOST_PROCESSES][WORDS_A_PROCESS];
    numbers[0] = MOST_PROCESSES;
    code = ((lister)function)(device, numbers, processes);
  }
  }
  *value = numbers[0];
  return code == 0;
}

static size_t find_query(lua_State *L, const char *name) {
  for (size_t i = 0; i < LUCL_COUNT(queries); i++)
    if (strcmp(queries[i].name, name) == 0) return i;
  lucl_error(L, "NVML has no query '%s'", name);
}

static int get(lua_State *L) {
  const nvml_device *card = luaL_checkudata(L, 1, CARD);
  uint64_t value = 0;
  if (ask(*card, find_query(L, luaL_checkstring(L, 2)), &value))
    lua_pushinteger(L, (lua_Integer)value);
  else
    lua_pushnil(L);
  return 1;
}

/* Reading the energy counter takes milliseconds, in which a short kernel's queue would run dry. So a thread reads it,
   and notes when it steps. */
enum { RING = 1024, NAP_NS = 500000 };
typedef struct {
  nvml_device device;
  size_t query;
  pthread_t thread;
  atomic_bool running;
  atomic_size_t written, taken;
  struct {
    int64_t time;
    uint64_t millijoules;
  } steps[RING];
} nvml_counter;

static void *follow(void *argument) {
  nvml_counter *counter = argument;
  uint64_t previous = 0;
  while (counter->running) {
    uint64_t value = previous;
    int64_t began = lucl_now();
    if (ask(counter->device, counter->query, &value) && previous && value != previous &&
        counter->written - counter->taken < RING) {
      counter->steps[counter->written % RING].time = began;
      counter->steps[counter->written % RING].millijoules = value;
      counter->written++;
    }
    previous = value;
    nanosleep(&(struct timespec){0, NAP_NS}, NULL);
  }
  return NULL;
}

static int follow_energy(lua_State *L) {
  const nvml_device *card = luaL_checkudata(L, 1, CARD);
  nvml_counter *counter = lua_newuserdatauv(L, sizeof *counter, 0);
  memset(counter, 0, sizeof *counter);
  luaL_setmetatable(L, COUNTER);
  counter->device = *card;
  counter->query = find_query(L, "energy");
  counter->running = true;
  int code = lucl_start_thread(&counter->thread, follow, counter);
  if (code) {
    counter->running = false;
    lucl_error(L, "cannot start a thread to read the energy counter: %s", strerror(code));
  }
  return 1;
}

static int next_step(lua_State *L) {
  nvml_counter *counter = luaL_checkudata(L, 1, COUNTER);
  if (counter->taken == counter->written) return 0;
  lua_pushnumber(L, (double)counter->steps[counter->taken % RING].time * 1e-9);
  lua_pushnumber(L, (double)counter->steps[counter->taken % RING].millijoules * 1e-3);
  counter->taken++;
  return 2;
}

static int stop(lua_State *L) {
  nvml_counter *counter = luaL_checkudata(L, 1, COUNTER);
  if (atomic_exchange(&counter->running, false)) pthread_join(counter->thread, NULL);
  return 0;
}

static bool find_device(const char *symbol, const char *name, nvml_device *device) {
  int (*find)(const char *, nvml_device *) = (int (*)(const char *, nvml_device *))dlsym(library, symbol);
  return name && find && find(name, device) == 0;
}

static int open_card(lua_State *L) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const char *uuid = luaL_optstring(L, 1, NULL);
  const char *address = luaL_optstring(L, 2, NULL);
  pthread_once(&once, start_library);
  if (!library) return 0;
  nvml_device *card = lua_newuserdatauv(L, sizeof *card, 0);
  if (!find_device("nvmlDeviceGetHandleByUUID", uuid, card) &&
      !find_device("nvmlDeviceGetHandleByPciBusId_v2", address, card))
    return 0;
  luaL_setmetatable(L, CARD);
  return 1;
}

static void define_type(lua_State *L, const char *name, const luaL_Reg *methods) {
  luaL_newmetatable(L, name);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}

void lucl_open_nvml(lua_State *L) {
  define_type(L, CARD, (const luaL_Reg[]){{"get", get}, {"follow_energy", follow_energy}, {NULL, NULL}});
  define_type(L, COUNTER, (const luaL_Reg[]){{"next", next_step}, {"__close", stop}, {"__gc", stop}, {NULL, NULL}});
  lucl_set_function_field(L, "nvml_card", open_card);
}
