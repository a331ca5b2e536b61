-- Launch 1 of values, captured from: ./arguments
-- It ran on pthread-skylake-avx512-AMD EPYC. To tune it: lucl sweep sweep.lua
local cl = require "lucl"

local folder = debug.getinfo(1, "S").source:match "^@(.*/)" or ""
local options = { "-DSCALE=2", "-cl-mad-enable" }
local program = cl.queue():build_file(folder .. "kernel.cl", { options = options }) -- for its structs
local function load(name, type) return cl.load(folder .. name, { type = type }) end

local end_ = load("end_.npy", "float")
local cl_ = load("cl_.npy", "float")
local bodies = load("bodies.npy", program:type("Body"))
local bytes = load("bytes.npy", "uchar")

return {
  name = "values",
  file = folder .. "kernel.cl",
  options = options,
  params = { -- Each is also a define, so add the kernel's own here.
    GROUP_X = { 6, 12 },
  },
  baseline = { GROUP_X = 0 }, -- As captured: 0 lets the driver choose.
  kernel = "values",
  range = function(p) return { 12, offset = { 4 }, local_size = p.GROUP_X > 0 and { p.GROUP_X } or nil } end,
  args = {
    end_, -- end
    cl_, -- cl
    0.1, -- by
    3298534883328, -- large
    { 1, 200 }, -- pair
    { ["end"] = { 4, 5 }, flag = 6, position = { 1.0, 2.0, 0.1 } }, -- body
    bodies,
    cl.null, -- absent
    cl.as("uint", 1069547520), -- either
    bytes,
  },
  expect = {
    [end_] = load("end_.expected.npy", "float"),
    [bodies] = load("bodies.expected.npy", program:type("Body")),
  },
  reset = true, -- Every run starts from the captured data.
}
