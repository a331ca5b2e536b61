-- cl.help: prints what the manual says of a name, a function or an object.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local manual = require "lucl.repl.manual"
local members = require "lucl.repl.members"
local options = require "lucl.options"
local tables = require "lucl.tables"
local terminal = require "lucl.terminal"
local topics = require "lucl.repl.topics"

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

---Plain text in lines that fit the screen.
---@param markdown string
---@param first string what the first line starts with
---@param indent string? what the others do
---@return string
local function wrap(markdown, first, indent)
  local width = math.min(select(2, terminal.size()) or WIDEST, WIDEST)
  local lines = { first }
  local is_empty = true
  for space, word in manual.plain(markdown):gmatch "(%s*)(%S+)" do
    if is_empty then
      lines[#lines] = first .. word
    elseif space:find "\n" or utf8.len(lines[#lines] .. word) >= width then
      lines[#lines + 1] = (indent or first) .. word
    else
      lines[#lines] = lines[#lines] .. " " .. word
    end
    is_empty = false
  end
  return table.concat(lines, "\n")
end

---@param term string
---@param meaning string
---@return string
local function definition(term, meaning)
  local indent = (" "):rep(TERM_WIDTH + 4)
  term = "  " .. manual.plain(term)
  local gap = #indent - utf8.len(term)
  if gap >= 2 then return wrap(meaning, term .. (" "):rep(gap), indent) end
  return wrap(term, "  ") .. "\n" .. wrap(meaning, indent)
end

---@param block lucl.manual.Table
---@param title string?
---@return string
local function table_text(block, title)
  local lines = { (title or manual.plain(block.header[1]):gsub("^%l", string.upper)) .. ":" }
  for _, row in ipairs(block.rows) do
    lines[#lines + 1] = definition(row[1], topics.meaning(block.header, row))
  end
  return table.concat(lines, "\n")
end

---@param code string
---@return string
local function code_text(code)
  return (("\n" .. code):gsub("\n([^\n])", "\n  %1"):sub(2))
end

---@param topic lucl.help.Topic
---@return string
local function call_text(topic)
  local parts = {}
  local shown = {}
  for _, entry in ipairs(topic.entries) do
    parts[#parts + 1] = table.concat(entry.usages, "\n") .. "\n" .. wrap(entry.text, "  ")
    for _, block in ipairs(topics.options(entry)) do
      if not shown[block] then parts[#parts + 1] = table_text(block) end
      shown[block] = true
    end
  end
  local example = topics.example(topic)
  if example then parts[#parts + 1] = "Example:\n" .. code_text(example) end
  local entry = topic.entries[1]
  local home = entry.rank == 1 and manual.linked(entry.text, entry.section.page)[1] or entry.section
  parts[#parts + 1] = "More in " .. manual.folder() .. home.address
  return table.concat(parts, "\n\n")
end

---@param section lucl.manual.Section
---@return string
local function section_text(section)
  local parts = { ("%s (%s)"):format(section.title, section.address) }
  for _, block in ipairs(section.blocks) do
    if type(block) == "string" then
      parts[#parts + 1] = wrap(block, "")
    elseif block.code then
      parts[#parts + 1] = code_text(block.code)
    else
      parts[#parts + 1] = table_text(block --[[@as lucl.manual.Table]])
    end
  end
  return table.concat(parts, "\n\n")
end

---The names that `help` knows, for completion and for suggestions.
---@return string[]
function help.topics()
  local names = {}
  for _, topic in pairs(topics.all()) do
    names[topic.name] = true
  end
  for _, section in ipairs(manual.sections()) do
    names[section.page:match "[^.]*"] = true
    for _, block in ipairs(section.tables) do
      for _, row in ipairs(block.rows) do
        for name in row[1]:gmatch "`([%a_][%w_]*)`" do
          names[name] = true
        end
      end
    end
  end
  return tables.sorted_keys(names)
end

---@param owner string? such as "q"
---@param name string
---@return lucl.help.Topic[]
local function calls_named(owner, name)
  local all = topics.all()
  local found = {}
  for _, title in ipairs(tables.sorted_keys(all)) do
    local topic = all[title]
    local is_call = title:find ":" or topic.owner == "cl" or topic.entries[1].rank == 1
    if is_call and topic.name == name and (owner or topic.owner) == topic.owner then found[#found + 1] = topic end
  end
  return found
end

-- The ways to look a name up. The first that finds anything is taken.
---@type (fun(asked: string, add: fun(text: string)))[]
local LOOKUPS = {
  function(asked, add)
    local owner, name = asked:match "^(%w+)[.:]([%w_]+)"
    local found = calls_named(topics.OWNERS[owner] or owner, name or asked)
    for _, topic in ipairs(found[1] and found or calls_named(nil, name or asked)) do
      add(call_text(topic))
    end
  end,
  function(asked, add)
    for _, found in ipairs(topics.rows(asked)) do
      add(table_text(found, ("%s (%s)"):format(found.section.title, found.section.address)))
    end
  end,
  function(asked, add)
    for _, section in ipairs(manual.sections()) do
      if section.page == asked:lower() .. ".md" or section.title:lower() == asked:lower() then
        add(section_text(section))
      end
    end
  end,
  function(asked, add)
    local word = "%f[%w_]" .. asked:lower():gsub("^%w+[.:]", ""):gsub("%p", "%%%0") .. "%f[^%w_]"
    for _, section in ipairs(manual.sections()) do
      local function search(markdown)
        if not markdown:lower():find(word) then return end
        add(("%s (%s):\n%s"):format(section.title, section.address, wrap(markdown, "  ")))
      end
      for _, paragraph in ipairs(section.paragraphs) do
        search(paragraph)
      end
      for _, block in ipairs(section.tables) do
        for _, row in ipairs(block.rows) do
          search(row[1] .. ": " .. topics.meaning(block.header, row))
        end
      end
    end
  end,
}

---@param asked string
---@return string
local function name_text(asked)
  local parts = {}
  local function add(text)
    parts[#parts + 1] = text
  end
  for _, look_up in ipairs(LOOKUPS) do
    look_up(asked, add)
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

---A method's arguments, and the sentence that says most about it.
---@param owner string
---@param name string
---@return string
local function method_text(owner, name)
  local prefix = owner .. (owner == "cl" and "." or ":")
  local topic = calls_named(owner, name)[1] or calls_named("object", name)[1]
  if not topic then return "  " .. prefix .. name end
  local entry = topic.entries[1]
  local start = entry.rank > 2 and entry.text:find(entry.usages[1], 1, true) or 1
  local rest = manual.plain(entry.text:sub(entry.text:sub(1, start):match "^.*%. ()" or 1))
  return definition(prefix .. entry.usages[1]:match "^%w+[.:](.*)", rest:match "^.-%.%f[%s\0]" or rest)
end

---@param value table|userdata
---@return string
local function object_text(value)
  local kind = core.class_of(value) or errors.result_type(value) or rawequal(value, cl) and "cl" or type(value)
  local owner = topics.OWNERS[kind] or kind
  local kinds = members(value)
  local methods = { kind == "cl" and "Functions:" or ("Methods (%s):"):format(kind) }
  local fields = {}
  for _, name in ipairs(tables.sorted_keys(kinds)) do
    if kinds[name] == "method" then
      methods[#methods + 1] = method_text(owner, name)
    else
      fields[#fields + 1] = name
    end
  end
  local parts = { methods[2] and table.concat(methods, "\n") }
  local described, section = topics.fields(kinds)
  if section and not core.class_of(value) then
    parts[#parts + 1] = table_text(assert(described), ("Fields (%s)"):format(section.address))
  elseif fields[1] then
    parts[#parts + 1] = "Fields:\n" .. wrap(table.concat(fields, ", "), "  ")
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
