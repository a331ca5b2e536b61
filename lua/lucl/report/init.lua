-- Writes results in any format.
local benches = require "lucl.results.benches"
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local options = require "lucl.options"

---@alias lucl.report.Format "t4"|"json"|"csv"|"markdown"|"html"|"text"|"svg"|"header"|"defines"

---@class lucl.report.Options
---@field rows integer? Rows in each ranking of text and Markdown
---@field device string? With `axes`, picks the winner for defines and a header, and what a chart shows
---@field axes lucl.Point?
---@field nearest boolean? Takes the nearest size's winner even where a constraint depends on the size
---@field step integer? The step of a pipeline whose defines are wanted
---@field every_size boolean? A header holds the winner of each size
---@field by string? The parameter whose values are compared at each size
---@field measure string? What that comparison shows
---@field along string? The axis of a scaling chart
---@field chart string? "scaling", or the measure to set against time
---@field higher boolean? More of that measure is better
---@field file string? What messages call the results

local report = {}

report.formats = { "text", "markdown", "csv", "json", "t4", "html", "svg", "defines", "header" }

-- stylua: ignore
local RULES = {
  rows = "positive", device = "string device", axes = "table", every_size = "boolean", by = "string",
  measure = "string", along = "string", chart = "string", higher = "boolean", file = "string",
  nearest = "boolean", step = "count",
}

local FORMAT_OF = {
  [".html"] = "html",
  [".svg"] = "svg",
  [".csv"] = "csv",
  [".t4.json"] = "t4",
  [".json"] = "json",
  [".md"] = "markdown",
  [".txt"] = "text",
  [".h"] = "header",
}

---@param value table
---@param format lucl.report.Format
---@param settings lucl.report.Options?
---@return string
local function render(value, format, settings)
  local sweep = value.groups and value or benches.results(value.median and { value } or value)
  settings = options.check(settings, RULES, "a report")
  if format == "header" and settings.every_size then return require "lucl.report.sizes_header"(sweep, settings) end
  if format == "defines" or format == "header" then return require("lucl.report.defines")[format](sweep, settings) end
  return require("lucl.report." .. format).render(sweep, settings)
end

---The same in every locale.
---@param value table The results of a sweep, a bench or a comparison
---@param format lucl.report.Format
---@param settings lucl.report.Options?
---@return string
function report.render(value, format, settings)
  return core.in_c_locale(render, value, format, settings)
end

---The table of which variant wins at which size.
---@param sweep lucl.Results
---@param by string?
---@param measure string?
---@return string
function report.variants(sweep, by, measure)
  local settings = options.check({ by = by, measure = measure }, RULES, "variants")
  return core.in_c_locale(function()
    return require("lucl.report.text").blocks(require("lucl.report.variants").blocks(sweep, settings))
  end)
end

---The format that a path's ending names. Raises if there is none, or if the file could not or should not be written.
---@param path string
---@return lucl.report.Format
local function format_of(path)
  errors.expect(path, "string", "the path to save to")
  local unknown = "cannot tell a format from the name %s: end it in one of .html .csv .t4.json .json .md .txt .svg .h"
  local format = FORMAT_OF[files.ending(path)] or errors.raise(unknown, path)
  files.check(path)
  if files.kind(path) == "other" then errors.raise("cannot save %s: it is not a regular file", path) end
  return format
end

---Raises now, not after the work, where `report.save` would.
---@param path string
---@return lucl.report.Format
function report.check_path(path)
  local format = format_of(path)
  files.refuse_input(path)
  return format
end

---@param value table The results of a sweep, a bench or a comparison
---@param path string Its ending names the format
---@param settings lucl.report.Options?
---@return string path
function report.save(value, path, settings)
  return files.replace(path, report.render(value, format_of(path), settings))
end

return report
