/* How a kernel's work-groups divide into sub-groups. */
#include "kernel.h"

static void ask(lua_State *L, cl_kernel_sub_group_info id, size_t input_size, const void *input, size_t size,
                void *answer) {
  const lucl_kernel *kernel = lucl_check(L, 1, &lucl_kernel_class);
  LUCL_CALL_NEWER(L, clGetKernelSubGroupInfo, kernel->handle, kernel->device, id, input_size, input, size, answer,
                  NULL);
}

/* Sets a field of the table on top of the stack, unless the answer is 0. */
static void set_answer(lua_State *L, const char *key, cl_kernel_sub_group_info id, const size_t *local, size_t axes) {
  size_t answer = 0;
  ask(L, id, axes * sizeof *local, local, sizeof answer, &answer);
  if (!answer) return;
  lucl_set_integer_field(L, key, (lua_Integer)answer);
}

/* kernel:sub_groups([{local_size} or {count, dimensions}]) -> {max_count, required_count, local_size, size, count} */
static int sub_groups(lua_State *L) {
  static const char *const keys[] = {"local_size", "count", "dimensions", NULL};
  const lucl_kernel *kernel = lucl_check(L, 1, &lucl_kernel_class);
  int options = lucl_options(L, 2, keys, "sub_groups");
  size_t local[3] = {1, 1, 1}, axes = lucl_option_sizes(L, options, "local_size", 3, local);
  size_t count = lucl_option_size(L, options, "count", 1, 0);
  size_t dimensions = lucl_option_size(L, options, "dimensions", 1, 1);
  if (axes && count) lucl_error(L, "sub_groups: give local_size or count, not both");
  if (dimensions > 3) lucl_error(L, "dimensions must be 1, 2 or 3, got %I", (lua_Integer)dimensions);
  cl_device_id device = ((lucl_kernel *)lucl_check(L, 1, &lucl_kernel_class))->device;
  if (lucl_device_version(device) < 210 || !lucl_device_number(L, device, CL_DEVICE_MAX_NUM_SUB_GROUPS))
    lucl_raise_unsupported(L, device, "clGetKernelSubGroupInfo", "sub-group queries");
  lucl_need_loader(L, 210, "a sub-group query");
  size_t largest = lucl_largest_group(L, device);
  if (lucl_volume(local) > largest)
    lucl_error(L, "local_size is %s; this device's groups have at most %I items", lucl_push_extent(L, local, axes),
               (lua_Integer)largest);

  if (count) {
    if (count <= largest)
      ask(L, CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, sizeof count, &count, dimensions * sizeof *local, local);
    if (count > largest || !local[0])
      lucl_error(L, "no local size gives %s %I sub-groups", kernel->name, (lua_Integer)count);
    axes = dimensions;
  } else if (!axes && kernel->required[0]) {
    memcpy(local, kernel->required, sizeof local);
    axes = 3;
  }
  lua_newtable(L);
  set_answer(L, "max_count", CL_KERNEL_MAX_NUM_SUB_GROUPS, NULL, 0);
  set_answer(L, "required_count", CL_KERNEL_COMPILE_NUM_SUB_GROUPS, NULL, 0);
  if (!axes) return 1;
  set_answer(L, "size", CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, local, axes);
  set_answer(L, "count", CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, local, axes);
  lucl_push_sizes(L, local, axes);
  lua_setfield(L, -2, "local_size");
  return 1;
}

void lucl_open_sub_groups(lua_State *L) {
  lucl_add_methods(L, &lucl_kernel_class, (const luaL_Reg[]){{"sub_groups", sub_groups}, {NULL, NULL}});
}
