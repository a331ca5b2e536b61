/* Images: the checks that their commands share, their class, and making one. */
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

/* ---- q:image ---- */

enum { QUEUE = 1, DATA, OPTIONS, IMAGE };

/* Takes the sizes from the data's shape, slowest axis first. Pixels given channel by channel have one more axis. */
static void read_shape(lua_State *L, lucl_image *image, const lucl_type *data, size_t *sizes[3]) {
  lucl_push_data(L, DATA);
  size_t shape[4], axes = lucl_option_sizes(L, lua_gettop(L), "shape", 4, shape);
  lua_pop(L, 1);
  if (!axes) lucl_error(L, "image: give a width, or an array that has a shape");
  bool flat = data->count != image->type->count;
  if (flat ? axes == 1 || shape[axes - 1] != image->type->count : axes == 4) {
    const char *shown = lucl_push_extent(L, shape, axes);
    lucl_error(L, "the shape %s does not suit an image of %s", shown, lucl_push_format(L, image->format));
  }
  axes -= flat;
  for (size_t i = 0; i < axes && i < 3; i++) *sizes[i] = shape[axes - 1 - i];
}

/* Sets the image's kind and extent. */
static cl_image_desc describe(lua_State *L, int options, lucl_image *image, const lucl_type *data) {
  const lucl_buffer *buffer = lucl_test(L, DATA, &lucl_buffer_class);
  size_t width = lucl_option_size(L, options, "width", 1, 0);
  size_t height = lucl_option_size(L, options, "height", 1, 0);
  size_t depth = lucl_option_size(L, options, "depth", 1, 0);
  size_t layers = lucl_option_size(L, options, "array_size", 1, 0);
  if (!width && data && !height && !depth && !layers) {
    if (buffer)
      width = buffer->count * data->size / image->type->size;
    else
      read_shape(L, image, data, (size_t *[]){&width, &height, &depth});
  }
  if (!width) lucl_error(L, "image: give a width");
  if (depth && !height) lucl_error(L, "image: a depth needs a height");
  if (depth && layers) lucl_error(L, "image: there are no arrays of 3d images");
  if (buffer && (depth || layers)) lucl_error(L, "an image over a buffer has a width and at most a height");

  image->kind = buffer ? CL_MEM_OBJECT_IMAGE1D_BUFFER : layers ? CL_MEM_OBJECT_IMAGE1D_ARRAY : CL_MEM_OBJECT_IMAGE1D;
  if (height)
    image->kind = depth ? CL_MEM_OBJECT_IMAGE3D : layers ? CL_MEM_OBJECT_IMAGE2D_ARRAY : CL_MEM_OBJECT_IMAGE2D;
  image->extent[1] = image->extent[2] = 1;
  const size_t sizes[] = {width, height, depth, layers};
  for (size_t i = 0; i < LUCL_COUNT(sizes); i++)
    if (sizes[i]) image->extent[image->axes++] = sizes[i];
  return (cl_image_desc){image->kind, width, height, depth, .image_array_size = layers};
}

static void check_limit(lua_State *L, cl_device_id device, const char *what, size_t size, cl_device_info id) {
  cl_ulong most = lucl_device_number(L, device, id);
  if (size <= most) return;
  lucl_raise(
      L, CL_INVALID_IMAGE_SIZE, "clCreateImage",
      lua_pushfstring(L, "the image's %s is %I; this device allows %I", what, (lua_Integer)size, (lua_Integer)most));
}

static void check_limits(lua_State *L, cl_device_id device, const cl_image_desc *sizes) {
  bool solid = sizes->image_depth, over_buffer = sizes->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
  cl_device_info width = solid ? CL_DEVICE_IMAGE3D_MAX_WIDTH : CL_DEVICE_IMAGE2D_MAX_WIDTH;
  cl_device_info height = solid ? CL_DEVICE_IMAGE3D_MAX_HEIGHT : CL_DEVICE_IMAGE2D_MAX_HEIGHT;
  check_limit(L, device, "width", sizes->image_width, over_buffer ? CL_DEVICE_IMAGE_MAX_BUFFER_SIZE : width);
  check_limit(L, device, "height", sizes->image_height, height);
  check_limit(L, device, "depth", sizes->image_depth, CL_DEVICE_IMAGE3D_MAX_DEPTH);
  check_limit(L, device, "array_size", sizes->image_array_size, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
}

/* The bytes from one row of a 2d image to the next, in the buffer under it. */
static size_t check_pitch(lua_State *L, int options, const lucl_stream *stream, const lucl_image *image) {
  size_t alignment = lucl_device_number(L, stream->device, CL_DEVICE_IMAGE_PITCH_ALIGNMENT);
  if (!alignment) lucl_raise_unsupported(L, stream->device, "clCreateImage", "2d images over buffers");
  size_t pitch = lucl_option_size(L, options, "pitch", image->extent[0], image->extent[0]);
  if (pitch % alignment)
    lucl_error(L, "rows are %I pixels apart; on this device the pitch must be a multiple of %I", (lua_Integer)pitch,
               (lua_Integer)alignment);
  return lucl_product(pitch, image->type->size);
}

static void create_over_buffer(lua_State *L, int options, const lucl_stream *stream, lucl_image *image,
                               cl_image_desc *description) {
  size_t needed = image->extent[0] * image->type->size;
  if (image->axes == 2) {
    description->image_row_pitch = check_pitch(L, options, stream, image);
    needed = lucl_product(description->image_row_pitch, image->extent[1]);
  }
  const lucl_buffer *buffer = lucl_check_buffer(L, DATA, stream);
  size_t bytes = buffer->count * buffer->type->size;
  if (needed > bytes)
    lucl_error(L, "the image needs %I bytes; the buffer has %I", (lua_Integer)(needed < INT64_MAX ? needed : INT64_MAX),
               (lua_Integer)bytes);
  if (buffer->access != CL_MEM_READ_WRITE && image->access != buffer->access)
    lucl_error(L, "an image cannot have more access than the buffer under it");
  cl_int code = CL_SUCCESS;
  description->buffer = buffer->handle;
  image->handle = clCreateImage(stream->context, image->access, &image->format, description, NULL, &code);
  if (code == CL_INVALID_MEM_OBJECT)
    lucl_raise(L, code, "clCreateImage", "this driver makes no image over a sub-buffer");
  lucl_check_code(L, code, "clCreateImage");
  image->storage = lucl_storage_keep(buffer->storage);
  LUCL_CALL(L, clRetainMemObject, buffer->handle);
  image->buffer = buffer->handle;
  image->under = lucl_extent_of(L, DATA);
}

/* `array` is NULL for an image of zeros. */
static cl_int try_create(lua_State *L, lucl_image *image, const cl_image_desc *description, const lucl_array *array) {
  void *pixels = array ? (void *)lucl_array_contents(L, array) : calloc(lucl_volume(image->extent), image->type->size);
  if (!pixels) return CL_OUT_OF_HOST_MEMORY;
  cl_int code = CL_SUCCESS;
  cl_mem_flags flags = image->access | CL_MEM_COPY_HOST_PTR;
  image->handle = clCreateImage(image->context, flags, &image->format, description, pixels, &code);
  if (!array) free(pixels);
  return code;
}

static void create(lua_State *L, const lucl_stream *stream, lucl_image *image, const cl_image_desc *description) {
  size_t pixels = lucl_volume(image->extent);
  size_t bytes = lucl_product(pixels, image->type->size);
  lucl_check_allocation(L, stream, bytes);
  lucl_widen_picture(L, DATA, image, pixels);
  const lucl_array *array = lua_isnil(L, DATA) ? NULL : lucl_check_pixel_data(L, DATA, image, image->extent);
  lucl_before_allocating(L, bytes);
  cl_int code = try_create(L, image, description, array);
  if (lucl_out_of_memory(code)) {
    lucl_collect(L);
    code = try_create(L, image, description, array);
  }
  lucl_check_code(L, code, "clCreateImage");
  lucl_count_allocated(image->object.state, image->held = bytes);
}

/* The type of the data's elements. A table has none of its own. */
static const lucl_type *check_data(lua_State *L, const lucl_stream *stream) {
  if (lua_isnil(L, DATA) || lua_istable(L, DATA)) return NULL;
  if (lucl_test(L, DATA, &lucl_buffer_class)) return lucl_check_buffer(L, DATA, stream)->type;
  if (lucl_test(L, DATA, &lucl_array_class)) return ((lucl_array *)lucl_check(L, DATA, &lucl_array_class))->type;
  lucl_error(L, "image: expected options, an array, a table or a buffer, got %s", lucl_push_shown(L, DATA));
}

/* q:image([array, table or buffer,] options) -> image */
static int new_image(lua_State *L) {
  static const char *const keys[] = {"pitch", "width",   "height", "depth", "array_size",
                                     "order", "channel", "access", NULL};
  const lucl_stream *stream = lucl_check_stream(L, QUEUE);
  lucl_ignore_read_event(L);
  if (lua_istable(L, DATA) && lua_isnoneornil(L, OPTIONS)) {
    lua_pushnil(L);
    lua_insert(L, DATA);
  }
  lua_settop(L, OPTIONS);
  const lucl_type *data = check_data(L, stream);
  const lucl_buffer *buffer = lucl_test(L, DATA, &lucl_buffer_class);
  int options = lucl_options(L, OPTIONS, buffer ? keys : keys + 1, "image");
  options = lucl_add_picture_options(L, DATA, options, OPTIONS);
  lucl_need_images(L, stream->device, "clCreateImage");

  lucl_image *image = lucl_new(L, &lucl_image_class, 0);
  image->context = stream->context;
  image->access = buffer && !lucl_option(L, options, "access") ? buffer->access : lucl_option_access(L, options);
  image->format = lucl_option_format(L, options, data);
  image->type = lucl_pixel_type(image->format);
  if (data) lucl_check_pixels(L, image, data);
  cl_image_desc description = describe(L, options, image, data);
  check_limits(L, stream->device, &description);
  lucl_need_format(L, stream, image->kind, image->access, image->format);
  if (buffer)
    create_over_buffer(L, options, stream, image, &description);
  else
    create(L, stream, image, &description);
  lua_settop(L, IMAGE);
  return 1;
}

void lucl_open_images(lua_State *L) {
  static const luaL_Reg methods[] = {{"image", new_image}, {"image_formats", lucl_image_formats}, {NULL, NULL}};
  lucl_register(L, &lucl_image_class);
  lucl_add_methods(L, &lucl_queue_class, methods);
}
