/* q:read, q:write and q:fill on images. */
#include "memory.h"

lucl_place lucl_image_place(const lucl_image *image, const lucl_box *box) {
  if (image->kind != CL_MEM_OBJECT_IMAGE1D_BUFFER) return (lucl_place){.handle = image->handle, .box = box};
  return (lucl_place){.handle = image->buffer, .offset = box->origin[0] * image->type->size};
}

/* Begins a command on the image at index 2. */
static lucl_place begin(lua_State *L, lucl_command *command, const char *kind, int options, const lucl_box *box) {
  lucl_begin(L, command, 1, kind, options);
  const lucl_image *image = lucl_check_image(L, 2, command->stream);
  command->event->bytes = lucl_volume(box->region) * image->type->size;
  return lucl_image_place(image, box);
}

/* Moves pixels between the box and the array or table at `index`. */
static int transfer(lua_State *L, bool reads, int index, const lucl_box *box, int options) {
  bool wait = lucl_option_boolean(L, options, "wait", true);
  const lucl_array *array = lucl_check_pixel_data(L, index, lua_touserdata(L, 2), box->region);
  lucl_command command;
  lucl_place place = begin(L, &command, reads ? "read" : "write", options, box);
  lucl_enqueue_transfer(L, &command, place, lucl_use_array(L, &command, array, wait), false);
  return lucl_transfer_results(L, &command, wait, reads ? index : 0);
}

/* q:read(image [, {into, origin, region, wait, after}]) -> array, event */
int lucl_read_image(lua_State *L) {
  static const char *const keys[] = {"into", "origin", "region", "wait", "after", NULL};
  const lucl_image *image = lucl_check_image(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 3, keys, "read");
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  if (lucl_option(L, options, "into")) {
    if (!lucl_test(L, -1, &lucl_array_class)) lucl_error(L, "into must be an array, got %s", lucl_push_shown(L, -1));
  } else {
    lua_pushstring(L, image->type->name);
    lucl_new_array(L, lua_gettop(L), lucl_volume(box.region));
    lucl_set_shape(L, -1, box.region, image->axes);
  }
  return transfer(L, true, lua_gettop(L), &box, options);
}

/* q:write(image, array or table [, {origin, region, wait, after}]) -> event */
int lucl_write_image(lua_State *L) {
  static const char *const keys[] = {"origin", "region", "wait", "after", NULL};
  lucl_ignore_read_event(L);
  lua_settop(L, 4);
  const lucl_image *image = lucl_check_image(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "write");
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  lucl_widen_picture(L, 3, image, lucl_volume(box.region));
  return transfer(L, false, 3, &box, options);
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

/* q:fill(image, colour [, {origin, region, after}]) -> event */
int lucl_fill_image(lua_State *L) {
  static const char *const keys[] = {"origin", "region", "after", NULL};
  lua_settop(L, 4);
  const lucl_image *image = lucl_check_image(L, 2, lucl_check_stream(L, 1));
  int options = lucl_options(L, 4, keys, "fill");
  lucl_box box = lucl_option_box(L, options, "origin", image, NULL);
  cl_uint4 colour;
  lucl_check_colour(L, 3, image->format, colour.s);
  if (image->kind == CL_MEM_OBJECT_IMAGE1D_BUFFER) convert_colour(L, image, &colour);
  lucl_command command;
  lucl_enqueue_fill(L, &command, begin(L, &command, "fill", options, &box), &colour, image->type->size);
  return 1;
}
