-- The manual's pages, as sections of paragraphs, tables and examples.
local errors = require "lucl.errors"

local manual = {}

---@class lucl.manual.Block
---@field text string? a paragraph or a heading, in Markdown
---@field code string?
---@field header string[]? a table's
---@field rows string[][]?

---@class lucl.manual.Section
---@field page string such as "timing.md"
---@field title string
---@field level integer 1 for a page's title
---@field address string such as "timing.md#qbench"
---@field calls string[] those that the title names, such as "q:bench"
---@field blocks lucl.manual.Block[] up to the next heading
---@field subsections lucl.manual.Section[]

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

---@param first string the block's first line
---@param next_line fun(): string?
---@return lucl.manual.Block
local function read_block(first, next_line)
  local is_code = first:find "^```"
  local lines = { first }
  for line in next_line do
    if line == (is_code and "```" or "") then break end
    lines[#lines + 1] = line
  end
  if is_code then return { code = table.concat(lines, "\n", 2) } end
  -- Only the items of a list keep their line breaks.
  if not first:find "^|" then return { text = table.concat(lines, "\n"):gsub("\n *([^-%d])", " %1") } end
  local rows = {}
  for i = 3, #lines do
    rows[#rows + 1] = cells_of(lines[i])
  end
  return { header = cells_of(first), rows = rows }
end

---@param page string
---@param contents string
---@param sections lucl.manual.Section[] gets the page's
local function read_page(page, contents, sections)
  local open = {} ---@type lucl.manual.Section[] the last heading, and those that it lies under
  local next_line = contents:gmatch "(.-)\r?\n"
  for line in next_line do
    local marks, title = line:match "^(#+) (.*)"
    if title then
      local address = page .. "#" .. title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")
      local section =
        { page = page, title = title, level = #marks, address = address, calls = {}, blocks = {}, subsections = {} }
      for call in (title .. ","):gmatch "%s*(.-)," do
        section.calls[#section.calls + 1] = call:match "^%l+[.:][%l_]+$" or call:match "^lucl %l+$"
      end
      while open[1] and open[#open].level >= section.level do
        table.remove(open)
      end
      if open[1] then table.insert(open[#open].subsections, section) end
      open[#open + 1], sections[#sections + 1] = section, section
    elseif line ~= "" then
      table.insert(open[#open].blocks, read_block(line, next_line))
    end
  end
end

local known ---@type lucl.manual.Section[]?

---Those of the reference, and then of every page that its index links to.
---@return lucl.manual.Section[]
function manual.sections()
  if known then return known end
  local sections, pages, is_listed = {}, { "reference.md" }, { ["reference.md"] = true }
  for i, page in ipairs(pages) do
    local file <close> = assert(io.open(manual.folder() .. page))
    local contents = file:read "a"
    read_page(page, contents, sections)
    for linked in (i == 1 and contents or ""):gmatch "%]%(([%w_-]+%.md)" do
      if not is_listed[linked] then pages[#pages + 1] = linked end
      is_listed[linked] = true
    end
  end
  known = sections
  return sections
end

return manual
