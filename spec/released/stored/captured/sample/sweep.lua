-- Launch 1 of sample, captured from: ./arguments
-- It ran on pthread-skylake-avx512-AMD EPYC. To tune it: lucl sweep sweep.lua
local cl = require "lucl"

local folder = debug.getinfo(1, "S").source:match "^@(.*/)" or ""
local options = { "-DSCALE=2", "-cl-mad-enable" }
local function load(name, type) return cl.load(folder .. name, { type = type }) end

local to = load("to.npy", "uchar")
local from = load("from.npy", "uchar")

return {
  name = "sample",
  file = folder .. "kernel.cl",
  options = options,
  params = { -- Each is also a define, so add the kernel's own here.
    GROUP_X = { 1, 8 },
    GROUP_Y = { 1, 2, 4 },
  },
  where = function(p) return p.GROUP_X * p.GROUP_Y >= 1 and p.GROUP_X * p.GROUP_Y <= 1024 end,
  baseline = { GROUP_X = 4, GROUP_Y = 2 }, -- As captured.
  kernel = "sample",
  range = function(p) return { 8, 4, local_size = { p.GROUP_X, p.GROUP_Y } } end,
  args = {
    { to, channel = "unorm_int8", height = 4, order = "rgba", width = 8 }, -- to
    { from, channel = "unorm_int8", height = 4, order = "rgba", width = 8 }, -- from
    { addressing_mode = "clamp_to_edge", filter_mode = "nearest", normalized_coords = false }, -- how
  },
  expect = {
    [to] = load("to.expected.npy", "uchar"),
  },
  reset = true, -- Every run starts from the captured data.
}
