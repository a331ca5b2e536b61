local cl = require "lucl"
local core = require "lucl.core"
local support = require "spec.support"
local uv = require "luv"

local CLASS_NAMES = { sampler = "ImageSampler" }
local NEVER_GIVEN_OUT = { "lucl.Model", "lucl.Reachable" }

-- Each annotated class's members and parents.
local function read_annotations()
  local classes, paths = {}, { "lua/lucl/init.lua" }
  for name in uv.fs_scandir_next, uv.fs_scandir "lua/lucl/meta" do
    paths[#paths + 1] = "lua/lucl/meta/" .. name
  end
  for _, path in ipairs(paths) do
    local current
    local by_variable = {}
    for line in io.lines(path) do
      local class, parents = line:match "^%-%-%-@class ([%w.]+)(.*)$"
      if class then
        classes[class] = classes[class] or { parents = "" }
        current = classes[class]
        current.parents = current.parents .. parents
      end
      local member = line:match '^%-%-%-@field %[?"?([%w_]+)'
        or line:match "^function %w+[.:]([%w_]+)"
        or line:match "^core%.([%w_]+) ="
        or line:match "^  ([%w_]+) = "
      local variable = line:match "^local (%w+) = {}"
      if variable then by_variable[variable] = current end
      local owner = by_variable[line:match "^function (%w+)" or line:match "^(core)%."] or current
      if member and owner then owner[member] = true end
    end
  end
  return classes
end

describe("every export #driverless", function()
  local exports = { lucl = { cl } }
  for name, methods in pairs(core.methods) do
    exports["lucl." .. (CLASS_NAMES[name] or name:gsub("^%l", string.upper))] = { methods, core.fields[name] }
  end
  for _, class in ipairs(NEVER_GIVEN_OUT) do
    exports[class] = nil
  end

  local function missing(tables, is_present)
    local names = {}
    for class, groups in pairs(tables) do
      for _, group in ipairs(groups) do
        for name in pairs(group) do
          if not is_present(class, name) then names[#names + 1] = class .. "." .. name end
        end
      end
    end
    table.sort(names)
    return table.concat(names, " ")
  end

  it("is annotated", function()
    local classes = read_annotations()
    local function is_annotated(class, name)
      for parent in (classes[class] or { parents = "" }).parents:gmatch "lucl[%w.]+" do
        if is_annotated(parent, name) then return true end
      end
      return name == "opened" or classes[class] and classes[class][name]
    end
    assert.equal("", missing(exports, is_annotated))
    assert.equal("", missing({ ["lucl.core"] = { core } }, is_annotated))
  end)

  -- Info fields go by a rule, and spec/repl/help_spec.lua checks the calls' sections.
  it("is in the manual", function()
    local spans = {}
    for page in uv.fs_scandir_next, uv.fs_scandir "docs" do
      local markdown = page:find "%.md$" and support.read("docs/" .. page) or ""
      for span in markdown:gsub("```.-```", ""):gmatch "`(.-)`" do
        spans[#spans + 1] = span
      end
    end
    local named = table.concat(spans, " ")
    assert.equal(
      "",
      missing(exports, function(class, name)
        local fields = exports[class][2] or {}
        return type(fields[name]) == "userdata" or named:find("%f[%w_]" .. name .. "%f[^%w_]")
      end)
    )
  end)
end)
