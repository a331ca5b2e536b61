/* Checking and converting arguments by the kernel's signature. Drivers check little, and crash on the rest. */
#include "kernel.h"

enum { LARGEST_VALUE = 32768 };

static const char *push_parameter(lua_State *L, const lucl_binding *binding) {
  const lucl_parameter *parameter = binding->parameter;
  lua_pushfstring(L, "%s: argument %d", binding->kernel->name, (int)binding->position + 1);
  if (parameter->kind == LUCL_UNKNOWN) return lua_tostring(L, -1);
  const lucl_type *type = parameter->type;
  bool renamed = type && lucl_is_builtin(type) && strcmp(type->name, parameter->base) != 0;
  lua_pushfstring(L, " (%s %s", parameter->declared, parameter->name);
  lua_pushfstring(L, renamed ? ", where %s is %s)" : ")", parameter->base, renamed ? type->name : "");
  lua_concat(L, 3);
  return lua_tostring(L, -1);
}

void lucl_refuse(lua_State *L, const lucl_binding *binding, const char *why) {
  lucl_need_stack(L, 8);
  const char *parameter = push_parameter(L, binding);
  const char *shown = lucl_push_shown(L, binding->index);
  if (!why) lucl_error(L, "%s cannot take %s", parameter, shown);
  size_t length = strlen(shown);
  bool repeats = strncmp(why, shown, length) == 0 && why[length] == ' ';
  lucl_error(L, "%s cannot take %s: %s%s", parameter, shown, repeats ? "it" : "", repeats ? why + length : why);
}

static const char *what_it_needs(const lucl_parameter *parameter) {
  switch (parameter->kind) {
  case LUCL_GLOBAL:
  case LUCL_CONSTANT:
    return "it needs a buffer, or cl.null";
  case LUCL_LOCAL:
    return "it needs cl.scratch(count)";
  case LUCL_IMAGE:
    return "it needs an image";
  case LUCL_SAMPLER:
    return "it needs a sampler";
  case LUCL_PIPE:
    return "it needs a pipe";
  case LUCL_VALUE:
    return !parameter->type                  ? parameter->why
           : lucl_is_scalar(parameter->type) ? "it needs a number"
                                             : "it needs a table";
  default:
    return "the driver gave no signature, so say which type is meant with cl.as(type, value)";
  }
}

void lucl_refuse_kind(lua_State *L, const lucl_binding *binding) {
  lucl_refuse(L, binding, what_it_needs(binding->parameter));
}

void lucl_set_argument(lua_State *L, const lucl_binding *binding, size_t size, const void *value) {
  lucl_kernel *kernel = binding->kernel;
  lucl_parameter *parameter = &kernel->parameters[binding->position];
  /* Skip the driver's call if it has this value already. A released buffer's handle can be reused for another, so any
     release since then counts as a change. */
  uint64_t bits = 0, releases = kernel->object.state->releases;
  bool small = value && size <= sizeof bits;
  /* Constant sizes let the compiler copy without a call. */
  if (small) size == 8 ? memcpy(&bits, value, 8) : size == 4 ? memcpy(&bits, value, 4) : memcpy(&bits, value, size);
  if (small && parameter->held.size == size && parameter->held.bits == bits && parameter->held.releases == releases)
    return;
  parameter->held.size = 0;
  cl_int code = clSetKernelArg(kernel->handle, binding->position, size, value);
  if (code != CL_SUCCESS) {
    const char *name = push_parameter(L, binding);
    lucl_raise(L, code, "clSetKernelArg",
               lua_pushfstring(L, "%s: the driver refused %s", name, lucl_push_shown(L, binding->index)));
  }
  if (small) {
    parameter->held.size = size;
    parameter->held.bits = bits;
    parameter->held.releases = releases;
  }
}

bool lucl_takes_pointer(const lucl_binding *binding) {
  lucl_parameter_kind kind = binding->parameter->kind;
  if (kind != LUCL_UNKNOWN) return kind == LUCL_GLOBAL || kind == LUCL_CONSTANT;
  /* With no signature, ask the driver: only a pointer accepts NULL, and only a local one accepts it at any size. */
  lucl_forget_argument(binding);
  cl_kernel handle = binding->kernel->handle;
  /* rusticl reads through NULL for an image. It refuses an image that is itself NULL, and that rules one out. */
  if (binding->stream->quirks.crashes_on_null_image &&
      clSetKernelArg(handle, binding->position, sizeof(cl_mem), &(cl_mem){NULL}) != CL_SUCCESS)
    return false;
  return clSetKernelArg(handle, binding->position, 2 * sizeof(cl_mem), NULL) != CL_SUCCESS &&
         clSetKernelArg(handle, binding->position, sizeof(cl_mem), NULL) == CL_SUCCESS;
}

void lucl_check_pointer(lua_State *L, const lucl_binding *binding, const lucl_type *type, size_t bytes) {
  const lucl_parameter *parameter = binding->parameter;
  const lucl_type *wanted = lucl_wanted_type(parameter, type);
  if (!lucl_takes_pointer(binding)) lucl_refuse_kind(L, binding);
  if (!lucl_type_fits(type, wanted)) {
    bool padded = lucl_is_builtin(type) && type->scalar == wanted->scalar;
    lucl_refuse(L, binding,
                lua_pushfstring(L, "%sit needs a buffer of %s; buffer:view(type) reinterprets on purpose",
                                padded ? "a vector of 3 has a stride of 4, so " : "", wanted->name));
  }
  if (wanted && bytes < wanted->size)
    lucl_refuse(L, binding, lua_pushfstring(L, "it is smaller than one %s", wanted->name));
  if (parameter->kind == LUCL_CONSTANT && bytes > binding->stream->constant_memory) {
    cl_ulong most = binding->stream->constant_memory;
    const char *name = push_parameter(L, binding);
    const char *given = lucl_push_bytes(L, (double)bytes);
    const char *limit = lucl_push_bytes(L, (double)most);
    lucl_raise(L, CL_OUT_OF_RESOURCES, "clSetKernelArg",
               lua_pushfstring(L, "%s: constant memory of %I bytes (%s) exceeds this device's %I (%s)", name,
                               (lua_Integer)bytes, given, (lua_Integer)most, limit));
  }
}

void lucl_check_parameter(lua_State *L, const lucl_binding *binding, lucl_parameter_kind kind, cl_context context) {
  bool unknown = binding->parameter->kind == LUCL_UNKNOWN;
  if (unknown && lucl_takes_pointer(binding)) lucl_refuse(L, binding, "it needs a buffer");
  if (!unknown && binding->parameter->kind != kind) lucl_refuse_kind(L, binding);
  if (context != binding->stream->context) lucl_refuse(L, binding, "it belongs to another context");
  /* PoCL takes a typedef of an image or a sampler for a pointer, and then reads zeros or aborts. Only a pointer accepts
     NULL. Other drivers are not misled, and crash when asked. */
  bool renamed = !unknown && !strstr(binding->parameter->declared, binding->parameter->base);
  if (!renamed || !binding->stream->quirks.misreads_image_typedefs) return;
  lucl_forget_argument(binding);
  if (clSetKernelArg(binding->kernel->handle, binding->position, sizeof(cl_mem), NULL) == CL_SUCCESS)
    lucl_refuse(
        L, binding,
        lua_pushfstring(L, "this driver needs it declared as %s, not through a typedef", binding->parameter->base));
}

__attribute__((noinline)) static void bind_value(lua_State *L, const lucl_binding *binding) {
  const lucl_type *type = binding->parameter->type;
  if (binding->parameter->kind != LUCL_VALUE || !type) lucl_refuse_kind(L, binding);
  if (type->size > LARGEST_VALUE) lucl_refuse(L, binding, "a struct passed by value may take at most 32 KiB");
  _Alignas(128) char bytes[LARGEST_VALUE];
  const lucl_type *twin = binding->parameter->unsigned_type;
  if (twin && !lucl_store(L, binding->index, twin, bytes)) {
    lua_pop(L, 1);
    twin = NULL;
  }
  if (!twin && !lucl_store(L, binding->index, type, bytes)) lucl_refuse(L, binding, lua_tostring(L, -1));
  if (!binding->kernel->handle) lucl_error(L, "this kernel has been released");
  lucl_set_argument(L, binding, type->size, bytes);
}

static void bind_array(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_array *array = (const lucl_array *)object;
  lucl_array_contents(L, array);
  if (!array->block->bind) lucl_refuse(L, binding, "an array is host memory; q:buffer(array) copies it to the device");
  lucl_check_pointer(L, binding, array->type, lucl_array_size(array));
  array->block->bind(L, array->block, lucl_array_data(L, array), binding);
}

static void bind_one(lua_State *L, lucl_binding *binding) {
  const lucl_parameter *parameter = binding->parameter;
  uint64_t bits = 0;
  bool takes_number = parameter->kind == LUCL_VALUE && parameter->type && parameter->type->count == 1;
  if (takes_number && lua_type(L, binding->index) == LUA_TNUMBER &&
      lucl_store_number(L, binding->index, parameter->type->scalar, &bits, 0)) {
    lucl_set_argument(L, binding, parameter->type->size, &bits);
    return;
  }
  if (parameter->refusal) lucl_refuse(L, binding, parameter->refusal);
  lucl_object *object = lucl_recognize(L, binding->stream->state, binding->index);
  if (!object) {
    bind_value(L, binding);
    return;
  }
  if (object->released) lucl_refuse(L, binding, NULL);
  if (object->class->bind) {
    object->class->bind(L, object, binding);
    return;
  }
  if (object->class != &lucl_array_class) lucl_refuse_kind(L, binding);
  bind_array(L, object, binding);
}

static _Noreturn void refuse_count(lua_State *L, const lucl_kernel *kernel, int first, int count) {
  int wanted = (int)kernel->count;
  lucl_need_stack(L, 8);
  lua_pushfstring(L, "%s takes %d argument%s, got %d", kernel->name, wanted, wanted == 1 ? "" : "s", count);
  const char *start = lua_tostring(L, -1);
  if (count > wanted) lucl_error(L, "%s: %s has no parameter", start, lucl_push_shown(L, first + wanted));
  const lucl_parameter *missing = &kernel->parameters[count];
  if (missing->kind == LUCL_UNKNOWN) lucl_error(L, "%s", start);
  lucl_error(L, "%s: nothing was given for %s %s", start, missing->declared, missing->name);
}

size_t lucl_bind(lua_State *L, lucl_stream *stream, lucl_kernel *kernel, int first, int count) {
  if (count != (int)kernel->count) refuse_count(L, kernel, first, count);
  /* Converting a struct may run a finalizer, which may release an earlier argument or launch this very kernel. */
  for (;;) {
    if (!kernel->handle) lucl_error(L, "this kernel has been released");
    uint64_t releases = stream->state->releases, bindings = ++kernel->bindings;
    lucl_binding binding = {.stream = stream, .kernel = kernel};
    for (; binding.position < kernel->count; binding.position++) {
      binding.parameter = &kernel->parameters[binding.position];
      binding.index = first + (int)binding.position;
      bind_one(L, &binding);
    }
    if (stream->state->mappings && kernel->reachable) kernel->reachable->class->bind(L, kernel->reachable, &binding);
    if (releases == stream->state->releases && bindings == kernel->bindings) return binding.scratch;
  }
}
