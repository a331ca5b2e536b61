/* Pointers stored inside shared virtual memory, and the kernels that follow them. */
#include "memory.h"

/* cl.address(shared [, index]) -> integer */
static int address(lua_State *L) {
  size_t index = lua_isnoneornil(L, 2) ? 1 : lucl_check_size(L, 2, 1, "index");
  const lucl_array *shared = lucl_check_shared(L, 1, NULL);
  lucl_check_span(L, index, 1, shared->count, "shared memory");
  lua_pushinteger(L, (lua_Integer)(uintptr_t)(lucl_array_data(L, shared) + (index - 1) * shared->type->size));
  return 1;
}

/* The allocations that a kernel was told of. The driver keeps their addresses, so this keeps their memory. */
typedef struct {
  lucl_object object;
  size_t count;
  struct {
    lucl_block *block;
    lucl_extent extent;
  } items[];
} reachable;

static void release(lucl_object *object) {
  const reachable *held = (reachable *)object;
  for (size_t i = 0; i < held->count; i++) lucl_block_drop(held->items[i].block);
}

/* Called for each launch of the kernel, as if this were one more argument. */
static void bind(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const reachable *held = (reachable *)object;
  for (size_t i = 0; binding->kernel->reachable == object && i < held->count; i++)
    lucl_check_extent_unmapped(L, held->items[i].extent, true, binding->kernel->name);
}

static const lucl_class reachable_class = {
    .name = "reachable", .size = sizeof(reachable), .release = release, .bind = bind};

/* kernel:use_svm(list) */
static int use_svm(lua_State *L) {
  lucl_check(L, 1, &lucl_kernel_class);
  size_t count = lua_istable(L, 2) ? lua_rawlen(L, 2) : 0;
  if (!count) lucl_error(L, "use_svm: expected a list of shared memory, got %s", lucl_push_shown(L, 2));
  lucl_push_data(L, 1);
  lua_createtable(L, (int)count, 0); /* a copy of the list, from which a bench restores the memory */
  for (lua_Integer i = 1; i <= (lua_Integer)count; i++) {
    lua_rawgeti(L, 2, i);
    lua_rawseti(L, -2, i);
  }
  lua_setfield(L, -2, "svm");
  reachable *held = lucl_new(L, &reachable_class, count * sizeof held->items[0]);
  void **pointers = lua_newuserdatauv(L, count * sizeof *pointers, 0);
  lucl_kernel *kernel = lucl_check(L, 1, &lucl_kernel_class);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, 2, (lua_Integer)i + 1);
    const lucl_array *shared = lucl_check_shared(L, -1, NULL);
    if (lucl_shared_context(shared) != kernel->context)
      lucl_error(L, "this shared memory belongs to another context than the kernel");
    pointers[i] = shared->block->data;
    held->items[i].extent = lucl_extent_of(L, -1);
    held->items[held->count++].block = shared->block;
    shared->block->references++;
    lua_pop(L, 1);
  }
  LUCL_CALL_NEWER(L, clSetKernelExecInfo, kernel->handle, CL_KERNEL_EXEC_INFO_SVM_PTRS, count * sizeof *pointers,
                  pointers);
  lua_pop(L, 1);
  lua_rawsetp(L, -2, &reachable_class);
  kernel->reachable = &held->object;
  return 0;
}

void lucl_open_pointers(lua_State *L) {
  lucl_register(L, &reachable_class);
  lucl_add_methods(L, &lucl_kernel_class, (const luaL_Reg[]){{"use_svm", use_svm}, {NULL, NULL}});
  lucl_publish(L, (const luaL_Reg[]){{"address", address}, {NULL, NULL}});
}
