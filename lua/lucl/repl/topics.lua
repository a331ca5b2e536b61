-- Finds what the manual says of a call, an option or a field. A call is described by the rows of tables that name it
-- in their first cell, or else by the first paragraph that shows its arguments, or else by the first that names it.
local core = require "lucl.core"
local manual = require "lucl.repl.manual"

local topics = {}

---The one name of an owner that goes by two: its class, and a variable in the manual.
topics.OWNERS = { queue = "q", a = "array", r = "bench", c = "compare" }

---@class lucl.help.Entry
---@field usages string[] such as "q:run(kernel, range, ...)"
---@field text string Markdown
---@field section lucl.manual.Section
---@field rank integer 1 for a row, and more for a worse description

---@class lucl.help.Topic
---@field owner string such as "q" or "cl"
---@field name string
---@field title string such as "q:run"
---@field entries lucl.help.Entry[] those of the best rank

local by_title ---@type table<string, lucl.help.Topic>?

---@param found table<string, lucl.help.Topic>
---@param naming string Markdown whose spans of code name calls
---@param text string
---@param section lucl.manual.Section
---@param rank integer
local function note(found, naming, text, section, rank)
  local noted = {}
  for span in naming:gmatch "`(.-)`" do
    local owner, separator, name, rest = span:match "^(%l+)([.:])([%l_]+)(.*)"
    local is_call = rest and rest:find "^ ?[({]"
    if is_call or rest == "" or rest and rest:find '^ "' then
      owner = topics.OWNERS[owner] or owner
      local title = owner .. separator .. name
      local own_rank = rank > 1 and not is_call and rank + 2 or rank
      local topic = found[title] or { owner = owner, name = name, title = title, entries = {} }
      found[title] = topic
      local best = topic.entries[1] and topic.entries[1].rank or math.huge
      if own_rank < best then topic.entries = {} end
      if noted[title] and own_rank == best then
        table.insert(noted[title].usages, span)
      elseif own_rank < best or own_rank == 1 then
        local opening = "`" .. span .. "` "
        local own_text = text
        if text:sub(1, #opening) == opening then own_text = text:sub(#opening + 1):gsub("^%l", string.upper) end
        noted[title] = { usages = { span }, text = own_text, section = section, rank = own_rank }
        table.insert(topic.entries, noted[title])
      end
    end
  end
end

---A row's cells but the first. Where there are several, they have their columns' names.
---@param header string[]
---@param row string[]
---@return string
function topics.meaning(header, row)
  local parts = {}
  for column = 2, #row do
    if #row == 2 or header[column] == "meaning" or header[column] == "notes" then
      table.insert(parts, 1, row[column])
    elseif row[column] ~= "" then
      parts[#parts + 1] = ("(%s: %s)"):format(header[column], row[column])
    end
  end
  return table.concat(parts, " ")
end

---Every call and field that the manual writes with its owner, by its title.
---@return table<string, lucl.help.Topic>
function topics.all()
  if by_title then return by_title end
  local found = {}
  for _, section in ipairs(manual.sections()) do
    for _, block in ipairs(section.tables) do
      local lists_calls = block.header[1] == "call" or block.header[1] == "command" or block.header[1] == "in Lua"
      for _, row in ipairs(block.rows) do
        local meaning = topics.meaning(block.header, row)
        note(found, row[1], meaning, section, lists_calls and 1 or 3)
        note(found, meaning, row[1] .. ": " .. meaning, section, 3)
      end
    end
    for _, paragraph in ipairs(section.paragraphs) do
      note(found, paragraph, paragraph, section, paragraph:find "^`" and 2 or 3)
    end
  end
  by_title = found
  return found
end

---The tables of options that go with a call: those that its description links to, or else those beside it.
---@param entry lucl.help.Entry
---@return lucl.manual.Table[]
function topics.options(entry)
  local found = {}
  local takes_options = table.concat(entry.usages):find "options" or table.concat(entry.usages):find "range"
  local linked = manual.linked(entry.text, entry.section.page)
  local sections = { entry.section, table.unpack(linked) }
  for i, section in ipairs(sections) do
    for _, block in ipairs(section.tables) do
      local kind = block.header[1]
      local has_options = kind:find "option" or kind:find "^key" or kind == "argument" or kind == "parameter"
      if i > 1 and entry.rank == 1 then
        if has_options or kind == "field" then found[#found + 1] = block end
      elseif i == 1 and has_options and (takes_options or entry.rank == 2) then
        found[#found + 1] = block
      end
    end
  end
  return found
end

---The first example that makes the call, from near its description if there is one there.
---@param topic lucl.help.Topic
---@return string?
function topics.example(topic)
  local entry = topic.entries[1]
  local call = topic.title
  if core.methods[topic.owner] or topic.owner == "object" then call = "[^q]:" .. topic.name end
  local pattern = call:gsub("%.", "%%.") .. ' ?[({"%[]'
  local home = manual.linked(entry.text, entry.section.page)[1] or entry.section
  local best
  local least = math.huge
  for _, section in ipairs(manual.sections()) do
    local distance = 2
    if section == entry.section or section == home then
      distance = 0
    elseif section.page == home.page then
      distance = 1
    end
    for _, code in ipairs(section.examples) do
      if distance < least and code:find(pattern) then
        best = code
        least = distance
      end
    end
  end
  return best
end

---The rows that describe an option, a field or a command.
---@param name string
---@return {section: lucl.manual.Section, header: string[], rows: string[][]}[]
function topics.rows(name)
  local found = {}
  for _, section in ipairs(manual.sections()) do
    for _, block in ipairs(section.tables) do
      local rows = {}
      for _, row in ipairs(block.rows) do
        if row[1]:gsub('"', ""):find("`" .. name .. "`", 1, true) then rows[#rows + 1] = row end
      end
      if rows[1] then found[#found + 1] = { section = section, header = block.header, rows = rows } end
    end
  end
  return found
end

---The table of fields that has most of these names, if it has more than a few.
---@param names table<string, any>
---@return lucl.manual.Table?
---@return lucl.manual.Section?
function topics.fields(names)
  local best, home
  local most = 3
  for _, section in ipairs(manual.sections()) do
    for _, block in ipairs(section.tables) do
      local count = 0
      for _, row in ipairs(block.header[1]:find "field" and block.rows or {}) do
        for name in row[1]:gmatch "`(.-)`" do
          if names[name] then count = count + 1 end
        end
      end
      if count > most then
        best, home = block, section
        most = count
      end
    end
  end
  return best, home
end

return topics
