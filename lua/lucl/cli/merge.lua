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
  local what = "The sweep file (.lua), to measure the finalists again; and journals, unless they are its shards'."
  parser:argument("files", what):args "+"
  parser:option("-o --output", "The journal to join them into; by default the whole sweep's."):argname "PATH"
  parser:option("--shards", "Join only the journals of a split into this many."):argname("N"):convert(tonumber)
  sweep_flags.configure(parser)
end

---One local device of each kind that has rows.
---@param sweep lucl.Sweep
---@param fields table
---@return lucl.sweep.Kind[]
local function local_kinds(sweep, fields)
  local devices = require "lucl.sweep.devices"
  local kinds = {}
  local chosen = sweep.device or sweep.devices
  local present = chosen and devices.choose(sweep) or devices.group(require("lucl").devices())
  for _, device in ipairs(fields.devices) do
    for _, kind in ipairs(present) do
      if kind.name == device_kinds.key(device) then
        kind.devices = { kind.devices[1] }
        table.insert(kinds, kind)
      end
    end
  end
  return kinds
end

---Measures the finalists of the joined journal again.
---@param sweep lucl.sweep.Definition
---@param fields table
---@param saves string[]
---@return string[] notes
---@return boolean? interrupted
local function hold_finals(sweep, fields, saves)
  local kinds, notes, expected = local_kinds(sweep.given, fields), {}, 0
  for index, device in ipairs(fields.devices) do
    local present = false
    for _, kind in ipairs(kinds) do
      present = present or kind.name == device_kinds.key(device)
    end
    for _, row in ipairs(present and fields.rows or {}) do
      expected = expected + (row.device == index and 1 or 0)
    end
    local note = "The finalists of %s (driver %s) were not measured again: this machine has no such device."
    if not present then table.insert(notes, note:format(device.name, device.driver)) end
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
    if not path:find "%.lua$" then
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
