-- The kernels behind `q:scan` and `q:select`, which join the TERM of each element with those of all before it.
--
-- A group takes its span of elements in tiles, which fit in local memory. It needs the total of earlier spans. Either
-- two kernels find those beforehand, which reads the input twice, or each span is one tile and groups wait for others.
local core = require "lucl.core"
local group_source = require "lucl.algorithms.group"
local templates = require "lucl.compute.templates"
local work = require "lucl.compute.work"

local prefixes = {}

-- `carry` runs over many tiles, so for a real sum `lost` collects what each addition rounds away.
local CARRY = [[
#if ROUNDS
#define CARRIED(value) (carry + (lost + (value)))
#define CARRY(value) do { \
    const Sum sum = carry + value, taken = sum - carry, error = (carry - (sum - taken)) + (value - taken); \
    lost += isfinite(error) ? error : 0; \
    carry = sum; \
  } while (0)
#else
#define CARRIED(value) JOIN(carry, value)
#define CARRY(value) carry = JOIN(carry, value)
#endif
]]

-- The second kernel turns the spans' totals into running ones.
local TOTALS = [[
KERNEL $name_totals(global Sum *totals, PARAMETERS) {
  FIND_SPAN;
  local Sum room[GROUP];
  Sum carry = IDENTITY, lost = 0, total;
  WHILE_LANES_FIT {
    Sum own = IDENTITY;
    EACH_LANE own = JOIN(own, TERM(at + lane * GROUP));
    CARRY(own);
  }
  for (; at < end; at += GROUP) {
    const Sum term = TERM(at);
    CARRY(term);
  }
  group_scan(CARRIED(IDENTITY), &total, room);
  if (item == 0) totals[get_group_id(0)] = total;
}
KERNEL $name_carry(global Sum *totals, long count) {
  local Sum room[GROUP];
  Sum carry = IDENTITY, lost = 0, total;
  for (long first = 0; first < count; first += GROUP) {
    const long at = first + get_local_id(0);
    const Sum own = at < count ? totals[at] : IDENTITY, before = group_scan(own, &total, room);
    if (at < count) totals[at] = CARRIED(JOIN(before, own));
    CARRY(total);
  }
}
]]

-- The board is global memory, where each group posts its tile's total. Its next level has the total of every GROUP
-- tiles, and so on. A group waits for the entries before its own at each level, and adds them up. Which those are never
-- depends on timing, so sums repeat. Each 32 bits of an entry are stored with the call's number, which shows that they
-- have arrived. So the board needs no clearing and no fence.
--
-- The wait ends: tiles are dealt by a counter, so every earlier one has started, and none waits for a later one.
local BOARD = [[
#define WORDS (sizeof(Sum) / 4)
static inline uint take_tile(global uint *counter, local uint *tile) {
  if (get_local_id(0) == 0) {
    *tile = atomic_inc(counter);
    if (*tile == get_num_groups(0) - 1) atomic_xchg(counter, 0);
  }
  BARRIER;
  return *tile;
}
static inline void post(volatile global ulong *entry, Sum total, uint call) {
  const Bits bits = {total};
  if (get_local_id(0) == 0) EACH_WORD entry[word] = upsample(call, bits.words[word]);
}
static inline Sum await(volatile global ulong *entry, uint call) {
  Bits bits;
  EACH_WORD {
    ulong seen;
    do seen = entry[word]; while (seen >> 32 != call);
    bits.words[word] = (uint)seen;
  }
  return bits.sum;
}
static inline Sum total_before(uint tile, Sum total, volatile global ulong *board, uint call, local Sum *room) {
  const uint item = get_local_id(0);
  Sum before = IDENTITY, part;
  bool is_last = true;
  for (uint entries = get_num_groups(0); tile > 0; entries = entries / GROUP + 1) {
    const uint place = tile % GROUP;
    group_scan(item < place ? await(board + WORDS * (tile - place + item), call) : IDENTITY, &part, room);
    before = JOIN(part, before);
    board += WORDS * entries;
    tile /= GROUP;
    is_last &= place == GROUP - 1;
    if (is_last) post(board + WORDS * tile, JOIN(before, total), call);
  }
  return before;
}
]]

-- An item reads and writes elements that are GROUP apart, but scans consecutive ones. Local memory reorders them.
local MAIN = [[
#define EACH_ELEMENT(statement) \
  if (size == TILE) { \
    EACH_LANE { const long at = first + item + lane * GROUP; statement; } \
  } else { \
    EACH_LANE { const long at = first + item + lane * GROUP; if (lane * GROUP < size - item) { statement; } } \
  }
KERNEL $name(global void *out, global void *totals, uint call, PARAMETERS) {
  local Sum tile[TILE], room[GROUP];
  const int item = get_local_id(0);
  Sum carry = IDENTITY, lost = 0, total;
#if WAITS
  local uint taken;
  const long group = take_tile(totals, &taken);
  global ulong *board = (global ulong *)totals + 1;
#else
  const long group = get_group_id(0);
  if (group > 0) carry = ((global const Sum *)totals)[group - 1];
#endif
  const long end = min((group + 1) * span, count);
  $prepare;
  for (long first = group * span; first < end; first += TILE) {
    const int size = min(end - first, (long)TILE);
    Sum terms[LANES], own = IDENTITY;
    Value values[LANES];
    EACH_LANE {
      terms[lane] = IDENTITY;
      values[lane] = 0;
    }
    EACH_ELEMENT(terms[lane] = TERM(at); HOLD)
    EACH_LANE tile[lane * GROUP + item] = terms[lane];
    BARRIER;
    EACH_LANE own = JOIN(own, tile[item * LANES + lane]);
    const Sum before = group_scan(own, &total, room);
#if WAITS
    post(board + WORDS * group, total, call);
#endif
    own = IDENTITY;
    EACH_LANE {
      const Sum through = JOIN(own, tile[item * LANES + lane]);
      tile[item * LANES + lane] = JOIN(before, IS_EXCLUSIVE ? own : through);
      own = through;
    }
#if WAITS
    carry = total_before(group, total, board, call, room);
#endif
    BARRIER;
    EACH_ELEMENT(const Sum prefix = CARRIED(tile[lane * GROUP + item]); EMIT)
    if (WAITS) break; // Knowing that there is one tile saves the compiler registers.
    CARRY(total);
  }
}
]]

---@class lucl.Prefixes what the kernels do, as OpenCL C
---@field name string the main kernel's
---@field sum string the type in which terms are joined, of 4 or 8 bytes
---@field join string of `a` and a later `b`
---@field identity string
---@field term string of the element `at`
---@field prepare string a statement that each item runs first
---@field hold string a statement that may set `values[lane]` from `at` and `terms[lane]`
---@field emit string a statement that writes the result for `at`, given its `prefix`
---@field exclusive integer 1 to leave an element out of its own prefix, or 0
---@field rounds integer 1 for a sum of reals, or 0
---@field waits integer 1 to wait for earlier groups, or 0

local DEFINITIONS = [[
typedef $sum Sum;
static inline Sum JOIN(Sum a, Sum b) { return $join; }
#define IDENTITY ((Sum)($identity))
#define TERM(at) ((Sum)($term))
#define HOLD $hold
#define EMIT $emit
#define IS_EXCLUSIVE $exclusive
#define ROUNDS $rounds
#define WAITS $waits
]]

---@param kernel lucl.ExpressionKernel
---@param device lucl.Device
---@param parts lucl.Prefixes
---@return string source
---@return lucl.Work
function prefixes.write(kernel, device, parts)
  local size = core.builtin_sizes[parts.sum]
  local shape = work.new(device, parts.name == "scan" and "scan" or "select", size)
  shape:fit_tile(device, size)
  if shape.group < 32 then parts.waits = 0 end
  kernel.partial = parts.waits == 0 and parts.sum or nil -- With none, the groups use the board.
  if parts.waits == 1 then shape.most_steps = 1 end
  local source = DEFINITIONS .. group_source(device) .. CARRY .. (parts.waits == 1 and BOARD or TOTALS) .. MAIN
  return templates.fill(source, parts --[[@as table]]), shape
end

---Enqueues the kernels that find, for each span, the total up to its end.
---@param q lucl.Queue
---@param kernel lucl.ExpressionKernel
---@param entry string the main kernel's name
---@param name string?
---@param arguments lucl.Uploaded
---@return lucl.Buffer totals
---@return integer groups
function prefixes.totals(q, kernel, entry, name, arguments)
  local groups = kernel.work:divide(arguments.count)
  work.check_groups(q, kernel.call.what, groups)
  local totals = work.partials(q, kernel.partial, groups)
  kernel:launch(q, entry .. "_totals", name, arguments, totals)
  if groups > 1 then kernel.work:launch(q, entry .. "_carry", name, 1, totals, groups) end
  return totals, groups
end

---Enqueues a scan's kernels.
---@param q lucl.Queue
---@param kernel lucl.ExpressionKernel
---@param name string?
---@param arguments lucl.Uploaded
---@param out lucl.Buffer
function prefixes.scan(q, kernel, name, arguments, out)
  local groups = kernel.work:divide(arguments.count)
  if kernel.partial then
    local totals = groups > 1 and prefixes.totals(q, kernel, "scan", name, arguments) or core.public.null
    return kernel:launch(q, "scan", name, arguments, out, totals, 0)
  end
  local kept, size = work.kept(q, "board"), 4 * groups + 64
  if not kept.board or #kept.board < size or kept.calls == 0xffffffff then
    kept.board, kept.calls = work.quietly(q, "buffer", "ulong", 2 * size), 0
  end
  kept.calls = kept.calls + 1
  kernel:launch(q, "scan", name, arguments, out, kept.board, kept.calls)
end

return prefixes
