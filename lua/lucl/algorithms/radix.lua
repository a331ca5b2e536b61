-- The kernels of a radix sort. Each pass orders the keys by one digit of 8 bits, from the lowest, and keeps the order
-- of equal ones. `sort_count` counts each digit in each span, a scan turns those counts into places, and `sort_move`
-- puts the keys there.
local group_source = require "lucl.algorithms.group"
local templates = require "lucl.compute.templates"
local work = require "lucl.compute.work"

local radix = { DIGITS = 256 }

-- Keys are compared as unsigned integers, after an exclusive or with `flip`, for a sign or a descending order.
-- A real first becomes the middle of the unsigned range plus or minus its magnitude, so that both zeros are equal.
-- NaN becomes the greatest key, whatever the flip.
local COMMON = [[
typedef $Key Key;
typedef $Word Word;
typedef $Place Sum;
#define JOIN(a, b) ((a) + (b))
#define IDENTITY 0
#define DIGITS 256
#define WORDS $words
#define SIGN ((Key)1 << (8 * sizeof(Key) - 1))
#define EACH_DIGIT for (int digit = item; digit < DIGITS; digit += GROUP)
#define SORTING long count, long span, int shift, long flip
static inline uint digit_of(Key key, int shift, Key flip) {
#if $infinity
  const Key size = key & ~SIGN;
  key = size > $infinity ? (Key)-1 : (Key)(key & SIGN ? SIGN - size : key | SIGN) ^ flip;
#else
  key ^= flip;
#endif
  return key >> shift & (DIGITS - 1);
}
#define DIGIT(key) digit_of(key, shift, flip)
#define LAST_KEY ((Key)($infinity ? -1 : ~flip))

#define COUNT(key) if (GROUP == 1) counts[DIGIT(key)]++; else atomic_inc(counts + DIGIT(key))
KERNEL sort_count(global Sum *all_counts, global const void *all_keys, SORTING) {
  FIND_SPAN;
  local uint counts[DIGITS];
  global const Key *in = all_keys;
  EACH_DIGIT counts[digit] = 0;
  BARRIER;
  WHILE_LANES_FIT {
    Key keys[LANES];
    EACH_LANE keys[lane] = in[at + lane * GROUP];
    EACH_LANE COUNT(keys[lane]);
  }
  for (; at < end; at += GROUP) COUNT(in[at]);
  BARRIER;
  EACH_DIGIT all_counts[digit * get_num_groups(0) + get_group_id(0)] = counts[digit];
}
#define MOVING global void *keys_out, global void *values_out, \
  global const void *keys_in, global const void *values_in, global const Sum *places, SORTING
]]

local ALONE = [[
KERNEL sort_move(MOVING) {
  FIND_SPAN;
  Sum next[DIGITS];
  EACH_DIGIT next[digit] = places[digit * get_num_groups(0) + get_group_id(0)];
  for (; at < end; at++) {
    const Key key = ((global const Key *)keys_in)[at];
    const long to = next[DIGIT(key)]++;
    ((global Key *)keys_out)[to] = key;
    for (int word = 0; word < WORDS; word++)
      ((global Word *)values_out)[to * WORDS + word] = ((global const Word *)values_in)[at * WORDS + word];
  }
}
]]

-- A group sorts one tile in local memory, so that keys with one digit are written together. Each warp takes
-- consecutive keys, 32 at a time. A key's rank is the number with its digit in earlier warps, then in its own warp's
-- earlier turns, and then in the lower items of this turn. The last tile is filled with keys that sort last.
local TOGETHER = [=[
#if HAS_PTX
#define WARP_BARRIER __asm__ volatile("bar.warp.sync -1;" ::: "memory")
#else
#define WARP_BARRIER BARRIER
#endif
// The items of this warp that have the same digit, as bits.
static inline uint peers_of(uint digit, local Sum *room) {
#if HAS_PTX
  uint peers = -1;
  _Pragma("unroll") for (uint bit = 1; bit < DIGITS; bit *= 2) {
    uint alike;
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; @!p not.b32 %0, %0; }"
                     : "=r"(alike) : "r"(digit & bit));
    peers &= alike;
  }
  WARP_BARRIER;
#else
  uint peers = 0;
  room[get_local_id(0)] = digit;
  BARRIER;
  room += get_local_id(0) / WARP * WARP;
  for (int other = 0; other < WARP; other++) peers |= (uint)(room[other] == digit) << other;
#endif
  return peers;
}
KERNEL sort_move(MOVING) {
  local union { Key keys[TILE]; Word words[TILE]; } tile;
  local ushort ranks[WARPS][DIGITS];
  local Sum room[GROUP], offsets[DIGITS];
  const int item = get_local_id(0), warp = item / WARP, place = item % WARP, own = warp * WARP * LANES + place;
  const long first = (long)get_group_id(0) * TILE;
  const Sum first_place = item < DIGITS ? places[item * get_num_groups(0) + get_group_id(0)] : 0;
  const int size = min(count - first, (long)TILE);
  Key keys[LANES];
  uint rank[LANES];
  Sum to[LANES], all;
  global const Key *own_keys = (global const Key *)keys_in + first + own;
  EACH_LANE keys[lane] = own + lane * WARP < size ? own_keys[lane * WARP] : LAST_KEY;
  for (int digit = place; digit < DIGITS; digit += WARP) ranks[warp][digit] = 0;
  EACH_LANE {
    const uint digit = DIGIT(keys[lane]), peers = peers_of(digit, room);
    rank[lane] = ranks[warp][digit] + popcount(peers & ((1u << place) - 1));
    WARP_BARRIER;
    if (peers >> place == 1) ranks[warp][digit] = rank[lane] + 1;
  }
  BARRIER;
  uint in_tile = 0;
  if (item < DIGITS) for (int other = 0; other < WARPS; other++) in_tile += ranks[other][item];
  Sum start = group_scan(in_tile, &all, room);
  if (item < DIGITS) {
    offsets[item] = first_place - start;
    for (int other = 0; other < WARPS; other++) {
      const uint in_warp = ranks[other][item];
      ranks[other][item] = start;
      start += in_warp;
    }
  }
  BARRIER;
  EACH_LANE {
    rank[lane] += ranks[warp][DIGIT(keys[lane])];
    tile.keys[rank[lane]] = keys[lane];
  }
  BARRIER;
  EACH_LANE {
    const int slot = lane * GROUP + item;
    const Key key = tile.keys[slot];
    to[lane] = offsets[DIGIT(key)] + slot;
    if (slot < size) ((global Key *)keys_out)[to[lane]] = key;
  }
  for (int word = 0; word < WORDS; word++) {
    Word words[LANES];
    global const Word *in = (global const Word *)values_in + (first + own) * WORDS + word;
    EACH_LANE words[lane] = own + lane * WARP < size ? in[lane * WARP * WORDS] : (Word)0;
    BARRIER;
    EACH_LANE tile.words[rank[lane]] = words[lane];
    BARRIER;
    EACH_LANE if (lane * GROUP + item < size)
      ((global Word *)values_out)[(long)to[lane] * WORDS + word] = tile.words[lane * GROUP + item];
  }
}
]=]

local UNSIGNED = { "uchar", "ushort", [4] = "uint", [8] = "ulong", [16] = "uint4" } -- by size
local INFINITY = { half = "0x7c00", float = "0x7f800000", double = "0x7ff0000000000000" }
local MOST_WORDS = 16384 -- that an item moves alone: llvmpipe ends a kernel's loops after 65,535 turns

---@param device lucl.Device
---@param key_type string a scalar one
---@param key_size integer
---@param value_size integer 0 for no values
---@param place_type "uint"|"ulong"
---@return lucl.Work
function radix.new(device, key_type, key_size, value_size, place_type)
  local word_size = math.min(value_size & -value_size, 16) -- the largest that divides it
  local parts = { Key = UNSIGNED[key_size], Word = UNSIGNED[word_size] or "uchar", Place = place_type }
  parts.words, parts.infinity = value_size // math.max(word_size, 1), INFINITY[key_type] or 0
  local shape = work.new(device, "sort", math.max(key_size, word_size))
  shape:fit_tile(device, math.max(key_size, word_size))
  shape.most_steps = 1
  if shape.group < radix.DIGITS then
    shape.group, shape.most_steps = 1, math.max(MOST_WORDS // shape.lanes // math.max(parts.words, 1), 1)
  end
  local source = COMMON .. (shape.group == 1 and ALONE or group_source(device) .. TOGETHER)
  shape.source = templates.macros(shape) .. templates.fill(source, parts)
  return shape
end

return radix
