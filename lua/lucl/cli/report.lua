-- lucl report: shows saved results, converts them, or prints their winner for a compiler.
local errors = require "lucl.errors"
local files = require "lucl.files"
local readers = require "lucl.results.readers"
local report = require "lucl.report"
local results = require "lucl.results"

local command = {}

---@param given string
---@return number? value
---@return string? why
local function positive(given)
  local value = tonumber(given)
  if value and value > 0 and value < math.huge then return value end
  return nil, ("expected a number above 0, got '%s'"):format(given)
end

function command.configure(parser)
  parser:argument("file", "A journal, a JSON report, or any other recorded times")
  parser
    :option("-o --output --save", "Write this file: .html, .csv, .json, .t4.json, .md, .txt, .svg or .h")
    :argname("FILE")
    :count "*"
  parser:mutex(
    parser:option("--format", "Print this format"):choices(report.formats),
    parser:flag("--defines", "Print the winner as -D flags")
  )
  parser:flag("--header", "Print the winner as a C header")
  parser:flag("--every-size", "The header holds the winner of each size")
  parser:option("--by", "Compare this parameter's values at each size: a table, or the lines of a chart"):argname "NAME"
  parser:option("--measure", "What that comparison shows: median, a rate or a metric"):argname "NAME"
  parser:option("--along", "The axis of the scaling chart"):argname "AXIS"
  parser:option("--chart", "scaling, or a measure to set against time, such as error, ulps or energy"):argname "NAME"
  parser:flag("--higher", "More of that measure is better")
  parser:option("--device", "The winner of the device with this in its name"):argname "NAME"
  parser:option("--at", "The winner of the axis point nearest to this"):argname("AXIS=VALUE"):count "*"
  parser:flag("--nearest", "Take the nearest size's winner even where a constraint depends on the size")
  parser:option("--step", "The step of a pipeline whose defines to print"):argname("N"):convert(positive)
  parser:option("--rows", "Show this many rows of each axis point"):argname("N"):convert(positive)
  parser:mutex(
    parser:option("--maximize", "Rank another tuner's file by this metric, highest first"):argname "METRIC",
    parser:option("--minimize", "The same, lowest first"):argname "METRIC"
  )
  parser
    :option("--peak", "The device's limits, for the roofline")
    :args(2)
    :argname({ "GB/S", "GFLOP/S" })
    :convert(positive)
end

---@param sweep lucl.Results
---@param settings string[] As "n=2048"
---@return lucl.Point?
local function parse_axes(sweep, settings)
  local axes = {}
  for _, setting in ipairs(settings) do
    local name, given = setting:match "^([^=]+)=(.*)$"
    if not name then errors.raise("--at takes AXIS=VALUE, such as n=2048; got '%s'", setting) end
    axes[name] = tonumber(given) or given
    for _, value in ipairs(sweep.values[name] or {}) do
      if tostring(value) == given then axes[name] = value end
    end
  end
  return settings[1] and axes
end

function command.run(options)
  local format = options.header and "header" or options.defines and "defines" or options.format
  local formats = { [format or "text"] = format ~= nil or not options.output[1] }
  files.note_input(options.file, "the file being read")
  for _, path in ipairs(options.output) do
    formats[report.check_path(path)] = true
  end
  local picks_winner = formats.header or formats.defines
  if (options.device or options.at[1]) and not (picks_winner or formats.svg) then
    errors.raise "--device and --at choose a winner, so they need --defines, --header, or a .h or .svg output"
  elseif (options.nearest or options.step) and not picks_winner then
    errors.raise "--nearest and --step need --defines, --header, or an output that ends in .h"
  elseif options.every_size and not formats.header then
    errors.raise "--every-size needs --header or an output that ends in .h"
  elseif (options.along or options.chart == "scaling") and not formats.svg then
    errors.raise "--along and --chart scaling need an output that ends in .svg"
  elseif options.higher and not options.chart then
    errors.raise "--higher goes with --chart"
  end
  local sweep = readers.open(options.file, { maximize = options.maximize, minimize = options.minimize })
  for _, path in ipairs(options.output) do
    files.refuse_input(path) -- the results have named their kernel's files
  end
  if not picks_winner then results.warn_of_doubts(sweep, options.file) end
  if options.peak then
    if sweep.devices[2] then errors.raise("--peak is for one device, and %s holds several", options.file) end
    sweep.devices[1] = sweep.devices[1] or { name = "an unrecorded device" }
    sweep.devices[1].peak = { bandwidth = options.peak[1] * 1e9, flops = options.peak[2] * 1e9 }
  end
  local settings = { axes = parse_axes(sweep, options.at) }
  for name in ("rows device every_size by measure along chart higher file nearest step"):gmatch "%S+" do
    settings[name] = options[name]
  end
  for _, path in ipairs(options.output) do
    report.save(sweep, path, settings)
  end
  if format or not options.output[1] then
    local _, unwritten = io.stdout:write(report.render(sweep, format or "text", settings))
    local why = unwritten or select(2, io.stdout:flush())
    if why then errors.raise("cannot print the report: %s", why) end
  end
end

return command
