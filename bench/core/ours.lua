-- The lucl side of bench/core/run.lua.
local cl = require "lucl"

local LAUNCHES, REPEATS, ITEMS, ELEMENTS, BYTES = 2000, 9, 256, 1000000, 256 << 20

local function measure(name, action, count)
  action()
  local times = {}
  for i = 1, REPEATS do
    collectgarbage()
    local start = cl.now()
    action()
    times[i] = cl.now() - start
  end
  table.sort(times)
  print(name, times[REPEATS // 2 + 1] / (count or 1))
end

local q = cl.queue()
local kernel = q:build([[kernel void scale(global float *y, global const float *x, float a, int n) {
  int i = get_global_id(0); if (i < n) y[i] = a * x[i]; }]]):kernel()
local x, y = q:buffer("float", ITEMS), q:buffer("float", ITEMS)

-- All four arguments change each time, so that none is skipped as already set.
measure("run", function()
  for i = 1, LAUNCHES do
    q:run(kernel, ITEMS, y, x, i, i)
    x, y = y, x
  end
  q:finish()
  collectgarbage() -- the events' release counts too
end, LAUNCHES)
measure("submit", function()
  for i = 1, LAUNCHES do
    q:submit(kernel, ITEMS, y, x, i, i)
    x, y = y, x
  end
  q:finish()
end, LAUNCHES)
measure("wait", function()
  for _ = 1, LAUNCHES // 4 do
    q:run(kernel, ITEMS, y, x, 1, 1):wait()
  end
end, LAUNCHES // 4)

local array = cl.array("float", ELEMENTS):iota(0.5)
do
  local values = array:totable()
  measure("from_table", function()
    return cl.array("float", values)
  end, ELEMENTS)
end
measure("to_table", function()
  return array:totable()
end, ELEMENTS)

local large = q:buffer("uchar", BYTES)
for _, prefix in ipairs { "", "pinned_" } do
  local host <close> = (prefix == "" and cl.array("uchar", BYTES) or q:pinned("uchar", BYTES)):fill(1)
  measure(prefix .. "upload", function()
    q:write(large, host)
  end)
  measure(prefix .. "download", function()
    q:read(large, { into = host })
  end)
end
