/* q:image: an image from options, and from an array, a table or a buffer. */
#include "memory.h"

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
