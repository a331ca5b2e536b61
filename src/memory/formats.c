/* Image formats: their names, their layout on the host, and which of them a context has. */
#include "memory.h"

#include <math.h>

#define NAME(name) LUCL_NAME(CL_, name)

// clang-format off
const lucl_enum lucl_channel_orders[] = {
  NAME(R), NAME(A), NAME(RG), NAME(RA), NAME(RGB), NAME(RGBx), NAME(RGBA), NAME(BGRA), NAME(ARGB), NAME(ABGR),
  NAME(INTENSITY), NAME(LUMINANCE), NAME(DEPTH), NAME(sRGBA), NAME(sBGRA), NAME(sRGBx), {NULL, 0},
};
const lucl_enum lucl_channel_types[] = {
  NAME(UNORM_INT8), NAME(UNORM_INT16), NAME(SNORM_INT8), NAME(SNORM_INT16),
  NAME(UNSIGNED_INT8), NAME(UNSIGNED_INT16), NAME(UNSIGNED_INT32),
  NAME(SIGNED_INT8), NAME(SIGNED_INT16), NAME(SIGNED_INT32), NAME(HALF_FLOAT), NAME(FLOAT),
  NAME(UNORM_SHORT_565), NAME(UNORM_SHORT_555), NAME(UNORM_INT_101010), NAME(UNORM_INT_101010_2), {NULL, 0},
};
const lucl_enum lucl_image_kinds[] = {
  {"1d", CL_MEM_OBJECT_IMAGE1D}, {"1d_buffer", CL_MEM_OBJECT_IMAGE1D_BUFFER}, {"1d_array", CL_MEM_OBJECT_IMAGE1D_ARRAY},
  {"2d", CL_MEM_OBJECT_IMAGE2D}, {"2d_array", CL_MEM_OBJECT_IMAGE2D_ARRAY}, {"3d", CL_MEM_OBJECT_IMAGE3D}, {NULL, 0},
};
// clang-format on

typedef struct {
  cl_channel_type id;
  lucl_scalar scalar;
  bool integer;           /* kernels read it with read_imagei or read_imageui */
  bool packed;            /* one scalar holds all the channels */
  double least, greatest; /* as kernels see it */
} channel_row;

static const channel_row channels[] = {
    {CL_UNORM_INT8, LUCL_UCHAR, false, false, 0, 1},
    {CL_UNORM_INT16, LUCL_USHORT, false, false, 0, 1},
    {CL_SNORM_INT8, LUCL_CHAR, false, false, -1, 1},
    {CL_SNORM_INT16, LUCL_SHORT, false, false, -1, 1},
    {CL_UNSIGNED_INT8, LUCL_UCHAR, true, false, 0, UINT8_MAX},
    {CL_UNSIGNED_INT16, LUCL_USHORT, true, false, 0, UINT16_MAX},
    {CL_UNSIGNED_INT32, LUCL_UINT, true, false, 0, UINT32_MAX},
    {CL_SIGNED_INT8, LUCL_CHAR, true, false, INT8_MIN, INT8_MAX},
    {CL_SIGNED_INT16, LUCL_SHORT, true, false, INT16_MIN, INT16_MAX},
    {CL_SIGNED_INT32, LUCL_INT, true, false, INT32_MIN, INT32_MAX},
    {CL_HALF_FLOAT, LUCL_HALF, false, false, -INFINITY, INFINITY},
    {CL_FLOAT, LUCL_FLOAT, false, false, -INFINITY, INFINITY},
    {CL_UNORM_SHORT_565, LUCL_USHORT, false, true, 0, 1},
    {CL_UNORM_SHORT_555, LUCL_USHORT, false, true, 0, 1},
    {CL_UNORM_INT_101010, LUCL_UINT, false, true, 0, 1},
    {CL_UNORM_INT_101010_2, LUCL_UINT, false, true, 0, 1},
};

static const channel_row *find_channel(cl_channel_type id) {
  for (size_t i = 0; i < LUCL_COUNT(channels); i++)
    if (channels[i].id == id) return &channels[i];
  return NULL;
}

/* 0 for an order whose channels are only ever packed, or that lucl does not know. */
static size_t count_channels(cl_channel_order order) {
  // clang-format off
  switch (order) {
  case CL_R: case CL_A: case CL_INTENSITY: case CL_LUMINANCE: case CL_DEPTH: return 1;
  case CL_RG: case CL_RA: return 2;
  case CL_RGBA: case CL_BGRA: case CL_ARGB: case CL_ABGR: case CL_sRGBA: case CL_sBGRA: case CL_sRGBx: return 4;
  default: return 0;
  }
  // clang-format on
}

const lucl_type *lucl_pixel_type(cl_image_format format) {
  const channel_row *channel = find_channel(format.image_channel_data_type);
  cl_channel_order order = format.image_channel_order;
  if (!channel) return NULL;
  size_t count = count_channels(order);
  if (channel->packed)
    count = channel->id == CL_UNORM_INT_101010_2 ? order == CL_RGBA : order == CL_RGB || order == CL_RGBx;
  return count ? lucl_builtin(channel->scalar, count) : NULL;
}

const char *lucl_push_format(lua_State *L, cl_image_format format) {
  lucl_push_enum(L, lucl_channel_orders, format.image_channel_order);
  lua_pushliteral(L, " ");
  lucl_push_enum(L, lucl_channel_types, format.image_channel_data_type);
  lua_concat(L, 3);
  return lua_tostring(L, -1);
}

static cl_channel_order default_order(lua_State *L, const lucl_type *data) {
  if (!data || data->count == 4) return CL_RGBA;
  if (data->count > 2) lucl_error(L, "a pixel has 1, 2 or 4 channels, so %s cannot be one", data->name);
  return data->count == 2 ? CL_RG : CL_R;
}

static cl_channel_type default_channel(lua_State *L, const lucl_type *data) {
  if (!data) return CL_FLOAT;
  const channel_row *found = NULL;
  for (const channel_row *row = channels; row < channels + LUCL_COUNT(channels); row++) {
    if (row->scalar != data->scalar || row->packed) continue;
    if (found) {
      lucl_push_enum(L, lucl_channel_types, found->id);
      lucl_push_enum(L, lucl_channel_types, row->id);
      lucl_error(L, "an image of %s needs a channel: \"%s\" for read_imagef, or \"%s\" for read_image%s", data->name,
                 lua_tostring(L, -2), lua_tostring(L, -1), row->least < 0 ? "i" : "ui");
    }
    found = row;
  }
  if (!found) lucl_error(L, "no image has channels of %s", lucl_builtin(data->scalar, 1)->name);
  return found->id;
}

cl_image_format lucl_option_format(lua_State *L, int options, const lucl_type *data) {
  if (data && !lucl_is_builtin(data)) lucl_error(L, "an image cannot hold %s, which is a struct", data->name);
  cl_image_format format = {(cl_channel_order)lucl_option_enum(L, options, "order", lucl_channel_orders, 0),
                            (cl_channel_type)lucl_option_enum(L, options, "channel", lucl_channel_types, 0)};
  if (!format.image_channel_order) format.image_channel_order = default_order(L, data);
  if (!format.image_channel_data_type) format.image_channel_data_type = default_channel(L, data);
  if (!lucl_pixel_type(format))
    lucl_error(L, "%s is not an image format: rgb and rgbx go with the packed channel types, and only they do",
               lucl_push_format(L, format));
  return format;
}

void lucl_need_images(lua_State *L, cl_device_id device, const char *call) {
  if (!lucl_device_number(L, device, CL_DEVICE_IMAGE_SUPPORT)) lucl_raise_unsupported(L, device, call, "images");
}

/* Pushes a userdata that holds the list. */
static const cl_image_format *push_supported(lua_State *L, const lucl_stream *stream, cl_mem_object_type kind,
                                             cl_mem_flags access, cl_uint *count) {
  LUCL_CALL(L, clGetSupportedImageFormats, stream->context, access, kind, 0, NULL, count);
  size_t bytes = *count * sizeof(cl_image_format);
  cl_image_format *formats = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
  if (*count) LUCL_CALL(L, clGetSupportedImageFormats, stream->context, access, kind, *count, formats, NULL);
  return formats;
}

void lucl_need_format(lua_State *L, const lucl_stream *stream, cl_mem_object_type kind, cl_mem_flags access,
                      cl_image_format format) {
  cl_uint count = 0, i = 0;
  const cl_image_format *formats = push_supported(L, stream, kind, access, &count);
  while (i < count && memcmp(&formats[i], &format, sizeof format) != 0) i++;
  lua_pop(L, 1);
  if (i < count) return;
  lucl_push_enum(L, lucl_image_kinds, kind);
  const char *shown_kind = lua_tostring(L, -1);
  const char *shown_format = lucl_push_format(L, format);
  lucl_raise(L, CL_IMAGE_FORMAT_NOT_SUPPORTED, "clCreateImage",
             lua_pushfstring(L, "this device has no %s images of %s; q:image_formats() lists those it has", shown_kind,
                             shown_format));
}

/* q:image_formats([{kind, access}]) -> list of {order, channel, type} */
int lucl_image_formats(lua_State *L) {
  static const char *const keys[] = {"kind", "access", NULL};
  const lucl_stream *stream = lucl_check_stream(L, 1);
  int options = lucl_options(L, 2, keys, "image_formats");
  cl_mem_object_type kind = lucl_option_enum(L, options, "kind", lucl_image_kinds, CL_MEM_OBJECT_IMAGE2D);
  cl_mem_flags access = lucl_option_access(L, options);
  cl_uint count = 0;
  bool has_images = lucl_device_number(L, stream->device, CL_DEVICE_IMAGE_SUPPORT);
  const cl_image_format *formats = has_images ? push_supported(L, stream, kind, access, &count) : NULL;
  lua_newtable(L);
  for (cl_uint i = 0; formats && i < count; i++) {
    const lucl_type *type = lucl_pixel_type(formats[i]);
    if (!type) continue;
    lua_createtable(L, 0, 3);
    lucl_push_enum(L, lucl_channel_orders, formats[i].image_channel_order);
    lua_setfield(L, -2, "order");
    lucl_push_enum(L, lucl_channel_types, formats[i].image_channel_data_type);
    lua_setfield(L, -2, "channel");
    lucl_set_string_field(L, "type", type->name);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  return 1;
}

void lucl_check_colour(lua_State *L, int index, cl_image_format format, cl_uint colour[4]) {
  const channel_row *channel = find_channel(format.image_channel_data_type);
  lucl_make_plain(L, index);
  bool listed = lua_istable(L, index);
  if (listed && lua_rawlen(L, index) != 4)
    lucl_error(L, "a colour is a number or {red, green, blue, alpha}, got a table of %I",
               (lua_Integer)lua_rawlen(L, index));
  for (int i = 0; i < 4; i++) {
    if (listed)
      lua_rawgeti(L, index, i + 1);
    else
      lua_pushvalue(L, index);
    if (lua_type(L, -1) != LUA_TNUMBER) lucl_error(L, "a colour is made of numbers, got %s", lucl_push_shown(L, -1));
    double value = lua_tonumber(L, -1);
    bool fits = isinf(channel->least) || (value >= channel->least && value <= channel->greatest);
    if (!fits || (channel->integer && value != floor(value))) {
      const char *shown = lucl_push_shown(L, -1);
      lucl_error(L, "a colour of %s has %snumbers from %I to %I, got %s", lucl_push_format(L, format),
                 channel->integer ? "whole " : "", (lua_Integer)channel->least, (lua_Integer)channel->greatest, shown);
    }
    if (channel->integer)
      colour[i] = (cl_uint)(int64_t)value;
    else
      lucl_set_real(LUCL_FLOAT, colour, i, value);
    lua_pop(L, 1);
  }
}
