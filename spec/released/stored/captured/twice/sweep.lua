-- Launch 1 of twice, captured from: ./arguments
-- It ran on pthread-skylake-avx512-AMD EPYC. To tune it: lucl sweep sweep.lua
local cl = require "lucl"

local folder = debug.getinfo(1, "S").source:match "^@(.*/)" or ""
local options = { "-DSCALE=2", "-cl-mad-enable" }
local function load(name, type) return cl.load(folder .. name, { type = type }) end

local a = load("a.npy", "float")

return {
  name = "twice",
  file = folder .. "kernel.cl",
  options = options,
  params = { -- Each is also a define, so add the kernel's own here.
    GROUP_X = { 8, 16 },
  },
  baseline = { GROUP_X = 0 }, -- As captured: 0 lets the driver choose.
  kernel = "twice",
  range = function(p) return { 16, local_size = p.GROUP_X > 0 and { p.GROUP_X } or nil } end,
  args = {
    a,
    a, -- b
  },
  expect = {
    [a] = load("a.expected.npy", "float"),
  },
  reset = true, -- Every run starts from the captured data.
}
