-- What `lucl tune` gains in whole programs, and how long it takes. Tuned and untuned runs take turns.
-- Usage: run.lua LUCL PROGRAMS [ROUNDS], where PROGRAMS is programs.c built. They use the first device.
local Run = require "lucl.layer.run"
local cl = require "lucl"
local core = require "lucl.core"
local statistics = require "lucl.statistics"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local lucl, programs, rounds = arg[1], arg[2], tonumber(arg[3]) or 3
local device = cl.devices()[1]
-- A side for a GPU, and one for a CPU.
local STYLES = {
  { "product", 1024, 256 },
  { "rows", 4096, 1024 },
  { "columns", 4096, 1024 },
  { "stencil", 2048, 1024 },
  { "elimination", 2048, 512 },
  { "tiles", 1024, 256 },
}

local function run_once(command, variants, times)
  local pipe = uv.pipe()
  local run <close> = Run.start(command, { sample = 1, variants = variants }, { 0, pipe.write, 2 })
  local output, total = uv.fs_read(pipe.read, 100), 0
  uv.fs_close(pipe.read)
  uv.fs_close(pipe.write)
  for _, site in ipairs(run.log.sites) do
    total = total + (site.program and site.total or 0)
  end
  table.insert(times, total)
  return assert(run.exit_code == 0 and output)
end

-- Of a line as a user types it, so lucl's own start counts.
local function wall_time(line)
  local began = core.now()
  assert(os.execute(line .. " > /dev/null"))
  return core.now() - began
end

local rows, logarithms = { { device.name, "kernels", "tuned", "gain", "wall", "tuned", "tuning" } }, 0
for _, style in ipairs(STYLES) do
  local command, file = { programs, style[1], style[device.type == "cpu" and 3 or 2] }, os.tmpname()
  local line = table.concat(command, " ")
  local tuning = wall_time(("%s tune -o %s -- %s"):format(lucl, file, line))
  local variants = tuned.variants(tuned.load(file))
  local before, after = { kernels = {}, wall = {} }, { kernels = {}, wall = {} }
  run_once(command, variants, {}) -- fills the cache of builds
  for _ = 1, rounds do
    assert(run_once(command, nil, before.kernels) == run_once(command, variants, after.kernels), "the results differ")
    table.insert(before.wall, wall_time(line))
    table.insert(after.wall, wall_time(("%s run --tuned %s -- %s"):format(lucl, file, line)))
  end
  os.remove(file)
  local from, to = statistics.median(before.kernels), statistics.median(after.kernels)
  local row = { style[1], text.seconds(from), text.seconds(to), ("%.2f×"):format(from / to) }
  for _, seconds in ipairs { statistics.median(before.wall), statistics.median(after.wall), tuning } do
    table.insert(row, text.seconds(seconds))
  end
  table.insert(rows, row)
  logarithms = logarithms + math.log(from / to)
end
print(text.table(rows, "lrrrrrr"))
print(("Geometric mean: %.2f×, with the same results."):format(math.exp(logarithms / #STYLES)))
