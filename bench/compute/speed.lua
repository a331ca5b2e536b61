-- Arithmetic and algorithms: each call's kernels as a share of the device's peak, and the call by the host's clock
-- beside PyOpenCL's arrays and, where it has the GPU, PyTorch. Usage: speed.lua PYTHON [COUNT...]
local cl = require "lucl"
local json = require "lucl.json"
local statistics = require "lucl.statistics"
local text = require "lucl.text"

local python, q = arg[1], cl.queue()
local on_cpu = q.device.type == "cpu"
local counts = arg[2] and { table.unpack(arg, 2) } or { on_cpu and 1 << 22 or 1 << 26, 1000 }
local peak = q:peak().bandwidth

local function measure(call, repeats)
  local walls, kernels = {}, {}
  call.check(call.run(q))
  for i = 1, repeats do
    local began = cl.now()
    call.run(q)
    walls[i] = cl.now() - began
  end
  for i = 1, 9 do
    kernels[i] = 0
    for _, command in ipairs(cl.record(call.run, q).commands) do
      if command.kind == "kernel" then kernels[i] = kernels[i] + command.duration end
    end
  end
  return statistics.median(walls), statistics.median(kernels)
end

for _, count in ipairs(counts) do
  count = math.tointeger(count)
  local repeats = on_cpu and count > 1 << 16 and 9 or 50
  local command = ("%s bench/compute/peers.py %d %d %s"):format(python, count, repeats, q.device.type)
  local pipe <close> = assert(io.popen(command))
  local peers = assert(json.decode(pipe:read "a"))
  local rows = { { "", "kernels", "of peak", "lucl", "PyOpenCL", "/ lucl", "PyTorch", "/ lucl" } }
  for _, call in ipairs(dofile "bench/compute/calls.lua"(q, count)) do
    local wall, kernels = measure(call, repeats)
    local share = ("%.0f%%"):format(100 * 4 * count * call.arrays / kernels / peak)
    local row = { call.name, text.seconds(kernels), share, text.seconds(wall) }
    for _, peer in ipairs { peers.pyopencl, peers.torch or {} } do
      table.insert(row, peer[call.name] and text.seconds(peer[call.name]) or "")
      table.insert(row, peer[call.name] and ("%.2f"):format(peer[call.name] / wall) or "")
    end
    table.insert(rows, row)
  end
  print(("%s, peak %s, %d elements, medians of %d"):format(q.device.name, text.rate(peak, "B/s"), count, repeats))
  print(text.table(rows, "lrrrrrrr"))
end
