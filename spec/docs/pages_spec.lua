local support = require "spec.support"
local uv = require "luv"

local pages = { "README.md", "CHANGELOG.md", "CONTRIBUTING.md" }
for name in uv.fs_scandir_next, uv.fs_scandir "docs" do
  if name:find "%.md$" then pages[#pages + 1] = "docs/" .. name end
end

-- A page's runnable code, with every other line blank, so that an error's line is the page's.
local function code_of(page)
  local lines = {}
  local inside = false
  for line in io.lines(page) do
    local code = ""
    if line == "```lua" then
      inside = true
      code = ";"
    elseif line == "```" then
      inside = false
    elseif inside then
      code = line
    end
    lines[#lines + 1] = code
  end
  return table.concat(lines, "\n")
end

describe("the code in #docs", function()
  for _, page in ipairs(pages) do
    local code = code_of(page)
    if code:find "%S" then
      it(page .. " runs", function()
        local folder = support.tempdir()
        uv.fs_symlink(support.root .. "/examples", folder .. "/examples")
        local _, errors, status = support.lucl({ support.write(folder .. "/page.lua", code) }, { cwd = folder })
        assert.equal(0, status, errors)
      end)
    end
  end
end)

describe("the pages #driverless", function()
  it("name only source files and folders that exist", function()
    local function exists(path)
      return uv.fs_stat(path) or uv.fs_stat("lua/lucl/" .. path) or uv.fs_stat("src/" .. path)
    end
    local missing = {}
    local markdown = support.read "docs/architecture.md" .. support.read "CONTRIBUTING.md"
    for path in markdown:gsub("```.-```", ""):gmatch "`([%w_/.]+)`" do
      local is_source = path:find "/$" or path:find "%.[ch]$" or path:find "%.lua$"
      if is_source and not exists(path) then missing[#missing + 1] = path end
    end
    assert.same({}, missing)
  end)

  it("link only to files and headings that exist", function()
    local broken = {}
    for _, page in ipairs(pages) do
      for target, anchor in support.read(page):gsub("```.-```", ""):gmatch "%]%(([%w_./-]*)#?([%w_-]*)%)" do
        local path = target == "" and page or (page:match "^.*/" or "") .. target
        local found = anchor == "" and uv.fs_stat(path)
        for heading in (not found and uv.fs_stat(path) and "\n" .. support.read(path) or ""):gmatch "\n#+ ([^\n]*)" do
          found = found or heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor
        end
        if not found then broken[#broken + 1] = ("%s links to %s#%s"):format(page, target, anchor) end
      end
    end
    assert.same({}, broken)
  end)
end)
