-- lucl merge [FILE.lua] [JOURNAL...]
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local files = require "lucl.files"
local journal = require "lucl.results.journal"
local merge = require "lucl.results.merge"
local shard = require "lucl.results.shard"
local sweep_file = require "lucl.cli.sweep_file"
local sweep_flags = require "lucl.cli.sweep_flags"
local text = require "lucl.text"

local command = {}

local INCOMPLETE = 1

---@param parser table
function command.configure(parser)
  local what = "The sweep file or T1 job, to measure the finalists again; and journals, unless they are its shards'."
  parser:argument("files", what):args "+"
  parser:option("-o --output", "The journal to join them into; by default the whole sweep's."):argname "PATH"
  parser:option("--shards", "Join only the journals of a split into this many."):argname("N"):convert(tonumber)
  sweep_flags.configure(parser)
end

---Measures the finalists of the joined journal again, on one local device of each kind that has rows.
---@param sweep lucl.sweep.Definition
---@param fields table
---@param saves string[]
---@return string[] notes
---@return boolean? interrupted
local function hold_finals(sweep, fields, saves)
  local devices, given = require "lucl.sweep.devices", sweep.given
  local present = {}
  local is_chosen = given.device or given.devices
  for _, kind in ipairs(is_chosen and devices.choose(given) or devices.group(require("lucl").devices())) do
    kind.devices = { kind.devices[1] }
    present[kind.name] = kind
  end
  local kinds, notes, expected = {}, {}, 0
  for index, device in ipairs(fields.devices) do
    local kind = present[device_kinds.key(device)]
    kinds[#kinds + 1] = kind
    for _, row in ipairs(kind and fields.rows or {}) do
      expected = expected + (row.device == index and 1 or 0)
    end
    local note = "The finalists of %s (driver %s) were not measured again: this machine has no such device."
    if not kind then table.insert(notes, note:format(device.name, device.driver)) end
  end
  if #kinds == 0 then return notes end
  local run_options = { terminate = true, finals_only = { kinds = kinds, fields = fields }, saves = saves }
  local held = require "lucl.sweep.run"(sweep, run_options)
  if not held then
    notes[#notes + 1] = "The finalists were not measured again: the sweep or its data has changed since these rows."
  elseif #held.rows < expected then
    local note = "%s rows are left out: the sweep or its data has changed since they were measured."
    notes[#notes + 1] = note:format(text.count(expected - #held.rows))
  end
  return notes, held and held.stopped == "interrupt" and fields.stopped ~= "interrupt"
end

---@param given table
---@return integer exit_code
function command.run(given)
  sweep_flags.outlive_readers()
  local paths, script = {}, nil
  for _, path in ipairs(given.files) do
    if not (path:find "%.lua$" or files.ending(path) == ".json" and not files.is_journal(path)) then
      paths[#paths + 1] = path
    elseif script then
      errors.raise("lucl merge takes one sweep file, got %s and %s", script, path)
    else
      script = path
    end
  end
  local sweep = script and sweep_flags.load(script, given) --[[@as lucl.Sweep]]
  local whole = script and sweep_file.journal(script, sweep) or given.journal or shard.whole(paths[1]) or given.output
  if not whole then errors.raise "say which journal to join these into, with -o PATH" end
  local target = given.output or whole
  if #paths == 0 then paths = shard.find(whole, given.shards) end
  for _, path in ipairs(paths) do
    files.note_input(path, "a journal being merged")
  end
  sweep_flags.check_saves(given, target)
  if #paths == 0 then errors.raise("there are no shards' journals, such as %s", shard.path(whole, 1, 2)) end
  if sweep then
    sweep.journal, sweep.shard = target, nil
  end
  local definition = sweep and require("lucl.sweep.definition").new(sweep)

  local fields = merge.join(paths, target)
  local notes, interrupted = { "The finalists were not measured again: for that, name the sweep file too." }, nil
  if definition then
    notes, interrupted = hold_finals(definition, fields, given.save)
  end
  local joined = journal.results(target)
  table.move(notes, 1, #notes, #joined.notes + 1, joined.notes)
  local code = sweep_flags.conclude(joined, given)
  return fields.stopped == "interrupt" and not interrupted and INCOMPLETE or code
end

return command
