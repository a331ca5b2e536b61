/* Shared virtual memory. Fine-grained memory is an ordinary array; coarse-grained memory is an `svm`, which the host
   must map. */
#include "memory.h"

typedef struct {
  lucl_block block;
  lucl_state *state;
  cl_context context;
  size_t bytes;
} allocation;

typedef struct {
  lucl_object object;
  const lucl_type *type;
  size_t count, offset; /* in elements; in bytes into the block */
  lucl_block *block;
} lucl_svm;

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

lucl_shared lucl_check_shared(lua_State *L, int index, const lucl_stream *stream) {
  lucl_shared shared;
  if (lucl_test(L, index, &lucl_svm_class)) {
    const lucl_svm *svm = lucl_check(L, index, &lucl_svm_class);
    shared = (lucl_shared){svm->block, NULL, svm->block->data + svm->offset, svm->type, svm->count};
  } else if (lucl_is_shared(L, index)) {
    const lucl_array *array = lua_touserdata(L, index);
    shared = (lucl_shared){array->block, NULL, lucl_array_data(L, array), array->type, array->count};
  } else {
    lucl_error(L, "expected shared virtual memory from q:svm, got %s", lucl_push_shown(L, index));
  }
  shared.context = ((allocation *)shared.block)->context;
  if (stream) lucl_check_context(L, shared.context, stream, "shared memory");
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

/* Sets `*owner`, a field of a new object. */
static void allocate(lua_State *L, const lucl_stream *stream, cl_svm_mem_flags flags, size_t bytes,
                     lucl_block **owner) {
  lucl_check_allocation(L, stream, bytes);
  lucl_before_allocating(L, bytes);
  cl_int code = try_allocate(lucl_check_stream(L, 1), flags, bytes, owner);
  if (lucl_out_of_memory(code)) {
    lucl_collect(L);
    code = try_allocate(lucl_check_stream(L, 1), flags, bytes, owner);
  }
  lucl_check_code(L, code, "clSVMAlloc");
}

static lucl_svm *new_coarse(lua_State *L, int type_index, size_t count) {
  lucl_svm *svm = lucl_new(L, &lucl_svm_class, 0);
  svm->type = lucl_check_type(L, type_index);
  svm->count = count;
  lua_pushvalue(L, type_index);
  lua_setiuservalue(L, -2, LUCL_TYPE_VALUE);
  return svm;
}

/* Copies `source` in, or zeros where it is NULL. */
static void initialize_coarse(lua_State *L, char *data, size_t bytes, const lucl_array *source) {
  static const char zero = 0;
  lucl_command command;
  lucl_begin_setup(L, &command, 1, source ? "write" : "fill");
  command.event->bytes = bytes;
  cl_command_queue queue = command.stream->handle;
  const char *from = source ? lucl_use_array(L, &command, source, true) : NULL;
  cl_int code = from ? lucl_loader.clEnqueueSVMMemcpy(queue, CL_FALSE, data, from, bytes, LUCL_EVENTS(&command))
                     : lucl_loader.clEnqueueSVMMemFill(queue, data, &zero, 1, bytes, LUCL_EVENTS(&command));
  lucl_end(L, &command, code, from ? "clEnqueueSVMMemcpy" : "clEnqueueSVMMemFill");
  lucl_wait_event(L, command.index);
}

/* q:svm(type, count or table [, options]) or q:svm(array [, options]) -> svm, or array where grain is "fine" */
static int new_svm(lua_State *L) {
  static const char *const keys[] = {"grain", "atomics", NULL};
  enum { TYPE = 2, CONTENTS, OPTIONS, RESULT };
  lucl_stream *stream = lucl_check_stream(L, 1);
  lucl_ignore_read_event(L);
  if (lucl_test(L, TYPE, &lucl_array_class)) {
    lucl_check(L, TYPE, &lucl_array_class);
    lucl_push_type_of(L, TYPE);
    lua_insert(L, TYPE);
  }
  lua_settop(L, OPTIONS);
  const lucl_type *type = lucl_check_type(L, TYPE);
  cl_svm_mem_flags flags = option_flags(L, lucl_options(L, OPTIONS, keys, "svm"), stream);
  const lucl_array *source = NULL;
  if (lua_istable(L, CONTENTS) || lucl_test(L, CONTENTS, &lucl_array_class)) {
    source = lucl_check_host_data(L, CONTENTS, TYPE, "svm");
    lucl_check_same_type(L, source->type, type, "svm");
  }
  size_t count = source ? source->count : lucl_check_size(L, CONTENTS, 1, "count");
  if (!count) lucl_error(L, "shared memory needs at least one element");
  size_t bytes = lucl_byte_count(L, type, count);

  if (flags & CL_MEM_SVM_FINE_GRAIN_BUFFER) {
    lucl_array *array = lucl_new_bare_array(L, TYPE, count);
    allocate(L, stream, flags, bytes, &array->block);
    if (source)
      memcpy(array->block->data, lucl_array_contents(L, source), bytes);
    else
      memset(array->block->data, 0, bytes);
  } else {
    lucl_svm *svm = new_coarse(L, TYPE, count);
    allocate(L, stream, flags, bytes, &svm->block);
    initialize_coarse(L, svm->block->data, bytes, source);
  }
  lua_settop(L, RESULT);
  return 1;
}

static lucl_svm *check_self(lua_State *L) { return lucl_check(L, 1, &lucl_svm_class); }

/* svm:slice(first [, count]) -> an svm over the same memory */
static int slice(lua_State *L) {
  const lucl_svm *whole = check_self(L);
  size_t first = lucl_check_size(L, 2, 1, "first"), rest = first <= whole->count ? whole->count - first + 1 : 1;
  size_t count = lua_isnoneornil(L, 3) ? rest : lucl_check_size(L, 3, 1, "count");
  lucl_check_span(L, first, count, whole->count, "svm");
  lua_getiuservalue(L, 1, LUCL_TYPE_VALUE);
  lucl_svm *part = new_coarse(L, lua_gettop(L), count);
  part->block = check_self(L)->block;
  part->block->references++;
  part->offset = whole->offset + (first - 1) * whole->type->size;
  return 1;
}

static void bind(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_svm *svm = (lucl_svm *)object;
  lucl_check_pointer(L, binding, svm->type, svm->count * svm->type->size);
  bind_pointer(L, svm->block, svm->block->data + svm->offset, binding);
  lucl_check_argument_unmapped(L, binding);
}

static void release(lucl_object *object) {
  const lucl_svm *svm = (lucl_svm *)object;
  if (svm->block) lucl_block_drop(svm->block);
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_self(L)->count);
  return 1;
}

static int get_size(lua_State *L) {
  const lucl_svm *svm = check_self(L);
  size_t bytes = svm->count * svm->type->size;
  lua_pushinteger(L, (lua_Integer)bytes);
  return 1;
}

static int refuse_element(lua_State *L) {
  lucl_error(L, "the host reaches coarse-grained memory through q:map, q:read or q:write");
}

static int index_svm(lua_State *L) { return lua_type(L, 2) == LUA_TSTRING ? lucl_index(L) : refuse_element(L); }

static int to_text(lua_State *L) {
  const lucl_svm *svm = check_self(L);
  const char *size = lucl_push_bytes(L, (double)(svm->count * svm->type->size));
  lua_pushfstring(L, "%s[%I] coarse-grained svm, %s", svm->type->name, (lua_Integer)svm->count, size);
  return 1;
}

const lucl_class lucl_svm_class = {
    .name = "svm",
    .size = sizeof(lucl_svm),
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
