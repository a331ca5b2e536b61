/* Images: their class, and the checks that their commands share. */
#include "memory.h"

#include <stdio.h>

static lucl_image *check_self(lua_State *L) { return lucl_check(L, 1, &lucl_image_class); }

lucl_image *lucl_check_image(lua_State *L, int index, const lucl_stream *stream) {
  lucl_image *image = lucl_check(L, index, &lucl_image_class);
  lucl_check_context(L, image->context, stream, "image");
  return image;
}

void lucl_check_pixels(lua_State *L, const lucl_image *image, const lucl_type *type) {
  if (type->scalar == image->type->scalar && (type->count == 1 || type->count == image->type->count)) return;
  lucl_error(L, "the pixels of this %s image are %s, not %s", lucl_push_format(L, image->format), image->type->name,
             type->name);
}

lucl_array *lucl_check_pixel_data(lua_State *L, int index, const lucl_image *image, const size_t region[3]) {
  size_t pixels = lucl_volume(region);
  int top = lua_gettop(L);
  lucl_make_plain(L, index);
  bool flat = lua_istable(L, index) && lua_rawgeti(L, index, 1) == LUA_TNUMBER;
  lua_pushstring(L, flat ? lucl_builtin(image->type->scalar, 1)->name : image->type->name);
  lucl_array *array = lucl_check_host_data(L, index, -1, "an image's pixels");
  lua_settop(L, top);
  lucl_check_pixels(L, image, array->type);
  size_t needed = lucl_product(pixels, image->type->size / array->type->size);
  if (array->count != needed)
    lucl_error(L, "%I pixels take %I elements of %s, got %I", (lua_Integer)pixels, (lua_Integer)needed,
               array->type->name, (lua_Integer)array->count);
  size_t per_pixel = needed / pixels;
  lucl_shape shape = lucl_shape_of(L, index);
  if (shape.axes == 2 && shape.lengths[0] == pixels && per_pixel > 1) return array; /* a flat list of pixels */
  if (region[1] > 1) lucl_check_rows(L, index, region[0] * per_pixel, "image");
  if (region[2] > 1) lucl_check_rows(L, index, region[1] * region[0] * per_pixel, "image");
  return array;
}

lucl_box lucl_option_box(lua_State *L, int options, const char *key, const lucl_image *image, const size_t *fallback) {
  lucl_box box = {.region = {1, 1, 1}};
  lucl_option_origin(L, options, key, image->axes, box.origin);
  bool given = !fallback && lucl_option_sizes(L, options, "region", image->axes, box.region);
  for (int i = 0; i < 3; i++) {
    size_t rest = box.origin[i] < image->extent[i] ? image->extent[i] - box.origin[i] : 0;
    if (!given) box.region[i] = fallback ? fallback[i] : rest ? rest : 1;
    if (box.region[i] > rest)
      lucl_error(L, "%c runs from %I to %I, outside the %s image", "xyz"[i], (lua_Integer)box.origin[i] + 1,
                 (lua_Integer)((lua_Unsigned)box.origin[i] + box.region[i]),
                 lucl_push_extent(L, image->extent, image->axes));
  }
  return box;
}

static void bind(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_image *image = (lucl_image *)object;
  const lucl_parameter *parameter = binding->parameter;
  lucl_check_parameter(L, binding, LUCL_IMAGE, image->context);
  if (parameter->kind == LUCL_IMAGE) {
    const lucl_enum *kind = lucl_image_kinds;
    while (kind->value != image->kind) kind++;
    char name[32];
    snprintf(name, sizeof name, "image%s%s_t", kind->name,
             image->format.image_channel_order == CL_DEPTH ? "_depth" : "");
    /* A parameter declared through a typedef has no name to compare. */
    if (strncmp(parameter->base, name, strlen("image")) == 0 && strcmp(parameter->base, name) != 0)
      lucl_refuse(L, binding, lua_pushfstring(L, "it is an %s", name));
    if (parameter->writes && image->access == CL_MEM_READ_ONLY) lucl_refuse(L, binding, "it is read_only");
    if (parameter->reads && image->access == CL_MEM_WRITE_ONLY) lucl_refuse(L, binding, "it is write_only");
  }
  lucl_set_argument(L, binding, sizeof image->handle, &image->handle);
  lucl_check_argument_unmapped(L, binding);
}

static void release_over_buffer(void *payload) {
  lucl_image *copy = payload;
  clReleaseMemObject(copy->handle);
  if (copy->buffer) clReleaseMemObject(copy->buffer);
  lucl_storage_drop(copy->storage);
  free(copy);
}

static void release(lucl_object *object) {
  const lucl_image *image = (lucl_image *)object;
  lucl_count_freed(object->state, image->held);
  if (image->handle && !image->storage) clReleaseMemObject(image->handle);
  /* PoCL's commands hold the buffer under an image, but not the image. */
  lucl_image *copy = image->storage ? malloc(sizeof *copy) : NULL;
  if (copy) lucl_after_commands(object->state, image->context, release_over_buffer, memcpy(copy, image, sizeof *copy));
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  cl_mem handle = ((lucl_image *)object)->handle;
  bool of_image = id >= CL_IMAGE_FORMAT && id <= CL_IMAGE_NUM_SAMPLES;
  return (of_image ? clGetImageInfo : clGetMemObjectInfo)(handle, id, size, value, needed);
}

static size_t count_bytes(const lucl_image *image) { return lucl_volume(image->extent) * image->type->size; }

static int get_kind(lua_State *L) {
  lucl_push_enum(L, lucl_image_kinds, check_self(L)->kind);
  return 1;
}
static int get_type(lua_State *L) {
  lua_pushstring(L, check_self(L)->type->name);
  return 1;
}
static int get_size(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)count_bytes(check_self(L)));
  return 1;
}
static int get_length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)lucl_volume(check_self(L)->extent));
  return 1;
}

static int get_order(lua_State *L) {
  lucl_push_enum(L, lucl_channel_orders, check_self(L)->format.image_channel_order);
  return 1;
}

static int get_channel(lua_State *L) {
  lucl_push_enum(L, lucl_channel_types, check_self(L)->format.image_channel_data_type);
  return 1;
}

static int get_access(lua_State *L) {
  lucl_push_enum(L, lucl_accesses, (cl_long)check_self(L)->access);
  return 1;
}

static int to_text(lua_State *L) {
  const lucl_image *image = check_self(L);
  get_kind(L);
  const char *kind = lua_tostring(L, -1);
  const char *extent = lucl_push_extent(L, image->extent, image->axes);
  const char *format = lucl_push_format(L, image->format);
  const char *size = lucl_push_bytes(L, (double)count_bytes(image));
  lua_pushfstring(L, "%s image %s, %s, %s", kind, extent, format, size);
  return 1;
}

const lucl_class lucl_image_class = {
    .name = "image",
    .size = sizeof(lucl_image),
    .user_values = 1,
    .fields = (const luaL_Reg[]){{"kind", get_kind},
                                 {"type", get_type},
                                 {"size", get_size},
                                 {"order", get_order},
                                 {"channel", get_channel},
                                 {"access", get_access},
                                 {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__len", get_length}, {"__tostring", to_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){LUCL_ROW(CL_IMAGE_, WIDTH, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, HEIGHT, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, DEPTH, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, ARRAY_SIZE, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, ELEMENT_SIZE, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, ROW_PITCH, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, SLICE_PITCH, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, NUM_MIP_LEVELS, NUMBER),
                                    LUCL_ROW(CL_IMAGE_, NUM_SAMPLES, NUMBER),
                                    LUCL_ROW(CL_MEM_, MAP_COUNT, NUMBER),
                                    LUCL_ROW(CL_MEM_, REFERENCE_COUNT, NUMBER),
                                    {0}},
    .query = query,
    .release = release,
    .bind = bind,
};
