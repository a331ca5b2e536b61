-- OpenCL C by which the items of a work-group scan their values together.
local drivers = require "lucl.drivers"

-- A warp is 32 consecutive items. In PTX its items exchange registers; elsewhere they go through local memory.
-- It needs a type Sum, an associative JOIN(earlier, later), and the IDENTITY of that.
local SOURCE = [[
#define WARP (GROUP < 32 ? GROUP : 32)
#define WARPS (GROUP / WARP)
typedef union { Sum sum; uint words[2]; } Bits;
#define EACH_WORD _Pragma("unroll") for (int word = 0; word < (int)sizeof(Sum) / 4; word++)

// Joins the values of the items before this one. `*total` gets those of all. `room` has a place for each item.
static inline Sum group_scan(Sum value, Sum *total, local Sum *room) {
#if GROUP == 1
  *total = value;
  return IDENTITY;
#else
  const int item = get_local_id(0), place = item % WARP;
#if HAS_PTX
  _Pragma("unroll") for (int distance = 1; distance < WARP; distance *= 2) {
    Bits bits = {value};
    EACH_WORD __asm__ volatile("shfl.sync.up.b32 %0, %0, %1, 0, -1;" : "+r"(bits.words[word]) : "r"(distance));
    if (place >= distance) value = JOIN(bits.sum, value);
  }
  room[item] = value;
#else
  room[item] = value;
  BARRIER;
  if (item < WARPS)
    for (int at = item * WARP + 1; at < (item + 1) * WARP; at++) room[at] = JOIN(room[at - 1], room[at]);
#endif
  BARRIER;
  Sum before = IDENTITY, all = IDENTITY;
  _Pragma("unroll") for (int warp = 0; warp < WARPS; warp++) {
    if (warp == item / WARP) before = all;
    all = JOIN(all, room[warp * WARP + WARP - 1]);
  }
  if (place > 0) before = JOIN(before, room[item - 1]);
  *total = all;
  BARRIER;
  return before;
#endif
}
]]

---@param device lucl.Device
---@return string source that defines group_scan
return function(device)
  return ("#define HAS_PTX %d\n"):format(drivers.compiles_to_ptx(device) and 1 or 0) .. SOURCE
end
