-- `q:histogram`: how many values lie in each of some equal bins. The device compares values with the edges themselves,
-- so that one near an edge falls as it does in NumPy.
local drivers = require "lucl.drivers"
local edges = require "lucl.algorithms.edges"
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"
local results = require "lucl.compute.results"
local tables = require "lucl.tables"
local templates = require "lucl.compute.templates"
local work = require "lucl.compute.work"

---@class lucl.HistogramOptions: lucl.ComputeOptions
---@field bins? integer
---@field min? number
---@field max? number

local MOST_BINS = 1 << 24
local LOCAL_BINS = 4096 -- 16 KiB, and OpenCL promises 32
local FINITE = options.number("a finite number", function(n)
  return math.abs(n) < math.huge
end)
local BINS = options.number("a whole number from 1 to " .. MOST_BINS, function(n)
  return n >= 1 and n <= MOST_BINS and n % 1 == 0
end)
local RULES = tables.copy(operands.RULES, { bins = BINS, min = FINITE, max = FINITE })

-- A group counts in local memory, if the bins fit there. A count has 64 bits and an atomic only 32, so `add` carries.
local SOURCE = [[
typedef $Edge Edge;
#define LOCAL_BINS $localbins
static inline void add(global uint *out, int bin, uint amount, long count) {
  if (count <= UINT_MAX) atomic_add(out + 2 * bin + $low, amount); // quicker, since nothing waits for its result
  else if (atomic_add(out + 2 * bin + $low, amount) + amount < amount) atomic_inc(out + 2 * bin + 1 - $low);
}
// Arithmetic guesses the bin. Where the edges disagree, a search finds it.
static inline int bin_of(Edge value, global const Edge *edges, int bins, Edge least, $Real scale) {
  int bin = (int)fmin(($Real)(($Distance)value - ($Distance)least) * scale, ($Real)(bins - 1));
  if ((edges[bin] <= value) & (value < edges[bin + 1])) return bin;
  bin = 0;
  for (int above = bins; above - bin > 1;) {
    const int middle = (bin + above) / 2;
    if (edges[middle] <= value) bin = middle; else above = middle;
  }
  return bin;
}
#define COUNT(value) if ((value >= least) & (value <= most)) { \
    const int bin = bin_of(value, edges, bins, least, scale); \
    if (bins > LOCAL_BINS) add(out, bin, 1, count); else if (GROUP == 1) counts[bin]++; else atomic_inc(counts + bin); \
  }
#define EACH_BIN for (int bin = item; bin < (bins > LOCAL_BINS ? 0 : bins); bin += GROUP)
KERNEL histogram(global void *out, global const void *all_edges, int bins, $Real scale, PARAMETERS) {
  FIND_SPAN;
  local uint counts[LOCAL_BINS];
  global const Edge *edges = all_edges;
  const Edge least = edges[0], most = edges[bins];
  EACH_BIN counts[bin] = 0;
  BARRIER;
  WHILE_LANES_FIT {
    Edge values[LANES];
    EACH_LANE values[lane] = VALUE(at + lane * GROUP) $bias;
    EACH_LANE COUNT(values[lane]);
  }
  for (; at < end; at += GROUP) {
    const Edge value = VALUE(at) $bias;
    COUNT(value);
  }
  BARRIER;
  EACH_BIN {
    if (get_num_groups(0) == 1) ((global long *)out)[bin] = counts[bin];
    else if (counts[bin]) add(out, bin, counts[bin], count);
  }
}
]]

---@type lucl.KernelKind
local KIND = {
  takes_scalars = true,
  write = function(kernel, device)
    local is_real = operands.is_real(kernel.value_type)
    local edge, low = is_real and kernel.value_type or "long", device.endian_little and 0 or 1
    local parts = { Edge = edge, Distance = is_real and edge or "ulong", Real = is_real and edge or "float", low = low }
    parts.bias = kernel.value_type == "ulong" and "^ 1UL << 63" or ""
    parts.localbins = LOCAL_BINS
    local shape = work.new(device, "histogram", 4)
    -- llvmpipe allows 65,535 turns in all, and the search for one value's bin may take 24.
    if drivers.limits_loop_turns(device) then shape.most_steps = 2048 // shape.lanes end
    return templates.fill(SOURCE, parts), shape
  end,
}

---The range that the options give, or else the data.
---@param q lucl.Queue
---@param text string
---@param inputs lucl.Inputs
---@param settings lucl.HistogramOptions
---@param kernel lucl.ExpressionKernel
---@param count integer
---@return number, number
local function range_of(q, text, inputs, settings, kernel, count)
  local function limit(operation, if_empty)
    if settings[operation] or count == 0 then return (settings[operation] or if_empty) + 0.0 end
    local found = q:reduce(operation, text, inputs, { count = count, name = settings.name })
    if not FINITE.accepts(found) then
      errors.raise("histogram: the data's %s is %s, so give `min` and `max`", operation, found)
    end
    return edges.as_double(found, kernel.value_type)
  end
  local least = limit("min", settings.max and settings.max - 1 or 0)
  local most = limit("max", least + 1)
  if least > most then errors.raise("histogram: `min` is %s, which is above `max`, %s", least, most) end
  return least, most
end

---The edges on the device. Those of the last call are kept.
---@param q lucl.Queue
---@param kernel lucl.ExpressionKernel
---@param ... any for `edges.of`, after the type
---@return lucl.Buffer
---@return number scale bins in a unit
local function upload_edges(q, kernel, ...)
  local kept, data_type = work.kept(q, "edges"), kernel.data_type or kernel.value_type
  local key = ("%s %d %a %a %s"):format(data_type, ...)
  if kept.key ~= key then
    local array, scale = edges.of(data_type, ...)
    kept.edges, kept.scale, kept.key = work.quietly(q, "buffer", array), scale, key
  end
  return kept.edges, kept.scale
end

---@param q lucl.Queue
---@param text string|lucl.Elements
---@param inputs lucl.Inputs|lucl.HistogramOptions|nil
---@param settings lucl.HistogramOptions?
---@return lucl.Elements
return function(q, text, inputs, settings)
  errors.expect(q, "queue", "what histogram is called on (with ':')")
  text, inputs, settings = operands.expression_or_elements("histogram", RULES, text, inputs, settings)
  local into, stored = settings.into, results.chosen_type("histogram", settings) or "long"
  local bins = math.tointeger(settings.bins) or into and #into > 0 and #into or 10
  results.check("histogram", into, bins)
  operands.check_type(stored, q.device, "histogram: the result's type")
  if bins > MOST_BINS then errors.raise("histogram: `into` is longer than the most bins, %d", MOST_BINS) end
  local kernel = kernels.get(q, { what = "histogram", kind = KIND, text = text }, inputs)
  local arguments <close> = operands.upload(q, kernel, inputs, settings.count)
  results.check_counts("histogram", stored, arguments.count)
  local least, most = range_of(q, text, inputs, settings, kernel, arguments.count)
  local from_data = not (settings.min or settings.max) and arguments.count > 0
  local limits, scale = upload_edges(q, kernel, bins, least, most, from_data)

  local counts = results.target(q, stored == "long" and into or nil, "long", bins, arguments)
  -- A group that is alone, and counts in local memory, writes every bin itself.
  local fits = arguments.count > 0 and bins <= LOCAL_BINS and #limits > bins
  work.order(q)
  if not fits or kernel.work:divide(arguments.count) > 1 then q:fill(counts, 0) end
  if arguments.count > 0 and #limits > 1 then
    kernel:launch(q, "histogram", settings.name, arguments, counts, limits, #limits - 1, scale)
  end
  work.order(q)
  if stored ~= "long" then
    local longs <close> = counts
    counts = q:compute("x", { x = longs }, { type = stored, name = settings.name }) --[[@as lucl.Buffer]]
  end
  return results.deliver(q, counts, into, arguments)
end
