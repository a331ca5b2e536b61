-- The words that the manual allows inside a call: its options, their values, and the names of types.
local core = require "lucl.core"
local manual = require "lucl.repl.manual"
local tables = require "lucl.tables"

local call_words = {}

---@class lucl.repl.CallWords
---@field options table<string, string> each key, and what the manual says of it
---@field takes_type boolean
---@field like string? a call whose options it takes too

---@param found lucl.repl.CallWords
---@param section lucl.manual.Section
---@param name string
local function gather(found, section, name)
  for _, block in ipairs(section.blocks) do
    for arguments in (block.text or ""):gmatch("`%l+[.:]" .. name .. "(%b())`") do
      found.takes_type = found.takes_type or arguments:find "%f[%w]type[,)%]]" ~= nil
      for key in (arguments:match "%b{}" or ""):gmatch "[%l_]+" do
        found.options[key] = found.options[key] or ""
      end
    end
    for key in (block.text or ""):gmatch "option `([%l_]+)`" do
      found.options[key] = found.options[key] or ""
    end
    found.like = found.like or (block.text or ""):match "options[%l ]* of %[?`%l+[.:]([%l_]+)`"
    local lists_options = block.header and (block.header[1]:find "^option" or block.header[1] == "key")
    for _, row in ipairs(lists_options and block.rows or {}) do
      for key in row[1]:gmatch "`([%l_]+)`" do
        found.options[key] = table.concat(row, " ", 2)
      end
    end
  end
  for _, subsection in ipairs(section.subsections) do
    gather(found, subsection, name)
  end
end

---@param name string of a function or a method, without its owner
---@return lucl.repl.CallWords
function call_words.of(name)
  local found = { options = {}, takes_type = false }
  local function look_up(wanted)
    for _, section in ipairs(manual.sections()) do
      for _, call in ipairs(section.calls) do
        if call:match "[.:](.*)" == wanted then gather(found, section, wanted) end
      end
    end
  end
  look_up(name)
  if found.like then look_up(found.like) end
  return found
end

---The strings that a call may be given here. None where a file's name is as likely.
---@param name string
---@param key string? of the option that the string is for
---@return string[]?
function call_words.values(name, key)
  local found, values = call_words.of(name), {}
  if key == "type" or not key and found.takes_type then return tables.sorted_keys(core.builtin_sizes) end
  for value in (found.options[key] or ""):gmatch '`"([%w_]+)"`' do
    values[value] = true
  end
  return next(values) and tables.sorted_keys(values) or nil
end

return call_words
