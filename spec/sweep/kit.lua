-- What the sweeps' specs share: a small sweep whose configurations misbehave on request, and ways to look at processes.
local cl = require "lucl"
local json = require "dkjson"
local support = require "spec.support"
local uv = require "luv"
local warnings = require "lucl.measure.warnings"

local kit = { N = 64 }

local TAKES_FALSE = { isolate = true, quiet = true, reset = true, verify = true }

kit.SOURCE = [[
kernel void twice(global int *y, global const int *x) {
  int i = get_global_id(0), n = get_global_size(0);
  enum { good, fine, unbuildable, wrong, idle, past, before, accumulate, wild, endless, refused };
  if (HOW != idle) y[i] = 2 * x[i] + (HOW == wrong && i == 5);
  if (HOW == past && i == 0) y[n] = 0;
  if (HOW == before && i == 0) y[-3] = 0;
  if (HOW == accumulate && i == 0) y[n + 1] += x[n + 1];
  if (HOW == wild) *(global volatile int *)(ulong)(x[0] * 8) = 1;
  if (HOW == endless) while (((global volatile int *)y)[i] >= 0) {}
  int refuses_to_build[HOW == unbuildable ? -1 : 1];
}]]

-- A sweep over these values of HOW, with more keys; `false` under a key other than isolate, quiet, reset and
-- verify removes it.
function kit.sweep(ways, more)
  local sweep = {
    source = kit.SOURCE,
    params = { HOW = ways },
    range = function(p)
      return { kit.N, local_size = p.HOW == "refused" and 1 << 20 or 8 }
    end,
    args = { cl.array("int", kit.N), cl.array("int", kit.N):iota(1) },
    expect = { y = cl.array("int", kit.N):iota(2, 2) },
    precision = 0.5,
    timeout = 60,
    quiet = true,
  }
  for key, value in pairs(more or {}) do
    sweep[key] = (value or TAKES_FALSE[key]) and value
  end
  return sweep
end

-- The same, in this process, for specs that are not about workers.
function kit.in_place(ways, more)
  local sweep = kit.sweep(ways, more)
  sweep.isolate = false
  return sweep
end

-- Writes a sweep file in which `kit` is ready.
function kit.file(body, folder)
  local prelude = ("package.path = %q .. package.path\nlocal kit = require 'spec.sweep.kit'\n"):format(
    support.root .. "/?.lua;"
  )
  return support.write((folder or support.tempdir()) .. "/sweep.lua", prelude .. body)
end

-- Runs any sweep table in this process, with little care for its times.
function kit.quickly(sweep)
  sweep.isolate, sweep.precision, sweep.timeout, sweep.quiet = false, 0.5, 60, true
  return cl.sweep(sweep)
end

-- The notes as one text, less the one that any busy machine may add.
function kit.notes(results)
  return (table.concat(results.notes, "\n"):gsub("\n?The finals[^\n]* were disturbed[^\n]*", ""))
end

function kit.always()
  return true
end

function kit.column(rows, field)
  local values = {}
  for i, row in ipairs(rows) do
    values[i] = row[field] or row.params[field] or false
  end
  return values
end

-- The journal's whole records of one type. A busy machine has disturbed rows measured again, and those count once.
function kit.records(path, kind)
  local records, disturbed_at = {}, {}
  for line in (uv.fs_stat(path) and support.read(path) or ""):gmatch "([^\n]*)\n" do
    local record = json.decode(line) or {}
    if record.type == kind then
      local position = disturbed_at[record.key] or #records + 1
      records[position] = record
      if kind == "row" then disturbed_at[record.key] = warnings.disturbed(record.warnings) and position or nil end
    elseif record.type == "sweep" then
      disturbed_at = {}
    end
  end
  return records
end

-- The live processes whose environment holds this text.
function kit.marked(mark)
  local found, entries = {}, uv.fs_scandir "/proc"
  for name in uv.fs_scandir_next, entries do
    local file <close> = name:find "^%d+$" and io.open("/proc/" .. name .. "/environ") or nil
    if file and (file:read "a" or ""):find(mark, 1, true) then found[#found + 1] = tonumber(name) end
  end
  return found
end

function kit.eventually(condition)
  local deadline = uv.hrtime() + 120e9
  while not condition() do
    assert(uv.hrtime() < deadline, "waited in vain")
    uv.sleep(2)
    uv.run "nowait"
  end
end

-- Starts the command with `mark` in its environment. `finish` sends a signal, if given one, and returns the exit code
-- and all that was printed.
function kit.start(arguments, mark)
  local environment, output, code = { "LUCL_SPEC_MARK=" .. mark }, support.tempdir() .. "/output", nil
  for name, value in pairs(uv.os_environ()) do
    environment[#environment + 1] = name .. "=" .. value
  end
  local descriptor = assert(uv.fs_open(output, "w", tonumber("600", 8)))
  local options = { args = arguments, env = environment, stdio = { nil, descriptor, descriptor } }
  local process, pid = uv.spawn(support.build .. "/lucl", options, function(status, signal)
    code = signal ~= 0 and 128 + signal or status
  end)
  uv.fs_close(descriptor)
  return {
    pid = pid,
    ended = function()
      return code ~= nil
    end,
    finish = function(signal)
      if signal and not code then process:kill(signal) end
      kit.eventually(function()
        return code
      end)
      process:close()
      uv.run "nowait"
      return code, support.read(output)
    end,
  }
end

-- A kernel without an end can be stopped only where the device is a process's own threads.
function kit.can_hang()
  return support.queue().device.type == "cpu"
end

-- A sweep of eight points with a baseline, for sharing out, and what `kit.identities` gives for all its rows.
kit.EIGHT = [[
  return kit.sweep(nil, {
    params = { HOW = { "good", "wrong" }, V = { 1, 2, 3, 4 } },
    expect = false,
    baseline = { HOW = "good", V = 2 },
  })]]
kit.ALL_EIGHT = "good1 good2 good3 good4 wrong1 wrong2 wrong3 wrong4"

function kit.identities(rows)
  local list = {}
  for i, row in ipairs(rows) do
    list[i] = row.params.HOW .. row.params.V
  end
  table.sort(list)
  return table.concat(list, " ")
end

return kit
