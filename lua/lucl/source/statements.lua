-- Splits C text into statements. Most are never looked at again, so tokens are made on request, and what stands in
-- braces stays one token.
local directives = require "lucl.source.directives"

local statements = {}

local OPEN_BRACE, SEMICOLON = ("{;"):byte(1, 2)

---The code between two directives, without comments or literals.
---@class lucl.Stretch
---@field text string
---@field branch lucl.Branch
---@field at integer where in the source the code after the last directive starts
---@field after string? the name of the directive before it

---@class lucl.Token: lucl.Stretch
---@field block lucl.Stretch[]? what its braces hold; its text is then "{"
---@field closed_in lucl.Branch? the branch of its closing brace

---@class lucl.Statement
---@field [integer] lucl.Token pieces of code, and blocks
---@field text string all of them, joined
---@field nested boolean? one of its blocks holds another

---@class (private) lucl.Splitter
---@field statements lucl.Statement[]
---@field current lucl.Statement
---@field block table the token whose braces are open
---@field depth integer braces open
---@field top_level boolean
local Splitter = {}
Splitter.__index = Splitter

function Splitter:end_statement()
  if self.current[1] then self.statements[#self.statements + 1] = self.current end
  self.current = { text = "" }
end

---@param text string
---@param stretch lucl.Stretch
---@return lucl.Token
function Splitter:add(text, stretch)
  local statement = self.current
  statement[#statement + 1] = { text = text, branch = stretch.branch, at = stretch.at }
  -- Only a declaration's text matters, and none is this long.
  if #statement.text < 1 << 14 then statement.text = statement.text .. " " .. text end
  return statement[#statement]
end

---@param stretch lucl.Stretch
---@param start integer
---@return integer? next where the block ends within the stretch
function Splitter:read_block(stretch, start)
  local text, brace = stretch.text, start - 1
  while self.depth > 0 and brace <= #text do
    brace = text:match("^[^{}]*()", brace + 1)
    if text:byte(brace) == OPEN_BRACE then
      self.depth = self.depth + 1
      self.current.nested = true
    elseif brace <= #text then
      self.depth = self.depth - 1
    end
  end
  local inside = { text = text:sub(start, brace - 1), branch = stretch.branch, at = stretch.at }
  if start == 1 then inside.after = stretch.after end
  table.insert(self.block.block, inside)
  if self.depth > 0 then return nil end
  self.block.closed_in = stretch.branch
  self.block = { block = {} }
  if self.top_level and not self.current.text:find("typedef", 1, true) then self:end_statement() end
  return brace + 1
end

---@param stretch lucl.Stretch
---@param start integer
---@return integer? next
function Splitter:read_code(stretch, start)
  local first, stop = stretch.text:match("^%s*()[^;{}]*()", start)
  local character = stretch.text:byte(stop)
  local last = character == SEMICOLON and stop or stop - 1
  if first <= last then self:add(stretch.text:sub(first, last), stretch) end
  if not character then return nil end
  -- The braces of `extern "C"` hold ordinary statements.
  if character == OPEN_BRACE and not stretch.text:sub(first, last):find '""%s*$' then
    self.block = self:add("{", stretch)
    self.block.block = {}
    self.depth = 1
  else
    self:end_statement()
  end
  return stop + 1
end

---@param stretches lucl.Stretch[]
---@param top_level boolean a block ends its statement, as a function's does, unless that is a typedef
---@return lucl.Statement[]
function statements.split(stretches, top_level)
  local splitter =
    { statements = {}, current = { text = "" }, block = { block = {} }, depth = 0, top_level = top_level }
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
        at = splitter:read_code(stretch, at)
      end
    end
  end
  splitter:end_statement()
  return splitter.statements
end

---@param statement lucl.Statement
---@return lucl.Token[]
function statements.tokens(statement)
  local tokens = {}
  for _, piece in ipairs(statement) do
    if piece.block then tokens[#tokens + 1] = piece end
    for word, mark in (piece.block and "" or piece.text):gmatch "([%w_]*)([^%w_]?)" do
      if word ~= "" then tokens[#tokens + 1] = { text = word, branch = piece.branch, at = piece.at } end
      if mark:find "%S" then tokens[#tokens + 1] = { text = mark, branch = piece.branch, at = piece.at } end
    end
  end
  return tokens
end

return statements
