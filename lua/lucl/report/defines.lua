-- The winning parameters for hosts that are not Lua: as compiler flags, or as a C header.
local errors = require "lucl.errors"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local source = require "lucl.program.source"
local text = require "lucl.text"
local tuned = require "lucl.results.tuned"

local defines = {}

---@param sweep lucl.Results
---@param options lucl.report.Options
---@param spell fun(name: string, value: string): string
---@return string[] spelled
---@return lucl.Row winner
local function each_define(sweep, options, spell)
  local params, winner = tuned(sweep, options.device, options.axes)
  local spelled = {}
  for _, name in ipairs(sweep.params) do
    if params[name] ~= nil then spelled[#spelled + 1] = spell(name, source.define_text(name, params[name])) end
  end
  return spelled, winner
end

---Double quotes are the only ones that both shells and OpenCL compilers take, and some characters stay active in them.
---@param name string
---@param value string
---@return string
local function flag(name, value)
  if value:find '[%c"$`\\!]' then
    errors.raise("the value of %s, %s, cannot be written safely as a flag: use a header", name, text.printable(value))
  end
  return (value:find "[^%w_.,+=/:-]" and '-D%s="%s"' or "-D%s=%s"):format(name, value)
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function defines.defines(sweep, options)
  return table.concat(each_define(sweep, options, flag), " ") .. "\n"
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function defines.header(sweep, options)
  local lines, winner = each_define(sweep, options, function(name, value)
    return ("#define %s %s\n"):format(name, value)
  end)
  local place = sweep.axes[1] and " at " .. results.label(winner.params, sweep.axes) or ""
  local about = ("Tuned by lucl: %s%s on %s, %s."):format(
    sweep.name or "a kernel",
    place,
    phrases.device(sweep, winner.device),
    phrases.quantity("median", winner.median)
  )
  local comment = text.printable(about):gsub("%s", " "):gsub("%*", "_")
  return ("/* %s */\n%s"):format(comment, table.concat(lines))
end

return defines
