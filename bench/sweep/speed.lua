-- Configurations a second of a verified SGEMM sweep, beside Kernel Tuner's on the same kernel, configurations and data.
-- Each runs in a fresh process with an empty compile cache, and is timed over its one call: cl.sweep or tune_kernel.
local cl = require "lucl"
local json = require "dkjson"
local sgemm = dofile "bench/sweep/sgemm.lua"
local text = require "lucl.text"
local uv = require "luv"

local parser = require "argparse" "bench/sweep/speed.lua"
parser:option("--python", "An interpreter that has kernel_tuner. Without one, only lucl runs.")
parser:option("--size"):convert(tonumber)
parser:option("--count"):convert(tonumber)
parser:option("--workers"):convert(tonumber)
parser:option("--inside", "Be the timed process, with the data in this folder."):hidden(true)
local given = parser:parse()

local function write(path, content)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(content))
end

local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

local function time_lucl(folder)
  local sweep, n, arrays = sgemm.sweep(given.size, given.count), given.size, {}
  for _, name in ipairs { "a", "b", "product" } do
    arrays[name] = cl.frombytes("float", read(folder .. "/" .. name))
  end
  sweep.args, sweep.expect = { cl.array("float", n * n), arrays.a, arrays.b, n, n }, { c = arrays.product }
  sweep.workers, sweep.journal = given.workers, folder .. "/journal.jsonl"
  local began = cl.now()
  local results = cl.sweep(sweep)
  local outcome = { seconds = cl.now() - began, ok = results.counts.ok, best = results.best.median, points = {} }
  outcome.building, outcome.first, outcome.last = 0, results.rows[1].elapsed, results.rows[#results.rows].elapsed
  for i, row in ipairs(results.rows) do
    outcome.points[i], outcome.building = row.params, outcome.building + (row.build_time or 0)
  end
  write(folder .. "/lucl.json", json.encode(outcome))
end

if given.inside then return time_lucl(given.inside) end

local function run(program, arguments, cache)
  assert(uv.fs_mkdir(cache, tonumber("700", 8)))
  local variables, environment, code = uv.os_environ(), {}, nil
  variables.CUDA_CACHE_PATH, variables.POCL_CACHE_DIR, variables.XDG_CACHE_HOME = cache, cache, cache
  for name, value in pairs(variables) do
    environment[#environment + 1] = name .. "=" .. value
  end
  local process =
    assert(uv.spawn(program, { args = arguments, env = environment, stdio = { 0, 1, 2 } }, function(exit, signal)
      code = exit + signal
    end))
  uv.run()
  uv.close(process)
  uv.run()
  assert(code == 0, program .. " failed")
end

local device = cl.device()
local size, count = sgemm.scale(device)
size, count = given.size or size, given.count or count
local folder = assert(uv.fs_mkdtemp "build/sweep-speed-XXXXXX")
local _ <close> = setmetatable({}, {
  __close = function()
    os.execute("rm -rf " .. folder)
  end,
})

local sweep = sgemm.sweep(size, count)
local arguments = sweep.args { n = size }
write(folder .. "/a", arguments[2]:bytes())
write(folder .. "/b", arguments[3]:bytes())
write(folder .. "/product", sweep.expect({ n = size }).c:bytes())

print(
  ("SGEMM of %d³, %d configurations, on %s with %d host cores"):format(
    size,
    count,
    device.name,
    uv.available_parallelism()
  )
)
local words = { arg[0], "--inside", folder, "--size", size, "--count", count }
if given.workers then table.move({ "--workers", given.workers }, 1, 2, #words + 1, words) end
run(uv.exepath(), words, uv.fs_realpath(folder) .. "/lucl-cache")
local ours = json.decode(read(folder .. "/lucl.json"))

local function line(name, outcome)
  local rate, best = ("%.2f"):format(count / outcome.seconds), text.rate(2 * size ^ 3 / outcome.best, "FLOP/s")
  return { name, text.seconds(outcome.seconds), rate, outcome.ok, text.seconds(outcome.building), best }
end

local rows, theirs = { { "", "time", "configurations/s", "verified", "builds took", "best" }, line("lucl", ours) }, nil
if given.python then
  local task = { folder = folder, file = sweep.file, size = size, atol = sweep.atol, device = device.name }
  write(folder .. "/task.json", json.encode(task))
  run(
    given.python,
    { "bench/sweep/kernel_tuner_sgemm.py", folder .. "/task.json" },
    uv.fs_realpath(folder) .. "/peer-cache"
  )
  theirs = json.decode(read(folder .. "/peer.json"))
  rows[3] = line("Kernel Tuner " .. theirs.version, theirs)
end
print(text.table(rows, "lrrrrr"))
print(
  ("lucl's first row came after %s, and its last after %s."):format(text.seconds(ours.first), text.seconds(ours.last))
)
if theirs then print(("lucl is %.2f times as fast."):format(theirs.seconds / ours.seconds)) end
