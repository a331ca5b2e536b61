-- lucl capture: from another program's launch to a sweep file on its real data.
local Run = require "lucl.layer.run"
local capture = require "lucl.capture"
local folder = require "lucl.capture.folder"
local of_run = require "lucl.launch.of_run"
local plans = require "lucl.layer.plan"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"

local say = program_flags.say

---@param saved lucl.capture.Saved
---@return string? why It failed
local function report(saved)
  if saved.why then return saved.why end
  if saved.passed_over then say("%s has files that are edited or in use, so it is left alone.", saved.passed_over) end
  if saved.failure then
    local message = "%s was written, but its sweep does not give the program's results (%s). Either they vary from "
      .. "run to run, or they depend on more than the kernel's arguments"
    return message:format(saved.path, saved.failure)
  end
  say("Captured %s. To tune it: lucl sweep %s/sweep.lua", saved.launch.kernel, saved.path)
  if saved.overrun then
    say("The kernel writes out of bounds (%s). To find the line: lucl check %s/sweep.lua", saved.overrun, saved.path)
  end
  if not saved.launch.has_output then
    say "That launch wrote no new, finite values, so the sweep verifies nothing. --launch chooses another."
  elseif saved.any_order then
    local unchecked = table.concat(tables.sorted_keys(saved.unchecked), ", ")
    local more = unchecked == "" and "" or (" It does not check %s, which differed even so."):format(unchecked)
    say("It %s, so the sweep accepts its results in any order.%s", saved.traits.tickets or saved.traits.atomics, more)
  end
  local unknown = saved.launch.source.unknown
  if unknown then say("It still needs the program's own headers: %s.", unknown) end
end

---@param run lucl.layer.Run
---@param kernel lucl.launch.Kernel
---@param launch integer
---@return string why It has no capture
local function explain_missing(run, kernel, launch)
  if kernel.count >= launch and run.exit_code ~= 0 then
    return ("the program ended during that launch, with %d"):format(run.exit_code)
  end
  return ("it was launched %s, and no process reached launch %d"):format(text.plural(kernel.count, "time"), launch)
end

---@param run lucl.layer.Run
---@param given table The command's options
---@param fail fun(name: string, why: string)
---@return {captured: lucl.layer.Capture, origin: string}[] wanted In the order of their kernels' first launches
local function choose(run, given, fail)
  local kernels, named, wanted, counts = of_run.kernels(run.log), tables.set(given.kernel), {}, {}
  if not kernels[1] then say "The program launched no kernel." end
  table.sort(kernels, function(a, b)
    return a.site.number < b.site.number
  end)
  for _, kernel in ipairs(kernels) do
    local name, captured = kernel.name, kernel.captures[1]
    if captured then
      local origin = ("Launch %d of %s, captured from %s."):format(given.launch, name, run.name)
      table.insert(wanted, { captured = captured, origin = origin })
      counts[name] = (counts[name] or 0) + 1
    elseif named[name] or not given.kernel[1] then
      fail(name, explain_missing(run, kernel, given.launch))
    end
  end
  for _, name in ipairs(tables.sorted_keys(counts)) do
    local message = "%d kernels are called %s, from different sources, options or devices. Each gets a folder."
    if counts[name] > 1 then say(message, counts[name], name) end
  end
  for name, why in pairs(of_run.never_launched(kernels, given.kernel)) do
    fail(name, why)
  end
  return wanted
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("-k --kernel", "Capture this kernel; by default, every one"):argname("NAME"):count "*"
    parser:option("--launch", "Which of its launches, from 1", "1"):argname("N"):convert(program_flags.count)
    parser:option("-o --output", "The folder that takes a folder for each kernel", "captured"):argname "FOLDER"
    program_flags.configure_limit(parser)
    program_flags.configure(parser)
  end,

  run = function(given)
    folder.make(given.output)
    local plan = of_run.plan { kernels = given.kernel, launch = given.launch, limit = given.limit }
    local run <close> = Run.start(sources.without_caches(given.command), tables.copy(plan, { sample = plans.RARELY }))
    local why = run:why_unseen()
    if why then
      say("lucl: %s", why)
      return program_flags.failure(run.exit_code)
    end
    local failures, written = {}, {}
    local function fail(name, reason)
      failures[("Cannot capture %s: %s."):format(name, reason)] = true
    end
    capture.save(run.log, choose(run, given, fail), given.output, function(saved)
      local name, reason = saved.captured.site.name, report(saved)
      written[name] = written[name] or not reason or nil
      if reason then fail(name, reason) end
    end)
    for _, note in ipairs(run.log.notes) do
      say("Note: %s.", note)
    end
    for _, failure in ipairs(tables.sorted_keys(failures)) do
      say("%s", failure)
    end
    local is_whole = next(written) ~= nil
    for _, name in ipairs(given.kernel) do
      is_whole = is_whole and written[name]
    end
    return is_whole and run.exit_code or program_flags.failure(run.exit_code)
  end,
}
