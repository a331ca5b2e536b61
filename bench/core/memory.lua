-- Whether dropped buffers and events are let go in time: memory.lua [BUFFERS [LAUNCHES]]
local cl = require "lucl"
local core = require "lucl.core"
local text = require "lucl.text"
local uv = require "luv"

local q = cl.queue()
local kernel = q:build("kernel void touch(global uchar *x) { x[0] = 1; }"):kernel()
local buffers, launches = tonumber(arg[1]) or 10000, tonumber(arg[2]) or 1000000
print(q.device)

local most, resident, before = 0, 0, uv.resident_set_memory()
for _ = 1, buffers do
  q:run(kernel, 1, q:buffer("uchar", 64 << 20))
  most, resident = math.max(most, (core.memory())), math.max(resident, uv.resident_set_memory() - before)
end
q:finish()
print(
  ("%s dropped buffers of 64 MiB: at most %d held; resident memory grew by %s"):format(
    text.count(buffers),
    most >> 26,
    text.bytes(resident)
  )
)

local heap, small = {}, q:buffer("uchar", 1)
while collectgarbage "count" < 100e6 / 1024 do
  heap[#heap + 1] = { #heap }
end
collectgarbage()
local sizes, start = { text.bytes(uv.resident_set_memory()) }, cl.now()
for i = 1, launches do
  q:run(kernel, 1, small)
  if i % (launches // 5) == 0 then sizes[#sizes + 1] = text.bytes(uv.resident_set_memory()) end
end
q:finish()
print(
  ("%s launches beside a 100 MB heap of %s tables, %s each"):format(
    text.count(launches),
    text.count(#heap),
    text.seconds((cl.now() - start) / launches)
  )
)
print("  resident at the start, then after each fifth: " .. table.concat(sizes, ", "))
