-- Build logs. PoCL and Intel follow #line. NVIDIA and Oclgrind count the lines of the whole text, under a name of
-- their own. Either way the user gets their own file, line and source line.
local log = {}

local MOST_SHOWN, LONGEST_LINE = 10, 2000
local DRIVERS_NAMES = { "<kernel>", "input.cl", "<source>", "<program source>" }

---@class lucl.SourceLine
---@field file string
---@field number integer
---@field text string

---@param text string as the compiler saw it
---@return lucl.SourceLine[] by_position
---@return table<string, table<integer, lucl.SourceLine>> by_file
local function index_lines(text)
  local by_position, by_file = {}, {}
  local file, number = "source", 1
  for line in (text .. "\n"):gmatch "([^\n]*)\n" do
    local entry = { file = file, number = number, text = line }
    by_position[#by_position + 1] = entry
    local next_number, next_file = line:match '^%s*#%s*line%s+(%d%d?%d?%d?%d?%d?%d?%d?%d?)%s*"?([^"]*)'
    if next_number then
      if next_file ~= "" then file = next_file end
      number = math.tointeger(next_number) or 1
    else
      by_file[file] = by_file[file] or {}
      if line:find "%S" or not by_file[file][number] then by_file[file][number] = entry end
      number = number + 1
    end
  end
  return by_position, by_file
end

---Finds the place that a line of a log starts with.
---@param line string
---@param by_position lucl.SourceLine[]
---@param by_file table<string, table<integer, lucl.SourceLine>>
---@return lucl.SourceLine? place
---@return string before the place
---@return string after the line number
local function locate(line, by_position, by_file)
  local head, digits, after = line:match "^(.-):(%d+)(:%d+[: ].*)$"
  local number = head and math.tointeger(tonumber(digits))
  if not number then return nil, "", "" end
  local label, name = head:match "^(%l[%l ]*: )(.*)$"
  if by_file[head] then return by_file[head][number], "", after end
  name = name or head
  if by_file[name] then return by_file[name][number], label, after end
  for _, own in ipairs(DRIVERS_NAMES) do
    if name == own then return by_position[number], label or "", after end
  end
  return nil, "", ""
end

---@class lucl.Diagnostic
---@field place lucl.SourceLine
---@field column integer
---@field severity string
---@field message string

---Says which define, if any, replaced the name at which an error lies.
---@param defines table<integer, lucl.SourceLine>? the lines of the build's defines
---@param place lucl.SourceLine
---@param column integer
---@return string
local function define_note(defines, place, column)
  local word = place.text:match("^[%w_]+", column)
  for _, line in pairs(word and defines or {}) do
    local value = line.text:match("^#define " .. word .. " (.*)")
    if value then return (" (the define %s replaced this name with %s)"):format(word, value) end
  end
  return ""
end

---Rewrites a log's places as the user's, and lists its diagnostics.
---@param raw string
---@param text string? as the compiler saw it
---@return string log
---@return lucl.Diagnostic[]
function log.read(raw, text)
  local lines, diagnostics = {}, {}
  if not raw:find "%S" then return "", diagnostics end
  local by_position, by_file = index_lines(text or "")
  for line in raw:gmatch "[^\r\n]+" do
    local place, before, after = locate(line:sub(1, LONGEST_LINE), by_position, by_file)
    lines[#lines + 1] = place and ("%s%s:%d%s"):format(before, place.file, place.number, after) or line
    if place then
      -- PoCL puts the severity first, and a macro's spelling after the column.
      local column, message = after:gsub(" <Spelling=[^>]*>", "", 1):match "^:(%d+):?%s*(.*)$"
      local severity, rest = (before .. message):match "^(%l[%l ]*): (.*)$"
      column = math.tointeger(tonumber(column)) or 1
      diagnostics[#diagnostics + 1] = {
        place = place,
        column = column,
        severity = severity or "error",
        message = (rest or message) .. define_note(by_file.defines, place, column),
      }
    end
  end
  return table.concat(lines, "\n"), diagnostics
end

---What to tell the user of a failed build: each error over its source line.
---@param whole string the log
---@param diagnostics lucl.Diagnostic[]
---@param note fun(place: lucl.SourceLine): string? more to say of a place
---@return string
function log.explain(whole, diagnostics, note)
  local shown, count = {}, 0
  for _, diagnostic in ipairs(diagnostics) do
    local is_error = diagnostic.severity:find "error"
    if is_error then count = count + 1 end
    if is_error and count <= MOST_SHOWN then
      local place, column = diagnostic.place, diagnostic.column
      local start = math.max(1, column - 100)
      local indent = place.text:sub(start, column - 1):gsub("[\128-\191]", ""):gsub("[^\t]", " ")
      shown[#shown + 1] = ("%s:%d:%d: error: %s%s\n    %s\n    %s^"):format(
        place.file,
        place.number,
        column,
        diagnostic.message,
        note(place) or "",
        place.text:sub(start, start + 200),
        indent
      )
    end
  end
  if count > MOST_SHOWN then
    shown[#shown + 1] = ("... and %d more; the error's log has all"):format(count - MOST_SHOWN)
  end
  return count > 0 and table.concat(shown, "\n") or whole
end

return log
