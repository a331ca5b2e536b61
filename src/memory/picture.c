/* Pictures, as PNG files give them, on their way into images. */
#include "memory.h"

/* A picture is an array of uchar or ushort with the shape {height, width}, and perhaps a last axis of 1 to 4 channels.
   Returns false for anything else. */
static bool read_picture_shape(lua_State *L, int index, size_t shape[3]) {
  const lucl_array *array = lucl_test(L, index, &lucl_array_class);
  if (!array || !lucl_is_builtin(array->type)) return false;
  if (array->type->scalar != LUCL_UCHAR && array->type->scalar != LUCL_USHORT) return false;
  lucl_shape given = lucl_shape_of(L, index);
  shape[0] = given.lengths[0];
  shape[1] = given.lengths[1];
  shape[2] = given.axes == 3 ? given.lengths[2] : array->type->count;
  return array->count && shape[2] <= 4 && (given.axes == 2 || (given.axes == 3 && array->type->count == 1));
}

void lucl_widen_picture(lua_State *L, int index, const lucl_image *image, size_t pixels) {
  size_t shape[3];
  cl_channel_order order = image->format.image_channel_order;
  if ((order != CL_RGBA && order != CL_sRGBA) || !read_picture_shape(L, index, shape)) return;
  const lucl_array *picture = lucl_check(L, index, &lucl_array_class);
  size_t channels = shape[2];
  size_t sample = picture->type->size;
  if (channels == 4 || picture->type != lucl_builtin(image->type->scalar, 1)) return;
  if (image->type->count != 4 || picture->count != lucl_product(pixels, channels)) return;
  lua_pushstring(L, image->type->name);
  char *to = lucl_array_data(L, lucl_new_array(L, -1, pixels));
  const char *from = lucl_array_contents(L, picture);
  memset(to, 0xff, pixels * 4 * sample);
  for (size_t i = 0; i < pixels; i++, to += 4 * sample, from += channels * sample) {
    for (size_t colour = 0; colour < 3; colour++)
      memcpy(to + colour * sample, from + (channels == 3 ? colour * sample : 0), sample);
    if (channels == 2) memcpy(to + 3 * sample, from + sample, sample);
  }
  lua_replace(L, index);
  lua_pop(L, 1);
}

/* With a channel, an array of three axes is a volume, unless it came from a PNG file or its order is rgba. */
static bool is_picture(lua_State *L, int data, int options) {
  int top = lua_gettop(L);
  lucl_push_data(L, data);
  bool picture =
      lucl_option(L, top + 1, "is_picture") || !lucl_option(L, options, "channel") ||
      (lucl_shape_of(L, data).axes == 3 && lucl_option_enum(L, options, "order", lucl_channel_orders, 0) == CL_RGBA);
  static const char *const sizes[] = {"width", "height", "depth", "array_size"};
  for (size_t i = 0; i < LUCL_COUNT(sizes); i++)
    if (lucl_option(L, options, sizes[i])) picture = false;
  lua_settop(L, top);
  return picture;
}

int lucl_add_picture_options(lua_State *L, int data, int options, int slot) {
  size_t shape[3];
  if (!read_picture_shape(L, data, shape) || !is_picture(L, data, options)) return options;
  const lucl_type *type = ((lucl_array *)lucl_check(L, data, &lucl_array_class))->type;
  lua_newtable(L);
  lucl_set_integer_field(L, "height", (lua_Integer)shape[0]);
  lucl_set_integer_field(L, "width", (lua_Integer)shape[1]);
  lucl_set_string_field(L, "channel", type->scalar == LUCL_UCHAR ? "unorm_int8" : "unorm_int16");
  if (shape[2] != type->count) lucl_set_string_field(L, "order", "rgba");
  static const char *const given[] = {"order", "channel", "access"};
  for (size_t i = 0; i < LUCL_COUNT(given); i++)
    if (lucl_option(L, options, given[i])) lua_setfield(L, -2, given[i]);
  lua_replace(L, slot);
  return slot;
}
