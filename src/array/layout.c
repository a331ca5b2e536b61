/* What files need of arrays: reading and writing in place, and moving scalars between layouts. */
#include "array.h"

#include <errno.h>
#include <stdio.h>

enum { SWAPPED_BLOCK = 1 << 12, READ_AT_ONCE = 1 << 16 };

static size_t read_item(lua_State *L, int list, size_t position, const char *what) {
  lua_rawgeti(L, list, (lua_Integer)position + 1);
  size_t value = lucl_check_size(L, -1, 0, what);
  lua_pop(L, 1);
  return value;
}

static inline void swap_neighbours(uint64_t *words, int bits, uint64_t mask) {
  for (size_t i = 0; i < SWAPPED_BLOCK / sizeof *words; i++)
    words[i] = (words[i] & mask) << bits | (words[i] >> bits & mask);
}

/* Reverses the bytes of each scalar. Written with shifts, so that the compiler vectorizes it for any processor. */
static void swap_block(uint64_t *words, size_t width) {
  if (width >= 2) swap_neighbours(words, 8, 0x00ff00ff00ff00ff);
  if (width >= 4) swap_neighbours(words, 16, 0x0000ffff0000ffff);
  if (width >= 8) swap_neighbours(words, 32, 0x00000000ffffffff);
}

/* Swaps each part as it arrives, while it is still in the cache. */
static bool read_swapping(FILE *file, char *data, size_t bytes, size_t width) {
  if (width == 1) return fread(data, 1, bytes, file) == bytes;
  uint64_t words[READ_AT_ONCE / sizeof(uint64_t)] = {0};
  for (size_t done = 0; done < bytes; done += sizeof words) {
    size_t part = bytes - done < sizeof words ? bytes - done : sizeof words;
    if (fread(words, 1, part, file) != part) return false;
    for (size_t at = 0; at < part; at += SWAPPED_BLOCK) swap_block(words + at / sizeof *words, width);
    memcpy(data + done, words, part);
  }
  return true;
}

/* Returns true, or fail and a reason. */
static int move_with_file(lua_State *L, bool reads) {
  const luaL_Stream *file = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  const lucl_array *array = lucl_check(L, 2, &lucl_array_class);
  if (!file->closef) lucl_error(L, "this file is closed");
  char *data = reads ? lucl_array_data(L, array) : (char *)lucl_array_contents(L, array);
  size_t bytes = lucl_array_size(array);
  size_t swapped = reads && !lua_isnoneornil(L, 3) ? lucl_check_size(L, 3, 1, "a width") : 1;
  if (!bytes || (reads ? read_swapping(file->f, data, bytes, swapped) : fwrite(data, 1, bytes, file->f) == bytes)) {
    lua_pushboolean(L, true);
    return 1;
  }
  const char *reason = ferror(file->f) ? strerror(errno) : "the file ends too soon";
  luaL_pushfail(L);
  lua_pushstring(L, reason);
  return 2;
}

/* core.read_array(file, array [, width of the scalars to swap]), core.write_array(file, array) */
static int read_array(lua_State *L) { return move_with_file(L, true); }
static int write_array(lua_State *L) { return move_with_file(L, false); }

/* One scalar of an element: its offset in each layout, its size, and whether to reverse its bytes. */
typedef struct {
  size_t to, from, width, swapped;
} piece;

typedef struct {
  char *data;
  size_t size;
} span;

static bool move_piece(const piece *piece, span to, size_t to_start, span from, size_t from_start) {
  size_t target = to_start + piece->to, source = from_start + piece->from, width = piece->width;
  if (target > to.size || width > to.size - target || source > from.size || width > from.size - source) return false;
  if (!piece->swapped && (width == 4 || width == 8)) {
    /* Constant sizes let the compiler copy without a call. */
    memcpy(to.data + target, from.data + source, 4);
    memcpy(to.data + target + width - 4, from.data + source + width - 4, 4);
    return true;
  }
  for (size_t i = 0; i < width; i++) to.data[target + i] = from.data[source + (piece->swapped ? width - 1 - i : i)];
  return true;
}

/* core.rearrange(to, from, shape, strides, pieces). `to` gets the elements in C order; `strides` are those of `from`,
   in bytes; `pieces` is a flat list with the four numbers of each piece. */
static int rearrange(lua_State *L) {
  const lucl_array *to = lucl_check(L, 1, &lucl_array_class);
  const lucl_array *from = lucl_check(L, 2, &lucl_array_class);
  size_t shape[LUCL_MOST_AXES], strides[LUCL_MOST_AXES] = {0}, place[LUCL_MOST_AXES] = {0}, count = 1;
  size_t axes = lucl_check_axes(L, 3, shape, "a shape");
  luaL_argcheck(L, lucl_check_axes(L, 4, strides, "strides") == axes, 4, "a stride for each axis expected");
  for (size_t i = 0; i < axes; i++) count = lucl_product(count, shape[i]);
  luaL_argcheck(L, count <= lucl_array_size(to), 3, "too many elements");
  luaL_checktype(L, 5, LUA_TTABLE);
  size_t piece_count = lua_rawlen(L, 5) / 4;
  piece *pieces = lua_newuserdatauv(L, lucl_product(piece_count, sizeof *pieces), 0);
  for (size_t i = 0; i < piece_count; i++)
    pieces[i] = (piece){read_item(L, 5, 4 * i, "an offset"), read_item(L, 5, 4 * i + 1, "an offset"),
                        read_item(L, 5, 4 * i + 2, "a width"), read_item(L, 5, 4 * i + 3, "a flag")};

  span target = {lucl_array_data(L, to), lucl_array_size(to)};
  span source = {(char *)lucl_array_contents(L, from), lucl_array_size(from)};
  size_t step = count ? target.size / count : 0;
  for (size_t element = 0, start = 0; element < count; element++) {
    for (size_t i = 0; i < piece_count; i++)
      luaL_argcheck(L, move_piece(&pieces[i], target, element * step, source, start), 5, "piece out of bounds");
    for (size_t axis = axes; axis-- > 0;) {
      start += strides[axis];
      if (++place[axis] < shape[axis]) break;
      start -= strides[axis] * shape[axis];
      place[axis] = 0;
    }
  }
  return 0;
}

void lucl_open_layout(lua_State *L) {
  lucl_set_function_field(L, "read_array", read_array);
  lucl_set_function_field(L, "write_array", write_array);
  lucl_set_function_field(L, "rearrange", rearrange);
}
