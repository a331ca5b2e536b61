-- Tuned entries that are written by hand, and runs of programs with them.
local core = require "lucl.core"
local file = require "lucl.tune.file"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local tables = require "lucl.tables"
local uv = require "luv"

local tuned = {}

-- A cache of builds that the specs share.
tuned.cache = support.tempdir()

-- An entry for a kernel of a source that is built with no options.
function tuned.entry(kernel, source, fields)
  local device = support.queue().device
  return tables.copy({
    kernel = kernel,
    device = { name = device.name, driver = device.driver_version },
    program = file.spell(core.checksum(source .. "\0")),
    source = source,
  }, fields)
end

function tuned.save(entries)
  local path = support.tempdir() .. "/a.tuned"
  file.update(path, "app", entries)
  return path
end

-- Returns what the command printed, and what became of the first entry.
function tuned.run(command, entries, cache)
  local before = os.getenv "XDG_CACHE_HOME"
  uv.os_setenv("XDG_CACHE_HOME", cache or tuned.cache)
  local plan = { variants = file.variants(entries) }
  uv.os_setenv("XDG_CACHE_HOME", before or "")
  local run <close>, output = programs.run(command, plan)
  return output, file.outcomes(entries, run)[1]
end

tuned.ADD = [[kernel void add(global int *out, global const int *in, int step) {
  if (get_global_id(0) < 64) out[get_global_id(0)] += in[get_global_id(0)] + step;
}]]

-- An entry for programs/replaced.c. Its variant gives the same results, unless `fields` say otherwise.
function tuned.add(fields, source)
  local assumes = { dimensions = 1, local_size = "any", apart = { 1 } }
  local variant = tables.copy({ name = "add", inserts = { { at = 0, text = "\n" } }, assumes = assumes }, fields)
  return tuned.entry("add", source or tuned.ADD, { memory = { 1, 2 }, variants = { variant } })
end

return tuned
