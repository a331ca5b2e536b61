/* What the sensors need of the system beyond reading files. See meta/sensors.lua. */
#include "../device/device.h"

#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int push_paths(lua_State *L) {
  const glob_t *found = lua_touserdata(L, 1);
  lua_newtable(L);
  for (size_t i = 0; i < found->gl_pathc; i++) {
    lua_pushstring(L, found->gl_pathv[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int match_paths(lua_State *L) {
  const char *pattern = luaL_checkstring(L, 1);
  glob_t found = {0};
  glob(pattern, 0, NULL, &found);
  lua_pushcfunction(L, push_paths);
  lua_pushlightuserdata(L, &found);
  int status = lua_pcall(L, 1, 1, 0);
  globfree(&found);
  return status == LUA_OK ? 1 : lua_error(L);
}

static bool ask_device(cl_device_id device, const char *extension, cl_device_info id, size_t size, void *value) {
  return lucl_device_has(device, extension) && clGetDeviceInfo(device, id, size, value, NULL) == CL_SUCCESS;
}

/* The queries are numbered here because older headers lack them. */
static int pci_address(lua_State *L) {
  enum { BUS_INFO_KHR = 0x410F, BUS_NV = 0x4008, SLOT_NV = 0x4009, DOMAIN_NV = 0x400A, TOPOLOGY_AMD = 0x4037 };
  enum { PCIE_AMD = 1 };
  cl_device_id device = lucl_check_device(L, 1);
  const char *nvidia = "cl_nv_device_attribute_query";
  struct {
    cl_uint domain, bus, slot, function;
  } pci = {0};
  struct {
    cl_uint type;
    cl_uchar unused[17], bus, slot, function;
  } amd = {0};
  char address[48];
  if (ask_device(device, "cl_khr_pci_bus_info", BUS_INFO_KHR, sizeof pci, &pci)) {
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.slot, pci.function);
  } else if (ask_device(device, nvidia, BUS_NV, sizeof pci.bus, &pci.bus) &&
             ask_device(device, nvidia, SLOT_NV, sizeof pci.slot, &pci.slot)) {
    ask_device(device, nvidia, DOMAIN_NV, sizeof pci.domain, &pci.domain);
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.slot >> 3, pci.slot & 7);
  } else if (ask_device(device, "cl_amd_device_attribute_query", TOPOLOGY_AMD, sizeof amd, &amd) &&
             amd.type == PCIE_AMD) {
    snprintf(address, sizeof address, "*:%02x:%02x.%x", amd.bus, amd.slot, amd.function);
  } else {
    return 0;
  }
  lua_pushstring(L, address);
  return 1;
}

static int thread_id(lua_State *L) {
  lua_pushinteger(L, syscall(SYS_gettid));
  return 1;
}

static int get_affinity(lua_State *L) {
  cpu_set_t set;
  if (sched_getaffinity((pid_t)luaL_checkinteger(L, 1), sizeof set, &set)) return 0;
  lua_newtable(L);
  lua_Integer count = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &set)) continue;
    lua_pushinteger(L, cpu);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int set_affinity(lua_State *L) {
  pid_t thread = (pid_t)luaL_checkinteger(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  cpu_set_t set;
  CPU_ZERO(&set);
  for (lua_Integer i = 1; lua_rawgeti(L, 2, i) == LUA_TNUMBER; i++) {
    size_t cpu = (size_t)lua_tointeger(L, -1);
    CPU_SET(cpu, &set);
    lua_pop(L, 1);
  }
  /* The id of a thread that has ended may belong to another process by now. */
  bool is_ours = syscall(SYS_tgkill, getpid(), thread, 0) == 0;
  lua_pushboolean(L, is_ours && sched_setaffinity(thread, sizeof set, &set) == 0);
  return 1;
}

static int nap(lua_State *L) {
  double seconds = luaL_checknumber(L, 1);
  if (seconds > 0 && seconds < 1) nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
  return 0;
}

void lucl_open_sensors(lua_State *L) {
  static const luaL_Reg functions[] = {{"glob", match_paths},
                                       {"pci_address", pci_address},
                                       {"thread_id", thread_id},
                                       {"get_affinity", get_affinity},
                                       {"set_affinity", set_affinity},
                                       {"nap", nap},
                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
