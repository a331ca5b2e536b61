-- lucl diff: compares two result files, for a user's CI.
local diff = require "lucl.report.diff"
local readers = require "lucl.results.readers"
local words = require "lucl.report.diff.words"

local command = {}

---@param given string As "5" or "5%"
---@return number? fraction
---@return string? why
local function percentage(given)
  local percent = tonumber((given:gsub("%%$", "")))
  if percent and percent >= 0 and percent < math.huge then return percent / 100 end
  return nil, ("the threshold is a percentage, such as 5; got '%s'"):format(given)
end

function command.configure(parser)
  parser:argument("old", "The results to compare with: a journal, saved results or a profile")
  parser:argument("new", "The results to judge")
  parser
    :option("--threshold", ("Ignore changes of up to this many percent (default: %g)"):format(diff.THRESHOLD * 100))
    :argname("PERCENT")
    :convert(percentage)
  parser:flag("--all", "Fail if any configuration of both sweeps regressed, not only a winner")
  parser:mutex(
    parser:flag("--allow-unsure", "Pass where a slowdown is neither shown nor ruled out, as on a noisy machine"),
    parser:flag("--fail-unsure", "Fail there, which is the default")
  )
  parser:mutex(
    parser:option("--maximize", "Rank another tuner's files by this metric, highest first"):argname "METRIC",
    parser:option("--minimize", "The same, lowest first"):argname "METRIC"
  )
  parser:option("--format", "How to print the comparison", "text"):choices { "text", "markdown" }
  parser:epilog "Exits with 1 where anything is slower, broken, missing or unsure, and with 2 on an error."
  -- argparse's own exit code for a mistyped option, 1, would read as a slowdown.
  parser.error = function(_, message)
    error(("%s\n\n%s"):format(message, parser:get_usage()), 0)
  end
end

function command.run(options)
  local hints = { maximize = options.maximize, minimize = options.minimize }
  local found = diff.compare(readers.open(options.old, hints), readers.open(options.new, hints), options)
  print((require("lucl.report." .. options.format).blocks(words(found)):gsub("\n$", "")))
  if found.regressions > 0 then return 1 end
  if found.unsure == 0 or options.allow_unsure then return 0 end
  io.stdout:flush()
  io.stderr:write "lucl diff: measure for longer, raise --threshold, or let unsure pass with --allow-unsure\n"
  return 1
end

return command
