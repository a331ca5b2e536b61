-- Splits C text into statements of tokens. What stands in braces is one token, which is only read when it is needed.
local directives = require "lucl.program.directives"

local statements = {}

---The code between two directives, without comments or literals.
---@class lucl.Stretch
---@field text string
---@field branch lucl.Branch
---@field at integer where it begins in the source
---@field after string? the name of the directive before it

---@class lucl.Token
---@field text string
---@field branch lucl.Branch
---@field at integer of its stretch
---@field block lucl.Stretch[]? what its braces hold
---@field closed_in lucl.Branch? the branch of its closing brace

---@class (private) lucl.Splitter
---@field statements lucl.Token[][]
---@field tokens lucl.Token[] of the statement so far
---@field is_typedef boolean
---@field block table the token whose braces are open
---@field depth integer braces open
---@field top_level boolean
local Splitter = {}
Splitter.__index = Splitter

function Splitter:end_statement()
  if #self.tokens > 0 then self.statements[#self.statements + 1] = self.tokens end
  self.tokens = {}
  self.is_typedef = false
end

---@param stretch lucl.Stretch
---@param start integer
---@return integer? next where the block ends within the stretch
function Splitter:read_block(stretch, start)
  local text = stretch.text
  local brace = start - 1 ---@type integer?
  while brace and self.depth > 0 do
    brace = text:find("[{}]", brace + 1)
    if brace then self.depth = self.depth + (text:byte(brace) == 123 and 1 or -1) end
  end
  local inside = { text = text:sub(start, brace and brace - 1), branch = stretch.branch, at = stretch.at }
  if start == 1 then inside.after = stretch.after end
  table.insert(self.block.block, inside)
  if not brace then return nil end
  self.block.closed_in = stretch.branch
  self.block = { block = {} }
  if self.top_level and not self.is_typedef then self:end_statement() end
  return brace + 1
end

---@param stretch lucl.Stretch
---@param start integer
---@return integer? next
function Splitter:read_token(stretch, start)
  local at = stretch.text:find("%S", start)
  if not at then return nil end
  local word = stretch.text:match("^[%w_]+", at) or stretch.text:sub(at, at)
  local previous = self.tokens[#self.tokens]
  -- The braces of `extern "C"` hold ordinary statements.
  if word == "}" or word == "{" and previous and previous.text == '"' then
    self:end_statement()
    return at + 1
  end
  local token = { text = word, branch = stretch.branch, at = stretch.at }
  self.tokens[#self.tokens + 1] = token
  if word == "typedef" then self.is_typedef = true end
  if word == ";" then self:end_statement() end
  if word == "{" then
    token.block = {}
    self.block = token
    self.depth = 1
  end
  return at + #word
end

---@param stretches lucl.Stretch[]
---@param top_level boolean a block ends its statement, as a function's does, unless that is a typedef
---@return lucl.Token[][]
function statements.split(stretches, top_level)
  local splitter = { statements = {}, tokens = {}, block = { block = {} }, depth = 0, top_level = top_level }
  setmetatable(splitter, Splitter)
  local depths = {} -- at each open #if: every branch of it starts from there
  for _, stretch in ipairs(stretches) do
    if directives.OPENS[stretch.after] then
      depths[#depths + 1] = splitter.depth
    elseif directives.CONTINUES[stretch.after] then
      splitter.depth = depths[#depths] or splitter.depth
    elseif stretch.after == "endif" then
      table.remove(depths)
    end
    local at = 1 ---@type integer?
    while at do
      if splitter.depth > 0 then
        at = splitter:read_block(stretch, at)
      else
        at = splitter:read_token(stretch, at)
      end
    end
  end
  splitter:end_statement()
  return splitter.statements
end

return statements
