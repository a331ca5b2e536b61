-- cl.help: prints the manual's section on a call, or lists an object's methods and fields.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local manual = require "lucl.repl.manual"
local members = require "lucl.repl.members"
local options = require "lucl.options"
local tables = require "lucl.tables"
local terminal = require "lucl.terminal"

local help = {}

local WIDEST = 110 -- columns
local TERM_WIDTH = 20 -- of a table's first column

local INTRODUCTION = [[
help "bench"    a call's arguments, options and an example
help "round_up" an option, a field, or a heading of the manual
help(q)         the methods and fields of any object or result
help(cl)        the module's functions

Tab completes names. Ctrl-C stops what is running, and Ctrl-D leaves.
Start with help "tour". The manual is in %s]]

---Markdown as plain text, in lines that fit the screen.
---@param markdown string
---@param first string what the first line starts with
---@param indent string? what the others start with
---@return string
local function wrap(markdown, first, indent)
  local width = math.min(select(2, terminal.size()) or WIDEST, WIDEST)
  local plain = markdown:gsub("!?%[([^%[%]]*)%]%([%w_./#:-]+%)", "%1"):gsub("%*%*", ""):gsub("`", "")
  local lines = {}
  for space, word in plain:gmatch "(%s*)(%S+)" do
    if not lines[1] or space:find "\n" or utf8.len(lines[#lines] .. word) >= width then
      lines[#lines + 1] = (lines[1] and indent or first) .. word
    else
      lines[#lines] = lines[#lines] .. " " .. word
    end
  end
  return lines[1] and table.concat(lines, "\n") or first
end

---A table's row as a term and its meaning. Where there are more columns, the shorter ones go by their names.
---@param header string[]
---@param row string[]
---@return string
local function row_text(header, row)
  local meaning = { row[#row] }
  for column = 2, #row - 1 do
    if row[column] ~= "" then meaning[#meaning + 1] = ("(%s: %s)"):format(header[column], row[column]) end
  end
  local term, indent = wrap(row[1], "  "), (" "):rep(TERM_WIDTH + 4)
  local gap = #indent - utf8.len(term)
  return wrap(table.concat(meaning, " "), term .. (gap >= 2 and (" "):rep(gap) or "\n" .. indent), indent)
end

---@param block lucl.manual.Block
---@return string
local function block_text(block)
  if block.text then return wrap(block.text, "") end
  if block.code then return (("\n" .. block.code):gsub("\n([^\n])", "\n  %1"):sub(2)) end
  local lines = { wrap(block.header[1]:gsub("^%l", string.upper) .. ":", "") }
  for _, row in ipairs(block.rows) do
    lines[#lines + 1] = row_text(block.header, row)
  end
  return table.concat(lines, "\n")
end

---@param section lucl.manual.Section
---@return string
local function heading(section)
  return ("%s (%s)"):format(section.title, section.address)
end

---@param section lucl.manual.Section
---@return string
local function section_text(section)
  local parts = { heading(section) }
  for _, block in ipairs(section.blocks) do
    parts[#parts + 1] = block_text(block)
  end
  for _, subsection in ipairs(section.subsections) do
    parts[#parts + 1] = section_text(subsection)
  end
  return table.concat(parts, "\n\n")
end

---The calls, pages, options and fields that `help` knows, for completion and for suggestions.
---@return string[]
function help.topics()
  local names = {}
  for _, section in ipairs(manual.sections()) do
    names[section.page:match "[^.]*"] = true
    for _, call in ipairs(section.calls) do
      names[call:match "[%l_]+$"] = true
    end
    for _, block in ipairs(section.blocks) do
      for _, row in ipairs(block.rows or {}) do
        for name in row[1]:gmatch "`([%a_][%w_]*)`" do
          names[name] = true
        end
      end
    end
  end
  return tables.sorted_keys(names)
end

---The section, if its heading names a call that matches the pattern.
---@param section lucl.manual.Section
---@param pattern string
---@return string?
local function if_on_call(section, pattern)
  for _, call in ipairs(section.calls) do
    if call:find(pattern) then return section_text(section) end
  end
end

---The section's paragraphs and rows that `accepts` takes.
---@param section lucl.manual.Section
---@param accepts fun(text: string, term: string?): any is given a row's first cell too
---@return string?
local function excerpts(section, accepts)
  local found = { heading(section) }
  for _, block in ipairs(section.blocks) do
    if block.text and accepts(block.text) then found[#found + 1] = wrap(block.text, "  ") end
    for _, row in ipairs(block.rows or {}) do
      if accepts(table.concat(row, " "), row[1]) then found[#found + 1] = row_text(block.header, row) end
    end
  end
  return found[2] and table.concat(found, "\n")
end

-- The ways to look a name up, which is given as a pattern. The first way that finds anything is taken.
---@type (fun(section: lucl.manual.Section, name: string, bare_name: string): string?)[]
local LOOKUPS = {
  function(section, name)
    return if_on_call(section, "^" .. name .. "$")
  end,
  function(section, _, bare_name)
    return if_on_call(section, "[.: ]" .. bare_name .. "$")
  end,
  function(section, _, bare_name)
    return excerpts(section, function(_, term)
      return term and term:gsub('"', ""):find("`" .. bare_name .. "`")
    end)
  end,
  function(section, name)
    local is_page = section.level == 1 and section.page:find("^" .. name:lower() .. "%.md$")
    if is_page or section.title:lower():find("^" .. name:lower() .. "$") then return section_text(section) end
  end,
  function(section, _, bare_name)
    return excerpts(section, function(text)
      return text:lower():find("%f[%w_]" .. bare_name:lower() .. "%f[^%w_]")
    end)
  end,
}

---@param asked string such as "bench", "q:bench" or "queue.bench"
---@return string
local function name_text(asked)
  local bare_name = asked:gsub("^%w+[.:]", ""):gsub("%p", "%%%0")
  local owner = asked:match "^(%w+)[.:]"
  local name = owner and (owner == "queue" and "q" or owner) .. "[.:]" .. bare_name or bare_name
  for _, look_up in ipairs(LOOKUPS) do
    local parts = {}
    for _, section in ipairs(manual.sections()) do
      parts[#parts + 1] = look_up(section, name, bare_name)
    end
    if parts[1] then return table.concat(parts, "\n\n") end
  end
  local hint = options.suggest(asked:match "[%w_]*$", help.topics())
  return errors.raise("help: the manual has nothing on %s%s", errors.show(asked), hint)
end

---@param wanted function
---@return string
local function function_text(wanted)
  for owner, functions in pairs(tables.copy(core.methods, { cl = cl })) do
    for name, candidate in pairs(functions) do
      if candidate == wanted then return name_text(owner .. ":" .. name) end
    end
  end
  return errors.raise 'help: this is none of the functions of cl or of its objects; try a name, as in help "save"'
end

---@param value table|userdata
---@return string
local function object_text(value)
  local kinds = members(value)
  local names = { method = {}, field = {} }
  for _, name in ipairs(tables.sorted_keys(kinds)) do
    table.insert(names[kinds[name]], name)
  end
  local parts = {}
  for _, kind in ipairs { "method", "field" } do
    local title = kind == "field" and "Fields" or rawequal(value, cl) and "Functions" or "Methods"
    if names[kind][1] then parts[#parts + 1] = title .. ":\n" .. wrap(table.concat(names[kind], ", "), "  ") end
  end
  parts[#parts + 1] = 'help "NAME" says more of each.'
  return table.concat(parts, "\n\n")
end

---What `cl.help` prints.
---@param subject any
---@return string
function help.text(subject)
  local kind = type(subject)
  if subject == nil or subject == "" then return INTRODUCTION:format(manual.folder()) end
  if kind == "string" then return name_text(subject) end
  if kind == "function" then return function_text(subject) end
  if kind == "table" or kind == "userdata" then return object_text(subject) end
  return errors.raise("help takes a name, a function or an object, got %s", errors.show(subject))
end

---@param subject any
function help.print(subject)
  print(help.text(subject))
end

return help
