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

---Turns comments and line continuations into spaces. Every position stays, and each newline left ends a logical line.
---@param text string
---@return string blanked
---@return boolean closed false where the text ends inside a block comment
function comments.blank(text)
  text = text:gsub("\\\n", "  ")
  local pieces, copied, at, closed = {}, 0, text:find "[/\"']", true
  while at do
    local opening, last = text:sub(at, at + 1), at
    if opening == "//" or opening == "/*" then
      local stop = text:find(opening == "//" and "\n" or "*/", at + 2, true)
      closed = stop ~= nil or opening == "//"
      last = stop and stop + (opening == "//" and -1 or 1) or #text
      pieces[#pieces + 1] = text:sub(copied + 1, at - 1) .. (" "):rep(last - at + 1)
      copied = last
    elseif opening:sub(1, 1) ~= "/" then
      last = literal_end(text, at)
    end
    at = text:find("[/\"']", last + 1)
  end
  return table.concat(pieces) .. text:sub(copied + 1), closed
end

return comments
