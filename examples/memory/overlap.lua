-- Streams data through a kernel in chunks: first on one queue, then with the transfers on a second queue, where they
-- run while the kernel works on another chunk. Saves a trace of the second way, for Perfetto or chrome://tracing.
-- Usage: lucl examples/memory/overlap.lua [TRACE.json [ELEMENTS_IN_A_CHUNK]]
local cl = require "lucl"

local path = arg[1] or "overlap.json"
local length = tonumber(arg[2]) or 1 << 22
local CHUNKS = 8

local compute = cl.queue()
local transfer = cl.queue(compute.device)
local churn = compute
  :build([[
  kernel void churn(global uint *values, uint rounds) {
    uint x = values[get_global_id(0)];
    for (uint i = 0; i < rounds; i++) x = (x ^ x >> 7) * 69069 + 1;
    values[get_global_id(0)] = x;
  }]])
  :kernel()

-- A GPU copies in the background only to and from pinned memory.
local chunks = {}
for i = 1, CHUNKS do
  local input = compute:pinned("uint", length):random(i)
  local output = compute:pinned("uint", length)
  chunks[i] = { input = input, output = output, buffer = compute:buffer("uint", length) }
end

local function stream(mover, rounds)
  local function upload(chunk)
    return chunk and mover:write(chunk.buffer, chunk.input, { wait = false })
  end
  local uploaded = upload(chunks[1])
  for i, chunk in ipairs(chunks) do
    mover:flush()
    local computed = compute:run(churn, { length, after = { uploaded } }, chunk.buffer, rounds)
    compute:flush()
    uploaded = upload(chunks[i + 1])
    mover:read(chunk.buffer, { into = chunk.output, wait = false, after = { computed } })
  end
  mover:finish()
end

-- Seconds of kernels, of transfers, of both at once, and from the first start to the last end.
local function tally(timeline)
  local kernels, transfers, both = 0, 0, 0
  local first, last = math.huge, -math.huge
  for _, a in ipairs(timeline.commands) do
    first, last = math.min(first, a.started), math.max(last, a.ended)
    if a.kind == "kernel" then
      kernels = kernels + a.duration
    else
      transfers = transfers + a.duration
      for _, b in ipairs(timeline.commands) do
        local shared = math.min(a.ended, b.ended) - math.max(a.started, b.started)
        if b.kind == "kernel" and shared > 0 then both = both + shared * 1e-9 end
      end
    end
  end
  return { kernels = kernels, transfers = transfers, both = both, span = (last - first) * 1e-9, timeline = timeline }
end

-- The run of median length, out of five.
local function measure(mover, rounds)
  local runs = {}
  for i = 1, 5 do
    runs[i] = tally(cl.record(function()
      stream(mover, rounds)
    end))
  end
  table.sort(runs, function(a, b)
    return a.span < b.span
  end)
  return runs[3]
end

-- There is most to gain where the kernel takes as long as the transfers, so give it that much work.
local rounds = compute.device.type == "gpu" and 256 or 2
for _ = 1, 2 do
  local trial = measure(compute, rounds)
  rounds = math.ceil(rounds * trial.transfers / trial.kernels)
end

local serial = measure(compute, rounds)
local expected = {}
for i, chunk in ipairs(chunks) do
  expected[i] = chunk.output:bytes()
  chunk.output:fill(0)
end
local overlapped = measure(transfer, rounds)
for i, chunk in ipairs(chunks) do
  assert(chunk.output:bytes() == expected[i], "two queues gave another result than one")
end

local function show(name, run)
  local line = "%-10s  %.2f ms for %.2f ms of kernels and %.2f ms of transfers, %.0f%% of them during a kernel"
  print(line:format(name, run.span * 1e3, run.kernels * 1e3, run.transfers * 1e3, 100 * run.both / run.transfers))
end
print(("%s: %d chunks of %.3g MiB, %d rounds"):format(compute.device.name, CHUNKS, length / (1 << 18), rounds))
show("one queue", serial)
show("two queues", overlapped)
overlapped.timeline:save(path)
print(("two queues ran %.2f times as fast; the trace is in %s"):format(serial.span / overlapped.span, path))
