-- What one point of the axes costs, and how often two sweeps of one kernel pass `lucl diff`.
-- Usage: sizes.lua [SIZES [SWEEPS]]
local cl = require "lucl"
local diff = require "lucl.report.diff"
local text = require "lucl.text"
local uv = require "luv"

local count, repeats = math.tointeger(tonumber(arg[1])) or 100, math.tointeger(tonumber(arg[2])) or 8

---@param sizes integer[]
---@param each integer[]
---@return lucl.Results
---@return number seconds
local function sweep(sizes, each)
  local began = uv.hrtime()
  local results = cl.sweep {
    source = [[kernel void twice(global float *y, global const float *x) {
      for (int i = get_global_id(0) * EACH, j = 0; j < EACH; j++) y[i + j] = 2 * x[i + j];
    }]],
    params = { EACH = each },
    axes = { n = sizes },
    range = function(p)
      return { p.n // p.EACH, local_size = 64 }
    end,
    args = function(p)
      return { cl.array("float", p.n), cl.array("float", p.n):fill(1) }
    end,
    expect = function(p)
      return { y = cl.array("float", p.n):fill(2) }
    end,
    quiet = true,
  }
  return results, (uv.hrtime() - began) / 1e9
end

local sizes = cl.array("int", count):iota(1024, 256):totable()
sweep({ 1024 }, { 1, 4 }) -- fills the compiler's cache
local lines = {}
for _, each in ipairs { { 1 }, { 1, 4 } } do
  local _, seconds = sweep(sizes, each)
  table.insert(lines, { "a size with " .. text.plural(#each, "configuration"), text.seconds(seconds / count) })
end

local runs, total, pairs_of, unsure, slower = {}, 0, 0, 0, 0
for i = 1, repeats do
  local results, seconds = sweep({ 1 << 18 }, { 1, 4 })
  for _, earlier in ipairs(runs) do
    local found = diff.compare(earlier, results, {})
    pairs_of, unsure, slower = pairs_of + 1, unsure + found.unsure, slower + found.regressions
  end
  runs[i], total = results, total + seconds
end
table.insert(lines, { "a sweep of one size", text.seconds(total / repeats) })
table.insert(lines, { ("of %d diffs: unsure, slower"):format(pairs_of), unsure .. ", " .. slower })
print(("%d sizes on %s"):format(count, cl.device().name))
print(text.table(lines, "lr"))
