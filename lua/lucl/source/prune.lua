-- Cuts a source down to one kernel and the functions that it may call.
local comments = require "lucl.source.comments"
local flags = require "lucl.source.flags"
local index = require "lucl.source.index"

---@param text string
---@return string
local function spaces(text)
  return (" "):rep(#text)
end

---Whether a block is surely a function's body, and not an initializer or a struct.
---@param found lucl.Function
---@return boolean
local function is_definition(found)
  local head = found.head
  return head:find "%)%s*$" ~= nil and not head:gsub("%b()", ""):find "=" and not head:find "%f[%w_]typedef%f[^%w_]"
end

---The source with all its directives, but without the functions that no word leads to from the kernel. If that removes
---too much, the result does not build.
---@param text string
---@param options string[] its build options
---@param kernel string
---@return string pruned
---@return string? own the kernel's definition, where there is just one and it has no directive
return function(text, options, kernel)
  local blanked = "\n" .. comments.blank((text:gsub("\r\n?", "\n"):gsub("\\[ \t]*\n", "")))
  local macros = index.read(flags.read(nil, options).preamble .. blanked).macros
  local code =
    blanked:gsub("\n[ \t]*#[^\n]*", spaces):gsub("\\.", "  "):gsub("'[^'\n]'", spaces):gsub('"[^"\n]*"', spaces)
  local functions, bodies, definitions = {}, {}, {}
  for _, found in ipairs(index.functions(code)) do
    if is_definition(found) then
      table.insert(functions, found)
      if found.names[kernel] then table.insert(definitions, found) end
      for name in pairs(found.names) do
        bodies[name] = (bodies[name] or "") .. blanked:sub(found.first, found.last)
      end
    end
  end
  if not definitions[1] then return blanked end
  local _, reached = index.reach({ kernel }, function(word)
    return index.words(bodies[word] or "", macros[word] and index.words(macros[word].text))
  end)
  -- Without one overload the build may take another, and not fail. A kernel has none.
  local has_overloads = (blanked .. table.concat(options)):find "overloadable" or table.concat(options):find "[cC]%+%+"
  local kept, copied = {}, 0
  for _, found in ipairs(functions) do
    local is_needed = has_overloads and not found.head:find "%f[%w_]_?_?kernel%s+void%s"
    for name in pairs(found.names) do
      is_needed = is_needed or reached[name]
    end
    if not is_needed then
      table.insert(kept, blanked:sub(copied + 1, found.first - 1))
      for directive in blanked:sub(found.first, found.last):gmatch "\n[ \t]*#[^\n]*" do
        if not directive:find "^%s*#%s*pragma%s+unroll" then table.insert(kept, directive .. "\n") end
      end
      copied = found.last
    end
  end
  local first, last = assert(code:find("%S", definitions[1].first)), definitions[1].last
  local own = not definitions[2] and not blanked:sub(first, last):find "#" and code:sub(first, last) or nil
  return table.concat(kept) .. blanked:sub(copied + 1), own
end
