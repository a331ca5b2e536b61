-- Insertions into a text. An expression is wrapped after those inside it, so a wrapping goes around the earlier ones.

---@class lucl.rewrite.Edits
---@field private at table<integer, {closing: string, leading: string, opening: string, skipped: integer}>
local Edits = {}
Edits.__index = Edits

---@return lucl.rewrite.Edits
function Edits.new()
  return setmetatable({ at = {} }, Edits)
end

---@private
---@param position integer
function Edits:get(position)
  self.at[position] = self.at[position] or { closing = "", leading = "", opening = "", skipped = 0 }
  return self.at[position]
end

---Adds to what ends before a position.
---@param position integer
---@param text string
function Edits:close(position, text)
  local edit = self:get(position)
  edit.closing = edit.closing .. text
end

---Adds to what starts at a position.
---@param position integer
---@param text string
function Edits:open(position, text)
  local edit = self:get(position)
  edit.opening = text .. edit.opening
end

---Puts a statement before the one that starts at a position.
---@param position integer
---@param text string
function Edits:lead(position, text)
  local edit = self:get(position)
  edit.leading = edit.leading .. text
end

---@param first integer
---@param after integer the position that is kept again
---@param text string
function Edits:replace(first, after, text)
  local edit = self:get(first)
  edit.opening, edit.skipped = edit.opening .. text, after - first
end

---@param text string
---@param first integer
---@param after integer
---@return string edited that part of the text
function Edits:apply(text, first, after)
  local positions, parts = {}, {}
  for position in pairs(self.at) do
    positions[#positions + 1] = position
  end
  table.sort(positions)
  for _, position in ipairs(positions) do
    local edit = self.at[position]
    parts[#parts + 1] = text:sub(first, position - 1) .. edit.closing .. edit.leading .. edit.opening
    first = position + edit.skipped
  end
  return table.concat(parts) .. text:sub(first, after - 1)
end

return Edits
