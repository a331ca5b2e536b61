-- Users' text inside HTML and SVG.
local text = require "lucl.text"

local markup = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---@param value any
---@param limit integer? In bytes
---@return string
function markup.escape(value, limit)
  local shown = text.printable(value, limit):gsub("\239\191[\190\191]", "\u{FFFD}") -- XML has no U+FFFE or U+FFFF
  return (shown:gsub("[&<>\"']", ENTITIES))
end

return markup
