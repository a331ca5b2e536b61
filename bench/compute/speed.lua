-- Arithmetic on floats in buffers: each kernel's share of the device's peak, and each call by the host's clock
-- beside PyOpenCL's arrays and, where it has the GPU, PyTorch.
local cl = require "lucl"
local json = require "lucl.json"
local statistics = require "lucl.statistics"
local text = require "lucl.text"

local python, q = arg[1], cl.queue()
local count = q.device.type == "cpu" and 1 << 22 or 1 << 26 -- PyOpenCL takes minutes for the larger on a CPU
local repeats = q.device.type == "cpu" and 9 or 200
local x, y = q:buffer(cl.array("float", count):random(1)), q:buffer(cl.array("float", count):random(2))
local same, out = q:compute("x", { x = x }), q:buffer("float", count)

local CALLS = {
  {
    name = "sum",
    arrays = 1,
    run = function()
      assert(q:reduce("sum", x) > 0)
    end,
  },
  {
    name = "2*x + y*y",
    arrays = 3,
    run = function()
      q:compute("2*x + y*y", { x = x, y = y }, { into = out })
      q:finish()
    end,
  },
  {
    name = "allclose",
    arrays = 2,
    run = function()
      assert(q:allclose(x, same))
    end,
  },
}

local peak = q:peak().bandwidth
for _, call in ipairs(CALLS) do
  local walls, kernels = {}, {}
  call.run()
  for i = 1, repeats do
    local began = cl.now()
    call.run()
    walls[i] = cl.now() - began
  end
  for i = 1, repeats do
    kernels[i] = cl.record(call.run).commands[1].duration
  end
  call.wall, call.kernel = statistics.median(walls), statistics.median(kernels)
end

local pipe <close> =
  assert(io.popen(("%s bench/compute/peers.py %d %d %s"):format(python, count, repeats, q.device.type)))
local peers = assert(json.decode(pipe:read "a"))
local rows = { { "", "kernel", "of peak", "lucl", "PyOpenCL", "/ lucl", "PyTorch", "/ lucl" } }
for _, call in ipairs(CALLS) do
  local share = ("%.0f%%"):format(100 * 4 * count * call.arrays / call.kernel / peak)
  local row = { call.name, text.seconds(call.kernel), share, text.seconds(call.wall) }
  for _, peer in ipairs { peers.pyopencl, peers.torch } do
    table.insert(row, text.seconds(peer[call.name]))
    table.insert(row, ("%.2f"):format(peer[call.name] / call.wall))
  end
  table.insert(rows, row)
end
print(("%s, peak %s, medians of %d"):format(q.device.name, text.rate(peak, "B/s"), repeats))
print(text.table(rows, "lrrrrrrr"))
