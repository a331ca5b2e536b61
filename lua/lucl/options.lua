-- Checking tables of options.
local core = require "lucl.core"
require "lucl.errors"

local options = {}

---Raises on a key that is not in `known`, and suggests the nearest. Nil counts as an empty table.
---@param given table?
---@param known string[]
---@param what string the call that takes these options
---@return table
function options.check(given, known, what)
  core.check_options(given, known, what)
  return given or {}
end

---The name nearest to `word`, if any is near.
---@param word string
---@param names string[]
---@return string?
function options.nearest(word, names)
  local set = {}
  for _, name in ipairs(names) do
    set[name] = true
  end
  return core.nearest(word, set)
end

---" (did you mean 'x'?)", or "" where no name is near.
---@param word string
---@param names string[]
---@return string
function options.suggest(word, names)
  local nearest = options.nearest(word, names)
  return nearest and (" (did you mean '%s'?)"):format(nearest) or ""
end

return options
