-- lucl diff: compares two result files, for a user's CI.
local diff = require "lucl.report.diff"
local readers = require "lucl.results.readers"
local results = require "lucl.results"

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
  parser:argument("old", "The results to compare with: a journal or a JSON report")
  parser:argument("new", "The results to judge")
  parser
    :option("--threshold", ("Ignore changes of up to this many percent (default: %g)"):format(diff.THRESHOLD * 100))
    :argname("PERCENT")
    :convert(percentage)
  parser:flag("--all", "Fail if any configuration of both sweeps regressed, not only a winner")
  parser:flag("--fail-unsure", "Also fail where the verdict is unsure: the intervals leave room for a change")
  parser:option("--format", "How to print the comparison", "text"):choices { "text", "markdown" }
  parser:epilog "Exits with 1 on a significant slowdown, or where what worked no longer does, and with 2 on an error."
  -- argparse's own exit code for a mistyped option, 1, would read as a slowdown.
  parser.error = function(_, message)
    error(("%s\n\n%s"):format(message, parser:get_usage()), 0)
  end
end

function command.run(options)
  local old, new = readers.open(options.old), readers.open(options.new)
  results.warn_of_doubts(old, options.old)
  results.warn_of_doubts(new, options.new)
  local found = diff.compare(old, new, options)
  print((require("lucl.report." .. options.format).blocks(diff.blocks(found)):gsub("\n$", "")))
  return (found.regressions > 0 or options.fail_unsure and found.unsure > 0) and 1 or 0
end

return command
