-- A source without the functions that one kernel does not call. It lets a reference be built with no parameters from a
-- file whose other kernels need them. The calls are read from the text, but a wrong cut can only fail the build.
local comments = require "lucl.source.comments"
local errors = require "lucl.errors"
local index = require "lucl.source.index"

---@param text string
---@return string
local function spaces(text)
  return (text:gsub("[^\n]", " "))
end

---@param text string
---@param kernel string
---@return string text
return function(text, kernel)
  text = comments.blank(text)
  local code = text:gsub("%f[^\n\0][ \t]*#[^\n]*", spaces):gsub('"[^"\n]*"', spaces)
  local functions, macros = index.functions(code), index.read(text).macros
  if not code:find("%f[%w_]" .. kernel:gsub("%p", "%%%0") .. "%f[^%w_]") then
    errors.raise("the source has no kernel '%s'", kernel)
  end
  local _, is_reached = index.reach({ kernel }, function(word)
    local words = index.words(macros[word] and macros[word].text or "")
    for _, found in ipairs(functions) do
      if found.names[word] then index.words(code:sub(found.first, found.last), words) end
    end
    return words
  end)
  local pieces, copied = {}, 0
  for _, found in ipairs(functions) do
    local is_needed = false
    for name in pairs(found.names) do
      is_needed = is_needed or is_reached[name]
    end
    if not is_needed then
      -- Directives stay, since an #if may end outside the function. But a loop's pragma needs its loop.
      local kept = text:sub(found.first, found.last):gsub("[^\n]+", function(line)
        if not line:find "^%s*#" or line:find "^%s*#%s*pragma%s+n?o?unroll" then return "" end
      end)
      table.insert(pieces, text:sub(copied + 1, found.first - 1) .. kept)
      copied = found.last
    end
  end
  return table.concat(pieces) .. text:sub(copied + 1)
end
