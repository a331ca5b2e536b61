/* Shared virtual memory. Fine-grained memory is an ordinary array; coarse-grained memory is an `svm`, which the host
   must map. */
#include "memory.h"

typedef struct {
  lucl_block block;
  lucl_state *state;
  cl_context context;
  size_t bytes;
} allocation;

static void free_allocation(void *payload) {
  allocation *memory = payload;
  lucl_loader.clSVMFree(memory->context, memory->block.data);
  clReleaseContext(memory->context);
  lucl_count_freed(memory->state, memory->bytes);
  free(memory);
}

/* clSVMFree does not wait for kernels, and a kernel on any queue may have followed a pointer here. */
static void destroy(lucl_block *block) {
  allocation *memory = (allocation *)block;
  lucl_after_commands(memory->state, memory->context, free_allocation, memory);
}

static void bind_pointer(lua_State *L, lucl_block *block, void *pointer, lucl_binding *binding) {
  if (((allocation *)block)->context != binding->stream->context)
    lucl_refuse(L, binding, "it belongs to another context");
  lucl_forget_argument(binding);
  LUCL_CALL_NEWER(L, clSetKernelArgSVMPointer, binding->kernel->handle, binding->position, pointer);
}

bool lucl_is_shared(lua_State *L, int index) {
  const lucl_array *array = lucl_test(L, index, &lucl_array_class);
  if (!array) return lucl_test(L, index, &lucl_svm_class);
  return !array->object.released && array->block && array->block->destroy == destroy;
}

cl_context lucl_shared_context(const lucl_array *shared) { return ((allocation *)shared->block)->context; }

const lucl_array *lucl_check_shared(lua_State *L, int index, const lucl_stream *stream) {
  if (!lucl_is_shared(L, index))
    lucl_error(L, "expected shared virtual memory from q:svm, got %s", lucl_push_shown(L, index));
  const lucl_array *shared = (lucl_array *)lucl_check_live(L, index);
  if (stream) lucl_check_context(L, lucl_shared_context(shared), stream, "shared memory");
  return shared;
}

static cl_svm_mem_flags option_flags(lua_State *L, int options, const lucl_stream *stream) {
  static const lucl_enum grains[] = {{"coarse", 0}, {"fine", CL_MEM_SVM_FINE_GRAIN_BUFFER}, {NULL, 0}};
  bool atomics = lucl_option_boolean(L, options, "atomics", false);
  cl_svm_mem_flags fine = lucl_option_enum(L, options, "grain", grains, atomics ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0);
  if (atomics && !fine) lucl_error(L, "svm: atomics need grain = \"fine\"");
  cl_ulong has = stream->version >= 200 ? lucl_device_number(L, stream->device, CL_DEVICE_SVM_CAPABILITIES) : 0;
  const char *lacking = NULL;
  if (atomics && !(has & CL_DEVICE_SVM_ATOMICS)) lacking = "atomics on shared virtual memory";
  if (fine && !(has & CL_DEVICE_SVM_FINE_GRAIN_BUFFER)) lacking = "fine-grained shared virtual memory";
  if (!has) lacking = "shared virtual memory";
  if (lacking) lucl_raise_unsupported(L, stream->device, "clSVMAlloc", lacking);
  lucl_need_loader(L, 200, "shared virtual memory");
  return CL_MEM_READ_WRITE | fine | (atomics ? CL_MEM_SVM_ATOMICS : 0);
}

static cl_int try_allocate(const lucl_stream *stream, cl_svm_mem_flags flags, size_t bytes, lucl_block **owner) {
  allocation *memory = malloc(sizeof *memory);
  cl_int code = memory ? clRetainContext(stream->context) : CL_OUT_OF_HOST_MEMORY;
  if (code != CL_SUCCESS) {
    free(memory);
    return code;
  }
  char *data = lucl_loader.clSVMAlloc(stream->context, flags, bytes, 0);
  if (!data) {
    clReleaseContext(stream->context);
    free(memory);
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  }
  *memory = (allocation){
      {.references = 1, .data = data, .destroy = destroy, .bind = bind_pointer}, stream->state, stream->context, bytes};
  lucl_count_allocated(stream->state, bytes);
  *owner = &memory->block;
  return CL_SUCCESS;
}

/* q:svm(type, count or table [, options]) or q:svm(array [, options]) -> svm, or array where grain is "fine" */
static int new_svm(lua_State *L) {
  static const char *const keys[] = {"grain", "atomics", NULL};
  size_t count = 0;
  const lucl_array *contents = lucl_check_contents(L, &count, "shared memory");
  cl_svm_mem_flags flags = option_flags(L, lucl_options(L, LUCL_NEW_OPTIONS, keys, "svm"), lucl_check_stream(L, 1));
  bool fine = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER;
  lucl_array *shared = lucl_new_bare_array(L, fine ? &lucl_array_class : &lucl_svm_class, LUCL_NEW_TYPE, count);
  size_t bytes = lucl_byte_count(L, shared->type, count);
  lucl_check_allocation(L, lucl_check_stream(L, 1), bytes);
  lucl_before_allocating(L, bytes);
  cl_int code = try_allocate(lucl_check_stream(L, 1), flags, bytes, &shared->block);
  if (lucl_out_of_memory(code)) {
    lucl_collect(L);
    code = try_allocate(lucl_check_stream(L, 1), flags, bytes, &shared->block);
  }
  lucl_check_code(L, code, "clSVMAlloc");
  if (!fine)
    lucl_initialize(L, (lucl_place){.address = shared->block->data}, bytes, contents);
  else if (contents)
    memcpy(shared->block->data, lucl_array_contents(L, contents), bytes);
  else
    memset(shared->block->data, 0, bytes);
  lua_settop(L, LUCL_NEW_RESULT);
  return 1;
}

static lucl_array *check_self(lua_State *L) { return lucl_check(L, 1, &lucl_svm_class); }

/* svm:slice(first [, count]) -> an svm over the same memory */
static int slice(lua_State *L) {
  const lucl_array *whole = check_self(L);
  size_t first = lucl_check_size(L, 2, 1, "first"), rest = first <= whole->count ? whole->count - first + 1 : 1;
  size_t count = lua_isnoneornil(L, 3) ? rest : lucl_check_size(L, 3, 1, "count");
  lucl_check_span(L, first, count, whole->count, "svm");
  lucl_push_view(L, first - 1, count);
  return 1;
}

static void bind(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_array *svm = (lucl_array *)object;
  lucl_check_pointer(L, binding, svm->type, lucl_array_size(svm));
  bind_pointer(L, svm->block, svm->block->data + svm->offset, binding);
  lucl_check_argument_unmapped(L, binding);
}

static void release(lucl_object *object) {
  lucl_array *svm = (lucl_array *)object;
  lucl_block_drop(svm->block);
  svm->block = NULL;
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_self(L)->count);
  return 1;
}

static int get_size(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)lucl_array_size(check_self(L)));
  return 1;
}

static int refuse_element(lua_State *L) {
  lucl_error(L, "the host reaches coarse-grained memory through q:map, q:read or q:write");
}

static int index_svm(lua_State *L) { return lua_type(L, 2) == LUA_TSTRING ? lucl_index(L) : refuse_element(L); }

static int to_text(lua_State *L) {
  const lucl_array *svm = check_self(L);
  const char *size = lucl_push_bytes(L, (double)lucl_array_size(svm));
  lua_pushfstring(L, "%s[%I] coarse-grained svm, %s", svm->type->name, (lua_Integer)svm->count, size);
  return 1;
}

const lucl_class lucl_svm_class = {
    .name = "svm",
    .size = sizeof(lucl_array),
    .user_values = LUCL_TYPE_VALUE,
    .methods = (const luaL_Reg[]){{"slice", slice}, {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"type", lucl_get_type}, {"size", get_size}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__len", get_length},
                                      {"__tostring", to_text},
                                      {"__index", index_svm},
                                      {"__newindex", refuse_element},
                                      {NULL, NULL}},
    .release = release,
    .bind = bind,
};

void lucl_open_svm(lua_State *L) {
  lucl_register(L, &lucl_svm_class);
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"svm", new_svm}, {NULL, NULL}});
}
