/* Reading a driver's quirks, and undoing what it does to the process. */
#include "device.h"

#include <signal.h>

lucl_quirks lucl_quirks_of(lua_State *L, cl_device_id device) {
  lucl_quirks quirks;
  lucl_check_code(L, lucl_read_quirks(&quirks, device, clGetDeviceInfo, clGetPlatformInfo), "clGetDeviceInfo");
  return quirks;
}

/* core.quirks(device) -> {NAME = boolean, ..., option_variables = {string, ...}} */
int lucl_push_quirks(lua_State *L) {
  lucl_quirks quirks = lucl_quirks_of(L, lucl_check_device(L, 1));
  lua_newtable(L);
#define SET_FIELD(name, drivers) lua_pushboolean(L, quirks.name), lua_setfield(L, -2, #name);
  LUCL_QUIRKS(SET_FIELD)
  lua_newtable(L);
  for (size_t i = 0; i < LUCL_COUNT(quirks.option_variables); i++) {
    lua_pushstring(L, quirks.option_variables[i]); /* nil for NULL, which appends nothing */
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  lua_setfield(L, -2, "option_variables");
  return 1;
}

size_t lucl_largest_group(lua_State *L, cl_device_id device) {
  enum { MAX_WORK_GROUP_SIZE_AMD = 0x4031 };
  size_t standard = lucl_device_number(L, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  size_t own = lucl_device_has(device, LUCL_AMD_QUERIES) ? lucl_device_number(L, device, MAX_WORK_GROUP_SIZE_AMD) : 0;
  return own > standard ? own : standard;
}

static const int saved_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
_Static_assert(sizeof((lucl_process_settings){0}.actions) >= LUCL_COUNT(saved_signals) * sizeof(struct sigaction),
               "room for each action");

void lucl_enter_driver(lucl_process_settings *saved) {
  saved->locale = lucl_use_c_locale();
  for (size_t i = 0; i < LUCL_COUNT(saved_signals); i++)
    sigaction(saved_signals[i], NULL, (struct sigaction *)saved->actions + i);
}

void lucl_leave_driver(const lucl_process_settings *saved) {
  uselocale(saved->locale);
  for (size_t i = 0; i < LUCL_COUNT(saved_signals); i++)
    sigaction(saved_signals[i], (const struct sigaction *)saved->actions + i, NULL);
}
