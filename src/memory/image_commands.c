/* q:read, q:write and q:fill on images. For a 1d_buffer image they work on the buffer under it: PoCL crashes when
   asked to fill such an image, and rusticl 22 takes its origin for bytes. */
#include "memory.h"

/* Pushes the event, and returns the image's handle. */
static cl_mem begin(lua_State *L, lucl_command *command, const char *kind, int options, int index,
                    const lucl_box *box) {
  lucl_begin(L, command, 1, kind, options);
  const lucl_image *image = lucl_check_image(L, index, command->stream);
  command->event->bytes = lucl_volume(box->region) * image->type->size;
  return image->handle;
}

/* q:read(image [, {into, origin, region, wait, after}]) -> array, event */
int lucl_read_image(lua_State *L) {
  static const char *const keys[] = {"into", "origin", "region", "wait", "after", NULL};
  const lucl_image *image = lucl_check_image(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 3, keys, "read");
  bool wait = lucl_option_boolean(L, options, "wait", true);
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  if (lucl_option(L, options, "into")) {
    if (!lucl_test(L, -1, &lucl_array_class)) lucl_error(L, "into must be an array, got %s", lucl_push_shown(L, -1));
  } else {
    lua_pushstring(L, image->type->name);
    lucl_new_array(L, lua_gettop(L), lucl_volume(box.region));
    lucl_set_shape(L, -1, box.region, image->axes);
  }
  int into = lua_gettop(L);
  const lucl_array *array = lucl_check_pixel_data(L, into, image, box.region);

  lucl_command command;
  cl_mem handle = begin(L, &command, "read", options, 2, &box);
  char *data = lucl_use_array(L, &command, array, wait);
  if (image->kind == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
    cl_int code =
        clEnqueueReadBuffer(command.stream->handle, image->buffer, CL_FALSE, box.origin[0] * image->type->size,
                            command.event->bytes, data, LUCL_EVENTS(&command));
    return lucl_end_transfer(L, &command, code, "clEnqueueReadBuffer", wait, into);
  }
  cl_int code = clEnqueueReadImage(command.stream->handle, handle, CL_FALSE, box.origin, box.region, 0, 0, data,
                                   LUCL_EVENTS(&command));
  return lucl_end_transfer(L, &command, code, "clEnqueueReadImage", wait, into);
}

/* q:write(image, array or table [, {origin, region, wait, after}]) -> event */
int lucl_write_image(lua_State *L) {
  static const char *const keys[] = {"origin", "region", "wait", "after", NULL};
  lucl_ignore_read_event(L);
  lua_settop(L, 4);
  const lucl_image *image = lucl_check_image(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "write");
  bool wait = lucl_option_boolean(L, options, "wait", true);
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  lucl_widen_picture(L, 3, image, lucl_volume(box.region));
  const lucl_array *array = lucl_check_pixel_data(L, 3, image, box.region);

  lucl_command command;
  cl_mem handle = begin(L, &command, "write", options, 2, &box);
  const char *data = lucl_use_array(L, &command, array, wait);
  if (image->kind == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
    cl_int code =
        clEnqueueWriteBuffer(command.stream->handle, image->buffer, CL_FALSE, box.origin[0] * image->type->size,
                             command.event->bytes, data, LUCL_EVENTS(&command));
    return lucl_end_transfer(L, &command, code, "clEnqueueWriteBuffer", wait, 0);
  }
  cl_int code = clEnqueueWriteImage(command.stream->handle, handle, CL_FALSE, box.origin, box.region, 0, 0, data,
                                    LUCL_EVENTS(&command));
  return lucl_end_transfer(L, &command, code, "clEnqueueWriteImage", wait, 0);
}

/* Has the driver turn a colour into the bytes of a pixel. */
static void convert_colour(lua_State *L, const lucl_image *image, cl_uint4 *colour) {
  static const size_t origin[3] = {0, 0, 0}, region[3] = {1, 1, 1};
  const cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
  cl_command_queue queue = lucl_setup_stream(L, lucl_check_stream(L, 1))->handle;
  cl_int code = CL_SUCCESS;
  cl_mem pixel = clCreateImage(image->context, CL_MEM_READ_WRITE, &image->format, &description, NULL, &code);
  lucl_check_code(L, code, "clCreateImage");
  code = clEnqueueFillImage(queue, pixel, colour, origin, region, 0, NULL, NULL);
  if (code == CL_SUCCESS) code = clEnqueueReadImage(queue, pixel, CL_TRUE, origin, region, 0, 0, colour, 0, NULL, NULL);
  clReleaseMemObject(pixel);
  lucl_check_code(L, code, "clEnqueueFillImage");
}

static int fill_buffer(lua_State *L, const lucl_image *image, int options, const lucl_box *box, cl_uint4 *colour) {
  convert_colour(L, image, colour);
  lucl_command command;
  begin(L, &command, "fill", options, 2, box);
  size_t size = image->type->size;
  cl_int code = clEnqueueFillBuffer(command.stream->handle, image->buffer, colour, size, box->origin[0] * size,
                                    command.event->bytes, LUCL_EVENTS(&command));
  return lucl_end_transfer(L, &command, code, "clEnqueueFillBuffer", false, 0);
}

/* q:fill(image, colour [, {origin, region, after}]) -> event */
int lucl_fill_image(lua_State *L) {
  static const char *const keys[] = {"origin", "region", "after", NULL};
  lua_settop(L, 4);
  const lucl_image *image = lucl_check_image(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "fill");
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  cl_uint4 colour;
  lucl_check_colour(L, 3, image->format, colour.s);
  if (image->kind == CL_MEM_OBJECT_IMAGE1D_BUFFER) return fill_buffer(L, image, options, &box, &colour);

  lucl_command command;
  cl_mem handle = begin(L, &command, "fill", options, 2, &box);
  cl_int code =
      clEnqueueFillImage(command.stream->handle, handle, &colour, box.origin, box.region, LUCL_EVENTS(&command));
  return lucl_end_transfer(L, &command, code, "clEnqueueFillImage", false, 0);
}
