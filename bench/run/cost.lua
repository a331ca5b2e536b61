-- What lucl run adds to a tiny launch that it replaces, and to the wall time of a short program with cached builds.
-- Usage: cost.lua HOST LUCL [ROUNDS], where HOST is launches.c built. The variant is as fast as the program's kernel.
local cl = require "lucl"
local core = require "lucl.core"
local files = require "lucl.files"
local statistics = require "lucl.statistics"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"

local host, lucl, rounds = arg[1], arg[2], tonumber(arg[3]) or 9

local SOURCE =
  [[kernel void relax(global float *out, global const float *in, global const float *bias, int n, int step) {
  if (get_global_id(0) < n) out[get_global_id(0)] = in[get_global_id(0)] / 2 + bias[step % n];
}]]

local device, path = cl.device(), os.tmpname()
local scalars = { { argument = 4, bytes = tuned.hex(("=i4"):pack(64)) } }
local assumes = { dimensions = 1, local_size = { 64 }, apart = { 1, 2, 3 }, scalars = scalars }
tuned.update(path, "launches", {
  {
    kernel = "relax",
    device = { name = device.name, driver = device.driver_version },
    program = tuned.spell(core.checksum(SOURCE .. "\0")),
    source = SOURCE,
    memory = { 1, 2, 3 },
    variants = { { name = "relax", inserts = { { at = 0, text = "\n" } }, assumes = assumes } },
  },
})

-- Returns the microseconds a launch without the layer and with it, and the wall time in milliseconds.
local function run(is_tuned, count, mode)
  local prefix = is_tuned and files.quote { lucl, "run", "--tuned", path, "--" } or ""
  local began = cl.now()
  local output = assert(io.popen(("exec %s %s 2>&1"):format(prefix, files.quote { host, SOURCE, count, mode })))
  local direct, layered = {}, {}
  for line in output:lines() do
    local first, second = line:match "^([%d.]+) ([%d.]+)$"
    table.insert(direct, tonumber(first) or error(line)) -- lucl speaks only where a launch was not replaced
    table.insert(layered, tonumber(second))
  end
  assert(output:close())
  return direct, layered, (cl.now() - began) * 1e3
end

local rows = { { device.name, "alone", "lucl run", "ratio", "its interval" } }

local function add_row(title, alone, replaced)
  local ratio, ci = statistics.ratio(replaced, alone)
  local row = { title }
  for i, figure in ipairs { statistics.median(alone), statistics.median(replaced), ratio } do
    row[i + 1] = ("%.3f"):format(figure)
  end
  row[5] = ("%.3f to %.3f"):format(ci[1], ci[2])
  table.insert(rows, row)
end

add_row("µs a launch, arguments set once", run(true, 100, "once"))
add_row("µs a launch, five set for each, of which one changes", run(true, 100, "scalar"))
add_row("µs a launch, where two buffers also change places", run(true, 100, "every"))
local walls = { [false] = {}, [true] = {} }
for round = 1, rounds do
  for _, is_tuned in ipairs { round % 2 == 0, round % 2 == 1 } do
    walls[is_tuned][round] = select(3, run(is_tuned, 1, "once"))
  end
end
add_row("ms for a program of 1,000 launches", walls[false], walls[true])
os.remove(path)
print(text.table(rows, "lrrrr"))
