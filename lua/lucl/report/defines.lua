-- The winner for hosts that are not Lua: as compiler flags, or as a C header.
local build_flags = require "lucl.source.flags"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"
local tuned = require "lucl.results.winner"

local defines = {}

---A parameter's value, unless the sweep's `defines` replaced it.
---@param row lucl.Row
---@param name string
---@return lucl.Value?
function defines.compiled(row, name)
  if row.defines and row.defines[name] ~= nil then return row.defines[name] end
  return row.params[name]
end

---What a row was compiled with: its parameters, as the sweep's `defines` replaced them, then the other defines.
---@param sweep lucl.Results
---@param row lucl.Row
---@param spell fun(name: string, value: string): string
---@return string[]
local function each_define(sweep, row, spell)
  local others, spelled = tables.copy(row.defines or {}), {}
  local function add(name, value)
    if value ~= nil then table.insert(spelled, spell(name, build_flags.define_text(name, value))) end
  end
  for _, name in ipairs(sweep.params) do
    add(name, defines.compiled(row, name))
    others[name] = nil
  end
  for _, name in ipairs(tables.sorted_keys(others)) do
    add(name, others[name])
  end
  return spelled
end

---Double quotes are the only ones that both shells and OpenCL compilers take.
---@param sweep lucl.Results
---@param row lucl.Row
---@param active string A pattern for what double quotes do not protect
---@param advice string
---@return string
local function flags(sweep, row, active, advice)
  local function flag(name, value)
    if value:find(active) then
      errors.raise("the value of %s, %s, cannot be written safely as a flag: %s", name, text.printable(value), advice)
    end
    if name:find "[^%w_]" then return ('-D"%s=%s"'):format(name, value) end
    return (value:find "[^%w_.,+=/:-]" and '-D%s="%s"' or "-D%s=%s"):format(name, value)
  end
  return table.concat(each_define(sweep, row, flag), " ")
end

---All that a host gives the compiler to build this row.
---@param sweep lucl.Results
---@param row lucl.Row
---@return string
function defines.build_options(sweep, row)
  return flags(sweep, row, '[%c"\\]', "use a header for each size") .. (row.options and " " .. row.options or "")
end

---@param words string
---@return string line
function defines.comment(words)
  return ("/* %s */\n"):format((text.printable(words):gsub("%s", " "):gsub("%*", "_")))
end

---@param sweep lucl.Results
---@param row lucl.Row
---@return string lines
function defines.lines(sweep, row)
  local lines = each_define(sweep, row, function(name, value)
    return ("#define %s %s\n"):format(name, value)
  end)
  if row.options then table.insert(lines, 1, defines.comment("Build with: " .. row.options)) end
  return table.concat(lines)
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return lucl.Row
local function winner_of(sweep, options)
  local what = options.file or "the sweep"
  results.warn_of_doubts(sweep, what)
  return tuned.winner(sweep, options.device, options.axes, what)
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function defines.defines(sweep, options)
  local winner = winner_of(sweep, options)
  if winner.options then
    io.stderr:write("lucl: the winner was also built with ", text.printable(winner.options), "\n")
  end
  return flags(sweep, winner, '[%c"$`\\!]', "use a header") .. "\n"
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function defines.header(sweep, options)
  local winner = winner_of(sweep, options)
  local time = objectives.measure(sweep) == "mean" and winner.mean or winner.median
  local about = ("Tuned by lucl: %s%s on %s, %s."):format(
    sweep.name or "a kernel",
    sweep.axes[1] and " at " .. results.label(winner.params, sweep.axes) or "",
    phrases.device(sweep, winner.device),
    phrases.quantity("median", time)
  )
  return defines.comment(about) .. defines.lines(sweep, winner)
end

return defines
