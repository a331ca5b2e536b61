-- What `lucl sweep` and `lucl merge` share: the flags that change a sweep file's table, and showing the results.
local UNDEFINED = require "lucl.source.undefined"
local errors = require "lucl.errors"
local files = require "lucl.files"
local options = require "lucl.options"
local phrases = require "lucl.report.phrases"
local sweep_file = require "lucl.cli.sweep_file"
local tables = require "lucl.tables"
local text = require "lucl.text"
local uv = require "luv"

local sweep_flags = {}

local FAILED, INTERRUPTED = 1, 130

-- stylua: ignore
local FLAGS = {
  { "journal", "PATH", "Keep the rows in this file, and resume from it" },
  { "device", "SELECTOR", "Run on this device; several times, on each of them", many = true },
  { "only", "NAME=VALUES", "Give a parameter or an axis these values instead, as in TILE=8,16", many = true },
  { "strategy", "NAME", "auto, grid, random, model, genetic or anneal" },
  { "count", "N", "Try at most this many configurations for each point of the axes", number = true },
  { "seconds", "S", "Search for at most this long", number = true },
  { "seed", "N", "Seed the strategy", number = true },
  { "timeout", "S", "Give up on a kernel that runs for longer", number = true },
  { "workers", "N", "Build in this many processes", number = true },
}

---@param parser table
function sweep_flags.configure(parser)
  for _, flag in ipairs(FLAGS) do
    local option = parser:option("--" .. flag[1], flag[3] .. "."):argname(flag[2])
    if flag.many then option:count "*" end
    if flag.number then option:convert(tonumber) end
  end
  parser:flag("--no-isolate", "Run in this process, as under a debugger.")
  parser:flag("--strict", "Exit with 1 if any configuration is wrong, overruns a buffer or crashes.")
  parser:flag("-q --quiet", "Show no progress.")
  parser:option("--save", "Also write the results: .html, .csv, .json, .md or .t4.json."):argname("PATH"):count "*"
end

---The flags as they were given, for another process.
---@param given table
---@return string[]
function sweep_flags.repeat_flags(given)
  local words = {}
  for _, flag in ipairs(FLAGS) do
    for _, value in ipairs(flag.many and given[flag[1]] or { given[flag[1]] }) do
      words[#words + 1] = ("--%s=%s"):format(flag[1], value)
    end
  end
  if given.no_isolate then words[#words + 1] = "--no-isolate" end
  if given.quiet then words[#words + 1] = "--quiet" end
  return words
end

---The values that a list of words names: those of `old` that are spelled so, else numbers or strings.
---@param list string As "8,16"
---@param old any
---@return lucl.Value[]
local function parse_values(list, old)
  local spelled, values = { undefined = UNDEFINED }, {} ---@type table<string, lucl.Value>, lucl.Value[]
  for _, value in ipairs(type(old) == "table" and old or {}) do
    spelled[tostring(value)] = value
  end
  for word in list:gmatch "[^,%s]+" do
    local value = spelled[word]
    if value == nil then value = tonumber(word) or word end
    values[#values + 1] = value
  end
  return values
end

---@param sweep lucl.Sweep
---@param setting string As "TILE=8,16"
function sweep_flags.narrow(sweep, setting)
  local name, list = setting:match "^([^=]+)=(.*)$"
  if not name then errors.raise("--only takes NAME=VALUES, as in TILE=8,16; got %s", setting) end
  local names = {}
  for _, key in ipairs { "params", "axes" } do
    for known, old in pairs(type(sweep[key]) == "table" and sweep[key] or {}) do
      if known == name then
        sweep[key] = tables.copy(sweep[key], { [name] = parse_values(list, old) })
        return
      end
      names[#names + 1] = tostring(known)
    end
  end
  errors.raise("--only: the sweep has no parameter or axis %s%s", name, options.suggest(name, names))
end

---A sweep file's table, with what the flags change.
---@param path string
---@param given table
---@return lucl.Sweep
function sweep_flags.load(path, given)
  require("lucl.cli.interpreter").prepare()
  local sweep = sweep_file.load(path, given)
  for _, key in ipairs { "journal", "strategy", "seed", "timeout", "workers", "quiet" } do
    sweep[key] = given[key] or sweep[key]
  end
  if given.no_isolate then sweep.isolate = false end
  if given.count or given.seconds then sweep.budget = { count = given.count, seconds = given.seconds } end
  for _, setting in ipairs(given.only) do
    sweep_flags.narrow(sweep, setting)
  end
  if #given.device == 1 then
    sweep.device, sweep.devices = given.device[1], nil
  elseif #given.device > 1 then
    sweep.device, sweep.devices = nil, given.device
  end
  return sweep
end

---Raises now, not after the night's run, where results could not be saved.
---@param given table
---@param journal any Its path, if the sweep has one
function sweep_flags.check_saves(given, journal)
  for _, path in ipairs(given.save) do
    if type(journal) == "string" and files.same(path, journal) then
      errors.raise("%s is the sweep's journal, which a save never replaces: give --save another path", path)
    end
    require("lucl.report").check_path(path)
  end
end

---Makes a write to a pipe that nobody reads fail, as after `| head -1`, instead of ending the process.
function sweep_flags.outlive_readers()
  local signal = uv.new_signal()
  uv.signal_start(signal, "sigpipe", function() end)
  uv.unref(signal)
end

---@param results lucl.Results
---@param given table
---@return integer exit_code
function sweep_flags.conclude(results, given)
  local failures = {}
  for _, path in ipairs(given.save) do
    local ok, why = pcall(results.save, results, path)
    if not ok then table.insert(failures, tostring(why)) end
  end
  print(results)
  if failures[1] then error(table.concat(failures, "\n"), 0) end
  if results.stopped == "interrupt" then return INTERRUPTED end
  local faults = phrases.without_winner(results)
  if results.shard and results.shard.count > 1 then faults = {} end -- the other shards may hold the winners
  for _, status in ipairs(given.strict and { "wrong", "overrun", "crash" } or {}) do
    local count = results.counts[status]
    if count > 0 then
      table.insert(faults, ("%s the status %s."):format(text.plural(count, "row has", "rows have"), status))
    end
  end
  io.stdout:flush()
  -- Where nothing worked at all, the printed results are clear enough.
  for _, fault in ipairs(results.counts.ok > 0 and faults or {}) do
    io.stderr:write("lucl: ", text.printable(fault), "\n")
  end
  return faults[1] and FAILED or 0
end

return sweep_flags
