-- What a launch costs the host.
local cl = require "lucl"
local measure = dofile "bench/core/measure.lua"

local LAUNCHES = 2000
local ITEMS = 256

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
