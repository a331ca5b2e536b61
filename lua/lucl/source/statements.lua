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

---@class lucl.SourceToken: lucl.Stretch
---@field block lucl.Stretch[]? what its braces hold; its text is then "{"
---@field closed_in lucl.Branch? the branch of its closing brace

---@class lucl.Statement
---@field [integer] lucl.SourceToken pieces of code, and blocks
---@field text string all of them, joined

---Follows the braces of a block.
---@param text string
---@param start integer
---@param depth integer of the braces that are open
---@return integer position of the brace that closes the last, or past the end
---@return integer depth there
local function block_end(text, start, depth)
  local brace = start - 1
  while depth > 0 and brace <= #text do
    brace = text:match("^[^{}]*()", brace + 1)
    if brace <= #text then depth = depth + (text:byte(brace) == OPEN_BRACE and 1 or -1) end
  end
  return brace, depth
end

---@param stretches lucl.Stretch[]
---@param top_level boolean a block ends its statement, as a function's does, unless that is a typedef
---@return lucl.Statement[]
function statements.split(stretches, top_level)
  local all, current = {}, { text = "" }
  local opener, depth = { block = {} }, 0 -- the token whose braces are open, and how many are

  local function end_statement()
    if current[1] then all[#all + 1] = current end
    current = { text = "" }
  end
  local function add(text, stretch)
    current[#current + 1] = { text = text, branch = stretch.branch, at = stretch.at }
    -- Only a declaration's text matters, and none is this long.
    if #current.text < 1 << 14 then current.text = current.text .. " " .. text end
    return current[#current]
  end
  -- These two return the position after what they have read, or nil at the end of the stretch.
  local function read_block(stretch, start)
    local brace
    brace, depth = block_end(stretch.text, start, depth)
    local inside = { text = stretch.text:sub(start, brace - 1), branch = stretch.branch, at = stretch.at }
    if start == 1 then inside.after = stretch.after end
    table.insert(opener.block, inside)
    if depth > 0 then return nil end
    opener.closed_in = stretch.branch
    opener = { block = {} }
    if top_level and not current.text:find("typedef", 1, true) then end_statement() end
    return brace + 1
  end
  local function read_code(stretch, start)
    local first, stop = stretch.text:match("^%s*()[^;{}]*()", start)
    local character = stretch.text:byte(stop)
    local last = character == SEMICOLON and stop or stop - 1
    if first <= last then add(stretch.text:sub(first, last), stretch) end
    if not character then return nil end
    -- The braces of `extern "C"` hold ordinary statements.
    if character == OPEN_BRACE and not stretch.text:sub(first, last):find '""%s*$' then
      opener, depth = add("{", stretch), 1
      opener.block = {}
    else
      end_statement()
    end
    return stop + 1
  end

  local depths = {} -- at each open #if: every branch of it starts from there
  for _, stretch in ipairs(stretches) do
    if directives.OPENS[stretch.after] then
      depths[#depths + 1] = depth
    elseif directives.CONTINUES[stretch.after] then
      depth = depths[#depths] or depth
    elseif stretch.after == "endif" then
      table.remove(depths)
    end
    local at = 1 ---@type integer?
    while at do
      at = (depth > 0 and read_block or read_code)(stretch, at)
    end
  end
  end_statement()
  return all
end

---@param statement lucl.Statement
---@return lucl.SourceToken[]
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
