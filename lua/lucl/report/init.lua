-- Writes results in any format.
local errors = require "lucl.errors"
local journal = require "lucl.results.journal"
local options = require "lucl.options"
local saved = require "lucl.results.saved"
local uv = require "luv"

---@alias lucl.report.Format "t4"|"json"|"csv"|"markdown"|"html"|"text"|"header"|"defines"

---@class lucl.report.Options
---@field rows integer? Rows in each ranking of text and Markdown
---@field device string? With `axes`, picks the winner for defines and a header
---@field axes lucl.Point?

local report = {}

report.formats = { "text", "markdown", "csv", "json", "t4", "html", "defines", "header" }

-- The longer of two endings that both match comes first.
local ENDINGS = {
  { ".html", "html" },
  { ".csv", "csv" },
  { ".t4.json", "t4" },
  { ".json", "json" },
  { ".md", "markdown" },
  { ".txt", "text" },
  { ".h", "header" },
}

---@param value table
---@return lucl.Results
local function as_results(value)
  return value.groups and value or saved.of_benches(value.median and { value } or value)
end

---@param value table The results of a sweep, a bench or a comparison
---@param format lucl.report.Format
---@param settings lucl.report.Options?
---@return string
function report.render(value, format, settings)
  local sweep = as_results(value)
  settings = options.check(settings, { "rows", "device", "axes" }, "a report")
  if format == "text" then return require("lucl.report.text").sweep(sweep, settings) .. "\n" end
  if format == "defines" or format == "header" then return require("lucl.report.defines")[format](sweep, settings) end
  return require("lucl.report." .. format).render(sweep, settings)
end

---The format that a path's ending names. Raises if there is none, or if the file could not or should not be written.
---@param path string
---@return lucl.report.Format
function report.check_path(path)
  errors.expect(path, "string", "the path to save to")
  local format, endings = nil, {}
  for i, pair in ipairs(ENDINGS) do
    endings[i], format = pair[1], format or path:lower():sub(-#pair[1]) == pair[1] and pair[2]
  end
  if not format or path:find "\0" then
    errors.raise("cannot tell a format from the name %s: end it in one of %s", path, table.concat(endings, " "))
  end
  local folder, existing = path:match "^.*/" or ".", uv.fs_stat(path)
  if not uv.fs_stat(folder) then errors.raise("cannot save %s: there is no folder %s", path, folder) end
  if existing and existing.type ~= "file" then errors.raise("cannot save %s: it is not a regular file", path) end
  if journal.is_journal(path) then errors.raise("cannot save %s: that would overwrite a journal", path) end
  return format
end

---Writes beside the file and renames, so that a full disk or a kill leaves what was there.
---@param path string
---@param contents string
local function replace(path, contents)
  local target, existing = uv.fs_realpath(path) or path, uv.fs_stat(path)
  local draft = ("%s.lucl-%d.tmp"):format(target:match "^.*/" or "", uv.os_getpid())
  local file, why = io.open(draft, "wb")
  if file then
    local _, unwritten = file:write(contents)
    local _, unclosed = file:close()
    if existing then uv.fs_chmod(draft, existing.mode) end
    why = unwritten or unclosed or select(2, os.rename(draft, target))
  end
  if why then
    os.remove(draft)
    errors.raise("cannot save %s: %s", path, why:match("[^:]*$"):match "%S.*")
  end
end

---@param value table The results of a sweep, a bench or a comparison
---@param path string Its ending names the format
---@param settings lucl.report.Options?
---@return string path
function report.save(value, path, settings)
  local sweep = as_results(value)
  replace(path, report.render(sweep, report.check_path(path), settings))
  return path
end

return report
