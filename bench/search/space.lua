-- Builds a space of 4 million combinations, beside Kernel Tuner. Usage: space.lua PYTHON
-- Each way runs in a process of its own. Memory is how far the process's peak rises while the space is built.
local Space = require "lucl.search.space"
local text = require "lucl.text"
local uv = require "luv"

local REPEATS = 5

-- A tiled matrix product. space.py has the same values and rules.
local PARAMS = {
  TILE_M = { 16, 32, 64, 128, 256 },
  TILE_N = { 16, 32, 64, 128, 256 },
  TILE_K = { 8, 16, 32, 64 },
  GROUP_M = { 4, 8, 16, 32, 64 },
  GROUP_N = { 4, 8, 16, 32, 64 },
  LOAD_M = { 8, 16, 32, 64, 128 },
  LOAD_N = { 8, 16, 32, 64, 128 },
  VECTOR_M = { 1, 2, 4, 8 },
  VECTOR_N = { 1, 2, 4, 8 },
  LOCAL_A = { 0, 1 },
  LOCAL_B = { 0, 1 },
}

-- stylua: ignore
local RULES = {
  function(p) return p.GROUP_M * p.GROUP_N <= 1024 end,
  function(p) return p.TILE_M % (p.GROUP_M * p.VECTOR_M) == 0 end,
  function(p) return p.TILE_N % (p.GROUP_N * p.VECTOR_N) == 0 end,
  function(p) return p.TILE_M % (p.LOAD_M * p.VECTOR_M) == 0 end,
  function(p) return p.TILE_N % (p.LOAD_N * p.VECTOR_N) == 0 end,
  function(p) return p.TILE_K * p.LOAD_M % (p.GROUP_M * p.GROUP_N) == 0 end,
  function(p) return p.TILE_K * p.LOAD_N % (p.GROUP_M * p.GROUP_N) == 0 end,
  function(p) return p.TILE_K * (p.LOCAL_A * p.TILE_M + p.LOCAL_B * p.TILE_N) <= 512 end,
}

local WHERES = {
  list = RULES,
  one = function(p)
    return p.GROUP_M * p.GROUP_N <= 1024
      and p.TILE_M % (p.GROUP_M * p.VECTOR_M) == 0
      and p.TILE_N % (p.GROUP_N * p.VECTOR_N) == 0
      and p.TILE_M % (p.LOAD_M * p.VECTOR_M) == 0
      and p.TILE_N % (p.LOAD_N * p.VECTOR_N) == 0
      and p.TILE_K * p.LOAD_M % (p.GROUP_M * p.GROUP_N) == 0
      and p.TILE_K * p.LOAD_N % (p.GROUP_M * p.GROUP_N) == 0
      and p.TILE_K * (p.LOCAL_A * p.TILE_M + p.LOCAL_B * p.TILE_N) <= 512
  end,
}

if WHERES[arg[1]] then
  local peak, began = uv.getrusage().maxrss, uv.hrtime()
  local space = Space.new { params = PARAMS, where = WHERES[arg[1]] }
  return print(#space, (uv.hrtime() - began) * 1e-9, (uv.getrusage().maxrss - peak) * 1024)
end

local ways = {
  { "Kernel Tuner", arg[1] .. " " .. arg[0]:gsub("lua$", "py") },
  { "lucl, a list of functions", ("%s %s list"):format(arg[-1], arg[0]) },
  { "lucl, all rules in one function", ("%s %s one"):format(arg[-1], arg[0]) },
}
for turn = 1, REPEATS do
  for _, way in ipairs(ways) do
    local pipe <close> = assert(io.popen(way[2]))
    way.times = way.times or {}
    way.valid, way.times[turn], way.memory = pipe:read("n", "n", "n")
    assert(way.valid and way.valid == ways[1].valid, "the spaces differ")
  end
end
local rows = { { "", "time", "Kernel Tuner's over it", "memory" } }
for _, way in ipairs(ways) do
  table.sort(way.times)
  way.time = way.times[(REPEATS + 1) // 2]
  rows[#rows + 1] = { way[1], text.seconds(way.time), ("%.1f"):format(ways[1].time / way.time), text.bytes(way.memory) }
end
local combinations = #Space.new { params = PARAMS }
print(
  ("%s combinations, %s valid; median of %d runs"):format(text.count(combinations), text.count(ways[1].valid), REPEATS)
)
print(text.table(rows, "lrrr"))
