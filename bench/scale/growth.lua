-- Whether time and memory grow no faster than the work: each job at a usual size and at ten times that.
-- Each runs in a process of its own, whose peak memory is read before and after. Figures are medians of the rounds.
local cl = require "lucl"
local statistics = require "lucl.statistics"
local text = require "lucl.text"
local uv = require "luv"

local ROUNDS = 5
local JOBS = {
  {
    name = "timeline: record, print, save",
    largest = 1000000,
    show = function(count)
      return count .. " commands"
    end,
    run = function(q, count)
      local kernel = q:build("kernel void tick(global int *x) { x[0]++; }"):kernel()
      local counter = q:buffer("int", 1)
      local timeline = cl.record(function()
        for _ = 1, count do
          q:submit(kernel, 1, counter)
        end
      end)
      assert(#timeline.commands == count and q:read(counter)[1] == count and tostring(timeline))
      local folder = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-scale-XXXXXX")
      timeline:save(folder .. "/trace.json")
      os.remove(folder .. "/trace.json")
      os.remove(folder)
    end,
  },
  {
    name = "buffer: upload, launch, read, compare",
    largest = 4 << 30,
    show = text.bytes,
    run = function(q, bytes)
      local count = bytes // 4
      local array = cl.array("uint", count):iota()
      local buffer = q:buffer(array)
      q:run(q:build("kernel void next(global uint *x) { x[get_global_id(0)]++; }"):kernel(), count, buffer)
      assert(cl.allclose(q:read(buffer), array:iota(1)))
    end,
  },
}

local function peak_bytes()
  return uv.getrusage().maxrss * 1024
end

local q = cl.queue()
if arg[1] then
  local job = JOBS[tonumber(arg[1])]
  job.run(q, 4096)
  local before, began = peak_bytes(), cl.now()
  job.run(q, math.tointeger(arg[2]))
  return print(cl.now() - began, peak_bytes() - before)
end

local function measure(number, size)
  local child <close> = assert(io.popen(("'%s' '%s' %d %d"):format(uv.exepath(), arg[0], number, size)))
  local seconds, bytes = child:read("n", "n")
  return assert(seconds, "the job failed"), bytes
end

local function growth(small, large)
  local ratios = {}
  for round = 1, ROUNDS do
    ratios[round] = large[round] / small[round]
  end
  local least, most = math.min(table.unpack(ratios)), math.max(table.unpack(ratios))
  return ("%.1f times (%.1f to %.1f)"):format(statistics.median(ratios), least, most)
end

local rows = { { "job", "size", "time", "memory", "time, of the smaller", "memory, of the smaller" } }
for number, job in ipairs(JOBS) do
  local largest = math.min(job.largest, q.device.max_mem_alloc_size)
  local sizes, seconds, bytes = { largest // 40 * 4, largest }, { {}, {} }, { {}, {} }
  for round = 1, ROUNDS do
    for i, size in ipairs(sizes) do
      seconds[i][round], bytes[i][round] = measure(number, size)
    end
  end
  for i, size in ipairs(sizes) do
    local time, memory = text.seconds(statistics.median(seconds[i])), text.bytes(statistics.median(bytes[i]))
    rows[#rows + 1] = { i == 1 and job.name or "", job.show(size), time, memory }
  end
  table.move({ growth(table.unpack(seconds)), growth(table.unpack(bytes)) }, 1, 2, 5, rows[#rows])
end
print(q.device.name)
print(text.table(rows))
