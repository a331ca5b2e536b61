-- Usage: lua5.4 tools/stylua.lua [--check] FILE...
--
-- Runs StyLua on Lua 5.4 code. The packaged StyLua parses only Lua 5.1, so each newer token is swapped for an old one
-- of the same width, and swapped back afterwards. That is sound because formatting keeps tokens in order.
local STAND_INS = { ["//"] = "..", ["<<"] = "..", [">>"] = "..", ["&"] = "*", ["|"] = "*", ["~"] = "-" }
local TRACKED = { [".."] = true, ["*"] = true, ["-"] = true }
local TOKENS =
  { "%s+", "[%a_][%w_]*", "0[xX][%x.]*[pP][+-]%d+", "%d[%d.]*[eE][+-]%d+", "%.%.%.?", "//", "<<", ">>", "~=", "." }

-- Where the token that starts at `at` ends. Comments and strings are single tokens.
local function token_end(code, at)
  local level = code:match("^%[(=*)%[", at) or code:match("^%-%-%[(=*)%[", at)
  if level then return select(2, code:find("]" .. level .. "]", at, true)) or #code end
  if code:find("^%-%-", at) or (at == 1 and code:find "^#!") then return select(2, code:find("[^\n]*", at)) end
  local quote = code:match("^['\"]", at)
  if quote then
    repeat
      at = at + (code:sub(at, at) == "\\" and 2 or 1)
    until at > #code or code:sub(at, at) == quote
    return at
  end
  for _, pattern in ipairs(TOKENS) do
    local _, last = code:find("^" .. pattern, at)
    if last then return last end
  end
end

local function map_tokens(code, change)
  local pieces, at = {}, 1
  while at <= #code do
    local last = token_end(code, at)
    pieces[#pieces + 1] = change(code:sub(at, last), code:sub(at - 1, at - 1), code:sub(last + 1, last + 1))
    at = last + 1
  end
  return table.concat(pieces)
end

-- Swaps that change strings and comments too, where they are undone just the same.
local PHRASES = {
  { " <(clos)e>", "_X%1X_", "_X(clos)X_", " <%1e>" },
  { " <(cons)t>", "_X%1X_", "_X(cons)X_", " <%1t>" },
  { "%f[%w]goto ([%a_][%w_]*)", "GO_(%1)", "GO_%(([%w_]+)%)", "goto %1" },
  { "::([%a_][%w_]*)::", "L_(%1)", "%f[%w]L_%(([%w_]+)%)", "::%1::" },
}

local function format(code)
  local originals, restored = {}, 0
  for _, phrase in ipairs(PHRASES) do
    code = code:gsub(phrase[1], phrase[2])
  end
  code = map_tokens(code, function(token, before, after)
    if STAND_INS[token] or TRACKED[token] then originals[#originals + 1] = token end
    if not STAND_INS[token] then return token end
    -- `1..2` and `--x` would be other tokens. StyLua keeps the spaces in a statement that it ignores.
    return (before:find "%S" and " " or "") .. STAND_INS[token] .. (after:find "%S" and " " or "")
  end)
  local path = os.tmpname()
  assert(io.open(path, "w")):write(code):close()
  local stylua = assert(io.popen("stylua --config-path .stylua.toml - < " .. path))
  code = stylua:read "a"
  local ok = stylua:close()
  os.remove(path)
  if not ok then return nil end
  code = map_tokens(code, function(token)
    if not TRACKED[token] then return token end
    restored = restored + 1
    return originals[restored]
  end)
  for _, phrase in ipairs(PHRASES) do
    code = code:gsub(phrase[3], phrase[4])
  end
  return code
end

local check, clean = arg[1] == "--check", true
for i = check and 2 or 1, #arg do
  local file = assert(io.open(arg[i]))
  local code = file:read "a"
  file:close()
  local formatted = format(code)
  if not formatted or not load((formatted:gsub("^#![^\n]*", ""))) then
    print(arg[i] .. ": StyLua cannot format this file")
    clean = false
  elseif formatted ~= code and check then
    print(arg[i] .. ": not formatted; run `make format`")
    clean = false
  elseif formatted ~= code then
    assert(io.open(arg[i], "w")):write(formatted):close()
  end
end
os.exit(clean)
