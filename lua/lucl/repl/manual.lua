-- The manual's pages, parsed into sections of paragraphs, tables and examples.
local errors = require "lucl.errors"

local manual = {}

---@class lucl.manual.Table
---@field header string[]
---@field rows string[][]

---@class lucl.manual.Section
---@field page string such as "timing.md"
---@field title string
---@field address string such as "timing.md#qbench"
---@field blocks (string|lucl.manual.Table|{code: string})[] in order; a string is a paragraph
---@field paragraphs string[]
---@field tables lucl.manual.Table[]
---@field examples string[] the blocks of Lua

---An installed lucl has the pages beside its modules, and a checkout has them at its root.
---@return string
function manual.folder()
  local home = debug.getinfo(1, "S").source:match "^@(.*)repl/manual%.lua$" or ""
  for _, folder in ipairs { home .. "docs/", (home:gsub("lua/lucl/$", "docs/")) } do
    local file <close> = io.open(folder .. "reference.md")
    if file then return folder end
  end
  return errors.raise("help: the manual is not installed in %sdocs", home)
end

---@param line string
---@return string[]
local function cells_of(line)
  local cells = {}
  for cell in line:gsub("\\|", "\0"):sub(2):gmatch "%s*(.-)%s*|" do
    cells[#cells + 1] = cell:gsub("\0", "|")
  end
  return cells
end

---@param first string
---@param next_line fun(): string?
---@param last string the line that ends the block
---@return string[]
local function lines_until(first, next_line, last)
  local lines = { first }
  for line in next_line do
    if line == last then break end
    lines[#lines + 1] = line
  end
  return lines
end

---@param section lucl.manual.Section
---@param line string the block's first
---@param next_line fun(): string?
local function add_block(section, line, next_line)
  local block
  if line:find "^```" then
    block = { code = table.concat(lines_until(line, next_line, "```"), "\n", 2) }
    if line:find "^```lua" then table.insert(section.examples, block.code) end
  elseif line:find "^|" then
    local lines = lines_until(line, next_line, "")
    block = { header = cells_of(line), rows = {} }
    for i = 3, #lines do
      table.insert(block.rows, cells_of(lines[i]))
    end
    table.insert(section.tables, block)
  else
    block = table.concat(lines_until(line, next_line, ""), "\n"):gsub("\n *([^-])", " %1")
    table.insert(section.paragraphs, block)
  end
  table.insert(section.blocks, block)
end

local sections ---@type lucl.manual.Section[]?

---Those of the reference, and then of every page that links lead to from there.
---@return lucl.manual.Section[]
function manual.sections()
  if sections then return sections end
  local folder = manual.folder()
  local found = {}
  local pages = { "reference.md" }
  local listed = { ["reference.md"] = true }
  for _, page in ipairs(pages) do
    local file <close> = assert(io.open(folder .. page))
    local contents = file:read "a"
    local next_line = contents:gmatch "(.-)\r?\n"
    for line in next_line do
      local title = line:match "^#+ (.*)"
      if title then
        local address = page .. "#" .. title:lower():gsub("[^%w -]", ""):gsub(" ", "-")
        found[#found + 1] =
          { page = page, title = title, address = address, blocks = {}, paragraphs = {}, tables = {}, examples = {} }
      elseif line ~= "" then
        add_block(found[#found], line, next_line)
      end
    end
    for linked in contents:gmatch "%]%(([%w_-]+%.md)" do
      if not listed[linked] then pages[#pages + 1] = linked end
      listed[linked] = true
    end
  end
  sections = found
  return found
end

---The sections that the links in some Markdown lead to.
---@param markdown string
---@param page string where it stands
---@return lucl.manual.Section[]
function manual.linked(markdown, page)
  local found = {}
  for target, anchor in markdown:gmatch "%]%(([%w_.-]*)(#[%w-]+)%)" do
    local address = (target == "" and page or target) .. anchor
    for _, section in ipairs(manual.sections()) do
      if section.address == address then
        found[#found + 1] = section
        break
      end
    end
  end
  return found
end

---Markdown as plain text.
---@param markdown string
---@return string
function manual.plain(markdown)
  return (markdown:gsub("!?%[([^%[%]]*)%]%([%w_./#:-]+%)", "%1"):gsub("%*%*", ""):gsub("`", ""))
end

return manual
