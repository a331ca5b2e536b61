/* Sub-devices. */
#include "device.h"

static void need_scheme(lua_State *L, cl_device_partition_property scheme, const char *feature) {
  cl_device_partition_property schemes[16] = {0};
  LUCL_CALL(L, clGetDeviceInfo, lucl_check_device(L, 1), CL_DEVICE_PARTITION_PROPERTIES, sizeof schemes, schemes, NULL);
  for (size_t i = 0; i < LUCL_COUNT(schemes); i++)
    if (schemes[i] == scheme) return;
  lucl_raise_unsupported(L, lucl_check_device(L, 1), "clCreateSubDevices", schemes[0] ? feature : "sub-devices");
}

static void check_units(lua_State *L, size_t asked, size_t units) {
  if (asked > units)
    lucl_error(L, "partition: %I compute units asked of a device with %I", (lua_Integer)asked, (lua_Integer)units);
}

/* Pushes a userdata with the driver's list of properties. */
static const cl_device_partition_property *push_properties(lua_State *L, int options) {
  size_t units = lucl_device_number(L, lucl_check_device(L, 1), CL_DEVICE_MAX_COMPUTE_UNITS);
  size_t *counts = lua_newuserdatauv(L, (units + 1) * sizeof *counts, 0);
  size_t bytes = (units + 3) * sizeof(cl_device_partition_property);
  cl_device_partition_property *properties = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
  size_t each = lucl_option_size(L, options, "equally", 1, 0);
  cl_long domain = lucl_option_enum(L, options, "by_affinity_domain", lucl_affinity_domains, 0);
  bool counted = lucl_option(L, options, "by_counts");
  if ((each > 0) + counted + (domain > 0) != 1)
    lucl_error(L, "partition: give one of equally, by_counts and by_affinity_domain");
  if (each) {
    need_scheme(L, properties[0] = CL_DEVICE_PARTITION_EQUALLY, "equal partitions");
    check_units(L, each, units);
    properties[1] = (cl_device_partition_property)each;
  } else if (counted) {
    need_scheme(L, properties[0] = CL_DEVICE_PARTITION_BY_COUNTS, "partitions by counts");
    size_t parts = lucl_check_sizes(L, -1, units, counts, "by_counts");
    for (size_t i = 0, total = 0; i < parts; i++) {
      check_units(L, total += counts[i], units);
      properties[i + 1] = (cl_device_partition_property)counts[i];
    }
  } else {
    need_scheme(L, properties[0] = CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, "partitions by affinity domain");
    if (!(lucl_device_number(L, lucl_check_device(L, 1), CL_DEVICE_PARTITION_AFFINITY_DOMAIN) & (cl_ulong)domain))
      lucl_raise_unsupported(L, lucl_check_device(L, 1), "clCreateSubDevices", "such affinity domain");
    properties[1] = (cl_device_partition_property)domain;
  }
  return properties;
}

/* device:partition{equally or by_counts or by_affinity_domain} -> list of devices

   PoCL and Intel free a released sub-device under the contexts that use it. So parts last as long as root devices do,
   and the same request gives the same parts. */
static int partition(lua_State *L) {
  static const char *const keys[] = {"equally", "by_counts", "by_affinity_domain", NULL};
  lucl_check_device(L, 1);
  const cl_device_partition_property *properties = push_properties(L, lucl_options(L, 2, keys, "partition"));
  size_t length = 0;
  while (properties[length]) length++;
  luaL_getsubtable(L, LUA_REGISTRYINDEX, "lucl.partitions");
  lua_pushfstring(L, "%p ", (void *)lucl_check_device(L, 1));
  lua_pushlstring(L, (const char *)properties, length * sizeof *properties);
  lua_concat(L, 2);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, -3) == LUA_TNIL) {
    cl_uint count = 0;
    LUCL_CALL(L, clCreateSubDevices, lucl_check_device(L, 1), properties, 0, NULL, &count);
    cl_device_id *made = lua_newuserdatauv(L, count * sizeof *made, 0);
    LUCL_CALL(L, clCreateSubDevices, lucl_check_device(L, 1), properties, count, made, NULL);
    lua_remove(L, -2);
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_rawset(L, -5);
  }
  const cl_device_id *handles = lua_touserdata(L, -1);
  size_t count = lua_rawlen(L, -1) / sizeof *handles;
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lucl_push_device(L, handles[i]);
    lua_pushvalue(L, 1);
    lucl_set_data(L, lua_gettop(L) - 1, "parent_device");
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

void lucl_open_partitions(lua_State *L) {
  lucl_add_methods(L, &lucl_device_class, (const luaL_Reg[]){{"partition", partition}, {NULL, NULL}});
}
