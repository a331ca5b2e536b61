-- The winner for hosts that are not Lua: as compiler flags, or as a C header.
local build_flags = require "lucl.source.flags"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"
local winner = require "lucl.results.winner"

local defines = {}

---What a row was compiled with: its parameters in their order, then the other defines.
---@param sweep lucl.Results
---@param row lucl.Row
---@param step integer?
---@param spell fun(name: string, value: string): string
---@return string[] spelled
---@return string? options
local function each_define(sweep, row, step, spell)
  local compiled, options = winner.compiled(sweep, row, step)
  local spelled = {}
  for _, names in ipairs { sweep.params, tables.sorted_keys(compiled) } do
    for _, name in ipairs(names) do
      if compiled[name] ~= nil then
        table.insert(spelled, spell(name, build_flags.define_text(name, compiled[name])))
      end
      compiled[name] = nil
    end
  end
  return spelled, options
end

---All that a host gives the compiler to build this row. Double quotes are the only ones that both shells and OpenCL
---compilers take.
---@param sweep lucl.Results
---@param row lucl.Row
---@param step integer?
---@param active string A pattern for what double quotes do not protect
---@param advice string
---@return string
function defines.flags(sweep, row, step, active, advice)
  local words, options = each_define(sweep, row, step, function(name, value)
    if value:find(active) then
      errors.raise("the value of %s, %s, cannot be written safely as a flag: %s", name, text.printable(value), advice)
    end
    if name:find "[^%w_]" then return ('-D"%s=%s"'):format(name, value) end
    return (value:find "[^%w_.,+=/:-]" and '-D%s="%s"' or "-D%s=%s"):format(name, value)
  end)
  for word in (options or ""):gmatch "[^ ]+" do
    if not build_flags.is_plain(word) then errors.raise("the option %s is not safe to print", text.printable(word)) end
    table.insert(words, word)
  end
  return table.concat(words, " ")
end

---@param words string
---@return string line
function defines.comment(words)
  return ("/* %s */\n"):format((text.printable(words):gsub("%s", " "):gsub("%*", "_")))
end

---@param sweep lucl.Results
---@param row lucl.Row
---@param step integer?
---@return string lines
function defines.lines(sweep, row, step)
  local lines, options = each_define(sweep, row, step, function(name, value)
    return ("#define %s %s\n"):format(name, value)
  end)
  if options then table.insert(lines, 1, defines.comment("Build with: " .. options)) end
  return table.concat(lines)
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function defines.defines(sweep, options)
  local best = winner.choose(sweep, options.file or "the sweep", options)
  return defines.flags(sweep, best, options.step, '[%c"$`\\!]', "use a header") .. "\n"
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function defines.header(sweep, options)
  local best = winner.choose(sweep, options.file or "the sweep", options)
  local time = objectives.measure(sweep) == "mean" and best.mean or best.median
  local about = ("Tuned by lucl: %s%s on %s, %s."):format(
    sweep.name or "a kernel",
    sweep.axes[1] and " at " .. results.label(best.params, sweep.axes) or "",
    phrases.device(sweep, best.device),
    phrases.quantity("median", time)
  )
  return defines.comment(about) .. defines.lines(sweep, best, options.step)
end

return defines
