-- Each chunk that the REPL reads has a scope of its own. So that a script can be pasted in, the chunk's outermost
-- `local` statements become assignments to globals.

---Lua's compiler tells: the code before such a statement is a whole chunk, and does not end inside a comment.
---@param before string
---@return boolean
local function starts_outermost_statement(before)
  return load(before, "", "t") ~= nil and not load(before .. " ?", "", "t")
end

---The names of a declaration, their attributes, and where the declaration ends.
---@param code string
---@param at integer just after `local`
---@return string[] names
---@return table<string, true> attributes
---@return integer after
local function declared(code, at)
  local names, attributes = {}, {}
  while true do
    local name, after = code:match("^%s*([%a_][%w_]*)()", at)
    if not name then return {}, {}, at end
    names[#names + 1] = name
    local attribute, after_attribute = code:match("^%s*<%s*(%a+)%s*>()", after)
    attributes[attribute or ""] = true
    after = after_attribute or after
    at = code:match("^%s*,()", after)
    if not at then return names, attributes, after end
  end
end

---@param code string a whole chunk
---@return string code with the same line numbers
return function(code)
  local parts, closed, copied = {}, {}, 1
  for position in code:gmatch "()%f[%w_]local%f[^%w_]" do
    local start = math.tointeger(position) --[[@as integer]]
    local names, attributes, after = declared(code, start + #"local")
    if names[1] and names[1] ~= "_ENV" and starts_outermost_statement(code:sub(1, start - 1)) then
      local list = table.concat(names, ", ")
      if attributes.close then
        -- Only a local can be closed, so it is copied to a global at the chunk's end.
        closed[#closed + 1] = (";_ENV.%s = %s"):format(table.concat(names, ", _ENV."), list)
      else
        local has_values = list == "function" or code:sub(after):gsub("^%s*%-%-[^\n]*", ""):find "^%s*="
        local line_breaks = code:sub(start, after - 1):gsub("[^\n]", "")
        parts[#parts + 1] = code:sub(copied, start - 1)
          .. ";"
          .. line_breaks
          .. list
          .. (has_values and "" or " = nil;")
        copied = after
      end
    end
  end
  local rewritten = table.concat(parts) .. code:sub(copied)
  local with_copies = rewritten .. "\n" .. table.concat(closed)
  -- Nothing can follow a `return`.
  return load(with_copies, "", "t") and with_copies or rewritten
end
