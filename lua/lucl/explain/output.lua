-- Saves explanations as JSON, as a page or as text.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local json = require "lucl.json"
local tables = require "lucl.tables"

local output = {}

local WRITERS = {}

WRITERS[".json"] = function(explanations)
  local function plain(e)
    local fields = tables.deep_copy(e)
    fields.sources = nil
    return fields
  end
  return json.document { { "format", "lucl-explanation" }, { "version", 1 }, { "kernels", explanations, each = plain } }
end

WRITERS[".html"] = function(explanations)
  return require "lucl.explain.page"(explanations)
end

WRITERS[".txt"] = function(explanations)
  local texts = {}
  for i, e in ipairs(explanations) do
    texts[i] = tostring(e) .. "\n"
  end
  return table.concat(texts, "\n")
end

---Raises where the path names no format, or cannot be written.
---@param path string
---@return fun(explanations: lucl.Explanation[]): string
function output.check(path)
  errors.expect(path, "string", "the path to save to")
  local writer = WRITERS[files.ending(path)]
    or errors.raise("cannot tell a format from the name %s: end it in .html, .json or .txt", path)
  files.check(path)
  return writer
end

---@param explanations lucl.Explanation[]
---@param path string
---@return string path
function output.save(explanations, path)
  return files.replace(path, core.in_c_locale(output.check(path), explanations))
end

return output
