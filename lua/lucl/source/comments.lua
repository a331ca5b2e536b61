-- OpenCL C text as the preprocessor sees its lines.
local comments = {}

---@param text string
---@param at integer of the opening quote
---@return integer last of the closing quote, or of the line: an apostrophe in a disabled #if has no partner
local function literal_end(text, at)
  local stops = "[\\\n" .. text:sub(at, at) .. "]"
  local stop = text:find(stops, at + 1)
  while stop and text:sub(stop, stop) == "\\" do
    stop = text:find(stops, stop + 2)
  end
  return stop or #text
end

---@param text string
---@param at integer of the opening slash
---@return integer last
---@return boolean closed
local function comment_end(text, at)
  if text:sub(at + 1, at + 1) == "/" then return (text:find("\n", at + 2, true) or #text + 1) - 1, true end
  local _, last = text:find("*/", at + 2, true)
  return last or #text, last ~= nil
end

---Turns comments and line continuations into spaces. Every position stays, and each newline left ends a logical line.
---@param text string
---@return string blanked
---@return boolean closed false where the text ends inside a block comment
function comments.blank(text)
  if text:find("\\\n", 1, true) then text = text:gsub("\\\n", "  ") end
  local pieces, copied, closed = {}, 0, true
  local at = text:match "^[^/\"']*()"
  while at <= #text do
    local opening, last = text:sub(at, at + 1), at
    if opening == "//" or opening == "/*" then
      last, closed = comment_end(text, at)
      pieces[#pieces + 1] = text:sub(copied + 1, at - 1) .. (" "):rep(last - at + 1)
      copied = last
    elseif opening:sub(1, 1) ~= "/" then
      last = literal_end(text, at)
    end
    at = text:match("^[^/\"']*()", last + 1)
  end
  return table.concat(pieces) .. text:sub(copied + 1), closed
end

---Empties strings and turns characters into 0, so that no bracket or word in them is taken for code.
---@param code string with no comments
---@return string
function comments.without_literals(code)
  if not (code:find('"', 1, true) or code:find("'", 1, true)) then return code end
  local pieces, copied = {}, 0
  local at = code:find "[\"']"
  while at do
    local last = literal_end(code, at)
    pieces[#pieces + 1] = code:sub(copied + 1, at - 1) .. (code:byte(at) == 34 and '""' or "0")
    copied = last
    at = code:find("[\"']", last + 1)
  end
  return table.concat(pieces) .. code:sub(copied + 1)
end

return comments
