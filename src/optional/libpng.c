/* lucl.libpng: PNG files to and from strings of samples. It is a module of its own so that the core needs no libpng. */
#include <lauxlib.h>
#include <lua.h>
#include <png.h>

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define CODEC "lucl.libpng"
enum { LONGEST_SIDE = 1000000, BEST_DEFLATE_RATIO = 1032 };
#define MOST_BYTES ((size_t)1 << 30)

/* libpng's state for one file. It is a to-be-closed value, since both libpng and Lua leave by a jump. */
typedef struct {
  png_structp png;
  png_infop info;
  bool writes;
  char message[256];
} codec;

static int close_codec(lua_State *L) {
  codec *self = luaL_checkudata(L, 1, CODEC);
  if (self->writes)
    png_destroy_write_struct(&self->png, &self->info);
  else
    png_destroy_read_struct(&self->png, &self->info, NULL);
  return 0;
}

static void on_error(png_structp png, png_const_charp message) {
  codec *self = png_get_error_ptr(png);
  snprintf(self->message, sizeof self->message, "%s", message);
  png_longjmp(png, 1);
}

/* libpng drops an optional chunk whose checksum is wrong, with a warning. Without tRNS the pixels would differ. */
static void on_warning(png_structp png, png_const_charp message) {
  if (strcmp(message, "tRNS: CRC error") == 0) png_error(png, message);
}

static codec *push_codec(lua_State *L, bool writes) {
  codec *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (codec){.writes = writes};
  luaL_setmetatable(L, CODEC);
  lua_toclose(L, -1);
  self->png =
      (writes ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, self, on_error, on_warning);
  self->info = png_create_info_struct(self->png);
  if (!self->info) luaL_error(L, "not enough memory");
  /* The sizes are checked here, with a message that gives them. */
  png_set_user_limits(self->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  return self;
}

static FILE *check_file(lua_State *L) {
  const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, 1, "the file is closed");
  return stream->f;
}

/* Returns fail, and the reason that is on top of the stack. */
static int fail(lua_State *L) {
  luaL_pushfail(L);
  lua_insert(L, -2);
  return 2;
}

static bool fits(size_t width, size_t height, size_t pixel_size) {
  return width <= LONGEST_SIDE && height <= LONGEST_SIDE && width * height * pixel_size <= MOST_BYTES;
}

static int refuse_size(lua_State *L, size_t width, size_t height) {
  lua_pushfstring(L, "a picture of %I by %I is too large: the limits are 1,000,000 pixels a side, and 1 GiB unpacked",
                  (lua_Integer)width, (lua_Integer)height);
  return fail(L);
}

static void use_host_byte_order(png_structp png) {
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) png_set_swap(png);
}

static void read_bytes(png_structp png, png_bytep to, size_t count) {
  FILE *file = png_get_io_ptr(png);
  if (fread(to, 1, count, file) != count) png_error(png, ferror(file) ? strerror(errno) : "the file ends too soon");
}

static void write_bytes(png_structp png, png_bytep from, size_t count) {
  if (fwrite(from, 1, count, png_get_io_ptr(png)) != count) png_error(png, strerror(errno));
}

/* 1 is grey, 2 grey and alpha, 3 RGB, and 4 RGBA. */
static void convert_channels(png_structp png, png_infop info, int channels) {
  bool has_colour = png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR;
  if (channels <= 2 && has_colour) png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
  if (channels >= 3 && !has_colour) png_set_gray_to_rgb(png);
  if (channels % 2)
    png_set_strip_alpha(png);
  else
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
}

static int read_picture(lua_State *L, png_structp png, png_infop info, size_t file_size, int channels) {
  /* Only the pixels, palette and transparency are read: colour profiles are often faulty, and text can be huge. */
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_set_chunk_malloc_max(png, 0); /* What is skipped may have any size. */
  png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_WARN_DISCARD);
  png_read_info(png, info);
  size_t width = png_get_image_width(png, info);
  size_t height = png_get_image_height(png, info);
  size_t stored_size = png_get_rowbytes(png, info) * height;
  if (!fits(width, height, 1)) return refuse_size(L, width, height);

  png_set_expand(png);
  if (channels) convert_channels(png, info, channels);
  use_host_byte_order(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  size_t row_size = png_get_rowbytes(png, info);
  if (!fits(width, height, row_size / width)) return refuse_size(L, width, height);
  if (stored_size / BEST_DEFLATE_RATIO > file_size) png_error(png, "the file is too short for its width and height");

  /* By default a wrong checksum of the pixels is only a warning. */
  png_set_benign_errors(png, 0);
  png_bytep samples = lua_newuserdatauv(L, row_size * height, 0);
  for (int pass = 0; pass < passes; pass++)
    for (size_t y = 0; y < height; y++) png_read_row(png, samples + y * row_size, NULL);
  png_read_end(png, NULL);

  lua_pushlstring(L, (const char *)samples, row_size * height);
  lua_pushinteger(L, (lua_Integer)width);
  lua_pushinteger(L, (lua_Integer)height);
  lua_pushinteger(L, png_get_channels(png, info));
  lua_pushinteger(L, png_get_bit_depth(png, info));
  return 5;
}

/* libpng.read(file, file_size [, channels]) -> samples, width, height, channels, bits; or fail and a reason */
static int read_file(lua_State *L) {
  FILE *file = check_file(L);
  size_t file_size = (size_t)luaL_checkinteger(L, 2);
  int channels = (int)luaL_optinteger(L, 3, 0);
  codec *self = push_codec(L, false);
  if (setjmp(png_jmpbuf(self->png))) {
    lua_pushfstring(L, "it is a damaged PNG file (%s)", self->message);
    return fail(L);
  }
  png_set_read_fn(self->png, file, read_bytes);
  return read_picture(L, self->png, self->info, file_size, channels);
}

static int write_picture(lua_State *L, png_structp png, png_infop info) {
  size_t size = 0;
  png_const_bytep samples = (png_const_bytep)luaL_checklstring(L, 2, &size);
  size_t width = (size_t)luaL_checkinteger(L, 3);
  size_t height = (size_t)luaL_checkinteger(L, 4);
  size_t channels = (size_t)luaL_checkinteger(L, 5);
  int bits = (int)luaL_checkinteger(L, 6);
  luaL_argcheck(L, channels >= 1 && channels <= 4 && (bits == 8 || bits == 16), 5, "not a kind of pixel");
  size_t pixel_size = channels * (size_t)bits / 8;
  if (!fits(width, height, pixel_size)) return refuse_size(L, width, height);
  luaL_argcheck(L, size == width * height * pixel_size, 2, "not the picture's size");

  int colour_type = (channels >= 3 ? PNG_COLOR_MASK_COLOR : 0) | (channels % 2 ? 0 : PNG_COLOR_MASK_ALPHA);
  png_set_IHDR(png, info, (png_uint_32)width, (png_uint_32)height, bits, colour_type, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_set_compression_level(png, 2); /* several times as fast as the default, for a slightly larger file */
  png_write_info(png, info);
  use_host_byte_order(png);
  for (size_t y = 0; y < height; y++) png_write_row(png, samples + y * width * pixel_size);
  png_write_end(png, NULL);
  lua_pushboolean(L, true);
  return 1;
}

/* libpng.write(file, samples, width, height, channels, bits) -> true; or fail and a reason */
static int write_file(lua_State *L) {
  FILE *file = check_file(L);
  lua_settop(L, 6);
  codec *self = push_codec(L, true);
  if (setjmp(png_jmpbuf(self->png))) {
    lua_pushstring(L, self->message);
    return fail(L);
  }
  png_set_write_fn(self->png, file, write_bytes, NULL);
  return write_picture(L, self->png, self->info);
}

__attribute__((visibility("default"))) int luaopen_lucl_libpng(lua_State *L) {
  static const luaL_Reg functions[] = {{"read", read_file}, {"write", write_file}, {NULL, NULL}};
  luaL_newlib(L, functions);
  luaL_newmetatable(L, CODEC);
  lua_pushcfunction(L, close_codec);
  lua_setfield(L, -2, "__close");
  lua_pop(L, 1);
  return 1;
}
