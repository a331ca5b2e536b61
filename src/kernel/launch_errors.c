/* Why a launch cannot run, with its numbers. The launch is lucl's own, or another program's that a log describes. */
#include "kernel.h"

#include <stdarg.h>

enum { LARGEST_GROUP = 1 << 15, AMD_DEFAULT_GROUP = 256 };

static bool is_own(const lucl_launch *launch) { return launch->kernel->name; }

/* For another program's launch it raises the bare reason. */
static _Noreturn void refuse(lua_State *L, const lucl_launch *launch, cl_int code, const char *format, ...) {
  if (is_own(launch)) lua_pushfstring(L, "%s: ", launch->kernel->name);
  va_list values;
  va_start(values, format);
  lua_pushvfstring(L, format, values);
  va_end(values);
  if (!is_own(launch)) lua_error(L);
  lua_concat(L, 2);
  lucl_raise(L, code, "clEnqueueNDRangeKernel", lua_tostring(L, -1));
}

static double product(const size_t sizes[3]) { return (double)sizes[0] * (double)sizes[1] * (double)sizes[2]; }

/* "500", or "32 x 32 = 1024". */
static const char *push_group(lua_State *L, const size_t sizes[3]) {
  lucl_need_stack(L, 8);
  size_t axes = sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1;
  const char *extent = lucl_push_extent(L, sizes, axes);
  if (axes == 1 || product(sizes) >= 0x1p62) return extent;
  return lua_pushfstring(L, "%s = %I", extent, (lua_Integer)lucl_volume(sizes));
}

static void check_local_memory(lua_State *L, const lucl_launch *launch, size_t slack) {
  cl_ulong own = launch->kernel->own_local_memory, used = own + launch->scratch, most = launch->stream->local_memory;
  if (used <= most + slack && launch->scratch <= most) return;
  lucl_need_stack(L, 8);
  const char *shown = lucl_push_bytes(L, (double)used);
  const char *limit = lucl_push_bytes(L, (double)most);
  const char *parts = lua_pushfstring(L, ": the kernel declares %I, and cl.scratch adds %I", (lua_Integer)own,
                                      (lua_Integer)launch->scratch);
  refuse(L, launch, CL_OUT_OF_RESOURCES, "local memory of %I bytes (%s) exceeds this device's %I (%s)%s",
         (lua_Integer)used, shown, (lua_Integer)most, limit, is_own(launch) ? parts : "");
}

static void check_group_size(lua_State *L, const lucl_launch *launch) {
  const lucl_stream *stream = launch->stream;
  if (product(launch->local) > (double)stream->max_group)
    refuse(L, launch, CL_INVALID_WORK_GROUP_SIZE, "local size %s exceeds this device's %I",
           push_group(L, launch->local), (lua_Integer)stream->max_group);
  for (cl_uint i = 0; i < 3; i++) {
    if (launch->local[i] > stream->max_items[i])
      refuse(L, launch, CL_INVALID_WORK_ITEM_SIZE, "local size %I exceeds this device's %I in dimension %d",
             (lua_Integer)launch->local[i], (lua_Integer)stream->max_items[i], (int)i + 1);
  }
}

static void check_group_count(lua_State *L, const lucl_launch *launch) {
  double groups = 1;
  for (cl_uint i = 0; i < launch->dimensions; i++) groups *= ceil((double)launch->global[i] / (double)launch->local[i]);
  if (groups < LUCL_POCL_GROUP_LIMIT) return;
  refuse(L, launch, CL_INVALID_GLOBAL_WORK_SIZE,
         "the range makes %I work-groups of %s, and PoCL runs fewer than 2^32; use a larger local_size, with round_up "
         "if it does not divide the range",
         (lua_Integer)groups, push_group(L, launch->local));
}

static void check_required_size(lua_State *L, const lucl_launch *launch) {
  const size_t *required = launch->kernel->required;
  if (!required[0] || (launch->has_local && memcmp(launch->local, required, sizeof launch->local) == 0)) return;
  const char *given = launch->has_local ? push_group(L, launch->local) : "NULL";
  refuse(L, launch, CL_INVALID_WORK_GROUP_SIZE,
         "local size %s differs from the %s that the kernel requires (reqd_work_group_size)", given,
         push_group(L, required));
}

void lucl_check_limits(lua_State *L, const lucl_launch *launch) {
  const lucl_stream *stream = launch->stream;
  const size_t *local = launch->local;
  /* PoCL accepts too much, and then aborts. NVIDIA counts a few bytes of its own, and refuses for itself. */
  check_local_memory(L, launch, stream->on_host ? 0 : 1024);
  if (!launch->has_local) return;
  check_required_size(L, launch);
  /* The driver decides, since AMD runs groups above its stated limits. But rusticl checks no group's whole size, and a
     huge one could wrap in any driver. */
  if (stream->quirks.skips_group_size_check || product(local) > LARGEST_GROUP) check_group_size(L, launch);
  for (cl_uint i = 0; i < 3; i++) {
    if (i >= launch->dimensions && local[i] > 1)
      refuse(L, launch, CL_INVALID_WORK_GROUP_SIZE,
             "the kernel requires groups of %s, so the range needs %d dimensions", push_group(L, local),
             local[2] > 1 ? 3 : 2);
  }
  if (stream->quirks.limits_group_count) check_group_count(L, launch);
}

/* Some drivers run groups that do not divide the range, and NVIDIA and AMD run groups above stated limits. So these
   only explain what the driver has refused. */
static void explain(lua_State *L, const lucl_launch *launch, cl_int code, size_t limit) {
  bool about_groups =
      code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE || code == CL_OUT_OF_RESOURCES;
  if (about_groups && launch->has_local) {
    check_group_size(L, launch);
    for (cl_uint i = 0; i < launch->dimensions; i++) {
      size_t global = launch->global[i], local = launch->local[i];
      if (!local) refuse(L, launch, code, "a local size is 0");
      if (global % local == 0) continue;
      const char *where = launch->dimensions > 1 ? lua_pushfstring(L, " in dimension %d", (int)i + 1) : "";
      const char *remedy =
          is_own(launch) ? "round_up = true launches" : "test the bounds in the kernel, and round it up to";
      refuse(L, launch, code, "global size %I is not a multiple of %I%s; %s %I", (lua_Integer)global,
             (lua_Integer)local, where, remedy, (lua_Integer)lucl_round_up(global, local));
    }
  }
  if (code == CL_OUT_OF_RESOURCES) check_local_memory(L, launch, 0);
  if (about_groups && product(launch->local) > (double)limit) {
    bool is_amd =
        limit == AMD_DEFAULT_GROUP && is_own(launch) && lucl_device_has(launch->stream->device, LUCL_AMD_QUERIES);
    refuse(L, launch, code, "local size %s exceeds this kernel's %I; the device allows %I, %s",
           push_group(L, launch->local), (lua_Integer)limit, (lua_Integer)launch->stream->max_group,
           is_amd ? "but AMD compiles for larger groups only a kernel with reqd_work_group_size"
                  : "so the kernel uses too many registers or too much memory");
  }
}

void lucl_explain_launch(lua_State *L, const lucl_launch *launch, cl_int code) {
  size_t limit = SIZE_MAX;
  clGetKernelWorkGroupInfo(launch->kernel->handle, launch->stream->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                           &limit, NULL);
  explain(L, launch, code, limit);
  const char *meaning = lucl_code_meaning(code);
  refuse(L, launch, code, "the driver refused the launch of %s work-items%s%s", push_group(L, launch->global),
         meaning ? ": " : "", meaning ? meaning : "");
}

static void read_sizes(lua_State *L, int index, size_t sizes[3]) {
  for (int i = 0; i < 3; i++) {
    bool is_given = lua_istable(L, index) && lua_rawgeti(L, index, i + 1) == LUA_TNUMBER;
    sizes[i] = is_given ? (size_t)lua_tointeger(L, -1) : 1;
  }
}

static int refuse_logged(lua_State *L) {
  enum { CODE = 1, GLOBAL, LOCAL, REQUIRED, MOST_ITEMS, MOST_GROUP, KERNEL_GROUP, MOST_MEMORY, MEMORY };
  cl_int code = (cl_int)luaL_checkinteger(L, CODE);
  lucl_stream stream = {.max_group = luaL_checkinteger(L, MOST_GROUP),
                        .local_memory = luaL_checkinteger(L, MOST_MEMORY)};
  lucl_kernel kernel = {.own_local_memory = luaL_checkinteger(L, MEMORY)};
  size_t dimensions = lua_rawlen(L, GLOBAL);
  lucl_launch launch = {&stream, &kernel, dimensions < 3 ? dimensions : 3, .has_local = lua_istable(L, LOCAL)};
  read_sizes(L, GLOBAL, launch.global);
  read_sizes(L, LOCAL, launch.local);
  read_sizes(L, REQUIRED, kernel.required);
  read_sizes(L, MOST_ITEMS, stream.max_items);
  if (code == CL_INVALID_WORK_GROUP_SIZE) check_required_size(L, &launch);
  if (product(launch.global) == 0) refuse(L, &launch, code, "the global size is %s", push_group(L, launch.global));
  explain(L, &launch, code, luaL_checkinteger(L, KERNEL_GROUP));
  return 0;
}

/* See meta/layer.lua. */
int lucl_why_refused(lua_State *L) {
  lua_pushcfunction(L, refuse_logged);
  lua_insert(L, 1);
  lua_pcall(L, lua_gettop(L) - 1, 1, 0);
  return 1;
}
