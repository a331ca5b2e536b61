-- Runs the baselines of captured folders. That finds whatever a launch depended on that its folder lacks, such as a
-- program-scope variable.
local cl = require "lucl"
local definition = require "lucl.sweep.definition"
local files = require "lucl.files"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"

local replay = {}

---@param sweep lucl.Sweep
---@param device lucl.Device
---@return lucl.Row[]
local function rows_of(sweep, device)
  -- A shard holds no finals.
  local settings = { device = device, quiet = true, precision = 3, mode = "single", workers = 1, shard = "1/1" }
  local results = cl.sweep(tables.copy(sweep, settings))
  if results.stopped == "interrupt" then error("interrupted!", 0) end
  return results.rows
end

---A sweep file builds its source to learn its structs. Here it gets the program that is built already.
---@param saved lucl.capture.Saved
---@return lucl.Sweep
local function load_sweep(saved)
  local function giving(value)
    return function()
      return value
    end
  end
  local own = setmetatable({ queue = giving { build_file = giving(saved.launch.program) } }, { __index = cl })
  return assert(loadfile(saved.path .. "/sweep.lua", "t", setmetatable({ require = giving(own) }, { __index = _G })))()
end

---@param saved lucl.capture.Saved
---@return {status: string, message: string?} outcome A row, or the status "error"
function replay.one(saved)
  local rows, why = sources.try(function()
    local sweep = load_sweep(saved)
    for name, value in pairs(sweep.baseline) do
      sweep.params[name] = { value }
    end
    sweep.where = nil
    return rows_of(sweep, saved.launch.device)
  end)
  return rows and rows[1] or { status = "error", message = why }
end

---One sweep with a point of its axis for each of these, so that one worker builds each source once.
---@param sweeps lucl.Sweep[] All with `expect`, or all without
---@return lucl.Sweep
local function together(sweeps)
  local all = { axes = { folder = {} }, reset = true, timeout = 10, verify = sweeps[1].verify }
  for i, sweep in ipairs(sweeps) do
    all.axes.folder[i], all.timeout = i, math.max(all.timeout, sweep.timeout or 0)
    sweep.source, sweep.defines = files.read(sweep.file), sweep.baseline
  end
  for key in ("source defines options kernel range args expect"):gmatch "%S+" do
    all[key] = sweeps[1][key]
      and function(p)
        return definition.value(sweeps[p.folder], key, sweeps[p.folder].baseline)
      end
  end
  return all
end

---A quick way through many folders. One that it does not pass may still pass `replay.one`.
---@param batch lucl.capture.Saved[] Of one device
---@return table<lucl.capture.Saved, true> passed
function replay.many(batch)
  local kinds, owners, passed = { [true] = {}, [false] = {} }, {}, {}
  for _, saved in ipairs(batch[2] and batch or {}) do
    local sweep = sources.try(load_sweep, saved)
    if sweep and not (sweep.run or sweep.verify or sweep.include) then
      owners[sweep] = saved
      table.insert(kinds[sweep.verify == false], sweep)
    end
  end
  for _, sweeps in pairs(kinds) do
    for _, row in ipairs(sweeps[1] and sources.try(rows_of, together(sweeps), batch[1].launch.device) or {}) do
      passed[owners[sweeps[row.params.folder]]] = row.status == "ok" or nil
    end
  end
  return passed
end

return replay
