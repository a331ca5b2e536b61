-- How long a verified sweep of a GEMM takes from start to exit: beside Kernel Tuner on the same configurations and
-- data, and beside its builds alone.
local Runner = dofile "bench/sweep/runner.lua"
local cl = require "lucl"
local gemm = dofile "bench/sweep/gemm.lua"
local text = require "lucl.text"
local uv = require "luv"

local parser = require "argparse" "bench/sweep/speed.lua"
parser:option("--python", "An interpreter that has kernel_tuner.")
parser:option("--size"):convert(tonumber)
parser:option("--count"):convert(tonumber)
parser:option("--workers"):convert(tonumber)
local given = parser:parse()

local device = cl.device()
local size, count = gemm.scale(device)
size = given.size or size
count = given.count or count
local cores = uv.available_parallelism()
local runner <close> = Runner.new(size)
local lines = {
  {
    "",
    "start to exit",
    "over lucl's",
    "first row",
    "last row",
    "longest gap",
    "verified",
    "shared",
    "builds",
    "best",
  },
}

local function show(name, outcome, ours)
  local line = { name, text.seconds(outcome.seconds), ours and ("%.2f"):format(outcome.seconds / ours.seconds) or "" }
  lines[#lines + 1] = line
  if not outcome.rows then return outcome end
  local rows = outcome.rows
  local verified, disturbed, building, gap, best = 0, 0, 0, 0, math.huge
  for i, row in ipairs(rows) do
    if row.median then verified = verified + 1 end
    if row.disturbed then disturbed = disturbed + 1 end
    building = building + (row.build or 0)
    gap = math.max(gap, row.at - (rows[i - 1] or row).at)
    best = math.min(best, row.median or best)
  end
  for _, seconds in ipairs { rows[1].at, rows[#rows].at, gap } do
    table.insert(line, text.seconds(seconds))
  end
  table.move({ verified, disturbed, text.seconds(building), text.seconds(best) }, 1, 4, #line + 1, line)
  for _, note in ipairs(outcome.notes or {}) do
    print(("%s: %s"):format(name, note))
  end
  return outcome
end

local function sweep(cache, kind)
  return runner:lucl { kind = kind or "gemm", cache = cache, count = count, workers = given.workers }
end

local ours = show("lucl", sweep "lucl")
local points = {}
for i, row in ipairs(ours.rows) do
  points[i] = row.params
end

local workers = given.workers or cores
uv.os_setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1") -- as in lucl's workers, whose contexts open sooner for it
local alone = runner:lucl({ kind = "builds", cache = "builds", points = points, workers = workers }, workers)
uv.os_unsetenv "CUDA_DEVICE_MAX_CONNECTIONS"
show(("the builds alone, in %d processes"):format(workers), alone, ours)

show("lucl, warm cache", sweep "lucl")
show("lucl, six small", sweep("small", "small"))

local theirs = given.python and runner:kernel_tuner(given.python, { cache = "peer", points = points })
if theirs then
  show("Kernel Tuner " .. theirs.version, theirs, ours)
  show("  its one call, without Python's start", { seconds = theirs.call }, ours)
end

print(("GEMM of %d³, %d configurations, on %s with %d host cores"):format(size, count, device.name, cores))
print(text.table(lines, "lrrrrrrrrr"))
