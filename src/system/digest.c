/* A 128-bit digest at the speed of memory. It tells edits apart, and is no defence against forgery.
   Journals store these digests, so changing the function makes every stored row stale. */
#include "../array/array.h"

#include <inttypes.h>
#include <stdio.h>

enum { LANES = 8, BLOCK = LANES * sizeof(uint64_t) };

static inline uint64_t stir(uint64_t x) {
  x *= 0x9e3779b97f4a7c15U;
  x ^= x >> 32;
  return x * 0xd1342543de82ef95U;
}

static inline void absorb(uint64_t *lanes, const char *block) {
  for (size_t i = 0; i < LANES; i++) {
    uint64_t word;
    memcpy(&word, block + i * sizeof word, sizeof word);
    lanes[i] = stir(lanes[i] ^ word);
  }
}

static void push_digest(lua_State *L, const char *data, size_t size) {
  uint64_t lanes[LANES], low = size, high = ~low;
  for (size_t i = 0; i < LANES; i++) lanes[i] = stir(i + 1);
  size_t whole = size ? (size - 1) / BLOCK : 0;
  for (size_t block = 0; block < whole; block++) absorb(lanes, data + block * BLOCK);
  char last[BLOCK] = {0};
  if (size) memcpy(last, data + whole * BLOCK, size - whole * BLOCK);
  absorb(lanes, last);
  for (size_t i = 0; i < 2 * (size_t)LANES; i++) {
    low = stir(low ^ lanes[i % LANES]) + (high >> 29);
    high = stir(high + lanes[(i + 3) % LANES]) ^ (low >> 31);
  }
  char text[33];
  snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, high, low);
  lua_pushstring(L, text);
}

/* core.digest(string or array) -> hex */
static int digest(lua_State *L) {
  size_t size = 0;
  const char *data = NULL;
  if (lua_type(L, 1) == LUA_TSTRING) {
    data = lua_tolstring(L, 1, &size);
  } else {
    const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
    size = array->count * array->type->size;
    data = lucl_array_contents(L, array);
  }
  push_digest(L, data, size);
  return 1;
}

/* core.touches(array) -> a number that stays the same only while the array's memory does */
static int touches(lua_State *L) {
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  lucl_array_contents(L, array);
  lucl_block *block = array->block;
  /* A device can write at any time to memory that it has been lent, or that it shares. */
  if (block->users || block->bind || block->is_mapped) block->touches++;
  lua_pushinteger(L, (lua_Integer)block->touches);
  return 1;
}

void lucl_open_digest(lua_State *L) {
  static const luaL_Reg functions[] = {{"digest", digest}, {"touches", touches}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
