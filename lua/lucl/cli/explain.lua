-- lucl explain: why the kernels of a sweep file or of another program take as long as they do.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local output = require "lucl.explain.output"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local summary = require "lucl.explain.summary"
local tables = require "lucl.tables"
local text = require "lucl.text"

local say = program_flags.say

---@alias lucl.explain.Visit fun(name: string, launch: lucl.Launch?, why: string?, note: string?)

---@param given table
---@param visit lucl.explain.Visit
---@return integer exit_code
local function each_of_sweep(given, visit)
  if given.launch then errors.raise "--launch is for a program; a sweep file has --only" end
  local sweep_flags = require "lucl.cli.sweep_flags"
  local chosen, wanted, launched = {}, tables.set(given.kernel), {}
  for _, setting in ipairs(given.only) do
    chosen[setting:match "^[^=]*"] = true
  end
  local sweep = sweep_flags.load(given.command[1], { only = given.only, device = { given.device } })
  local launches, point = require "lucl.launch.of_sweep"(sweep, chosen)
  local label = next(point) and "at " .. require("lucl.results").label(point) or nil
  for _, launch in ipairs(launches) do
    if not launched[launch.kernel] and (wanted[launch.kernel] or not next(wanted)) then
      visit(launch.kernel, launch, nil, label)
    end
    launched[launch.kernel] = true
  end
  for _, name in ipairs(given.kernel) do
    if not launched[name] then
      visit(name, nil, "the sweep launches " .. table.concat(tables.sorted_keys(launched), ", "))
    end
  end
  return 0
end

---@param given table
---@param visit lucl.explain.Visit
---@return integer exit_code
local function each_of_program(given, visit)
  if given.only[1] or given.device then errors.raise "--only and --device are for a sweep file" end
  local settings = { kernels = given.kernel, all = given.all, launch = given.launch, limit = given.limit }
  local visited = false
  local run = require("lucl.launch.of_run").each(given.command, settings, function(kernel, launch, why)
    local note = ("%s, %.0f%% of kernel time"):format(
      text.plural(kernel.count, "launch", "launches"),
      100 * kernel.share
    )
    visited = true
    visit(kernel.name, launch, why, note)
  end)
  if not visited then say("lucl: %s", run:why_unseen() or "the program launched no kernel") end
  return run.exit_code
end

---@param launch lucl.Launch
---@param queues table<lucl.Device, lucl.Queue>
---@param lanes integer?
---@return lucl.Explanation?, string? why
local function explain(launch, queues, lanes)
  collectgarbage() -- the last launch's memory
  return sources.try(function()
    queues[launch.device] = queues[launch.device] or cl.queue(launch.device)
    return queues[launch.device]:explain((launch:job(queues[launch.device])), { lanes = lanes })
  end)
end

---The first kernel gets a screen, as does one that was named. The others get a few lines.
---@param stream file*
---@param e lucl.Explanation
---@param number integer
---@param is_named boolean
local function show(stream, e, number, is_named)
  if number == 1 or is_named then
    stream:write((number > 1 or stream == io.stderr) and "\n" or "", tostring(e), "\n")
  else
    local heading = number == 2 and "\nThe other kernels, which --kernel and -o give in full:\n" or ""
    stream:write(heading, core.in_c_locale(summary.brief, e, number <= 3), "\n")
  end
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("-o --output --save", "Write this file: .html, .json or .txt"):argname("FILE"):count "*"
    parser:option("-k --kernel", "Explain this kernel; by default, each costly one"):argname("NAME"):count "*"
    parser:flag("--all", "Explain every kernel of the program")
    parser
      :option("--launch", "Which of its launches, from 1; by default a typical one")
      :argname("N")
      :convert(program_flags.count)
    parser:option("--only", "Give a sweep's parameter or axis this value, as in TILE=8"):argname("NAME=VALUE"):count "*"
    parser:option("--device", "The device for a sweep file"):argname "NAME"
    parser
      :option("--lanes", "The width of a warp; by default the GPU's own, and 32 on a CPU")
      :argname("N")
      :convert(program_flags.count)
    program_flags.configure_limit(parser)
    program_flags.configure(parser)
    parser:epilog "A sweep file may stand in the program's place. With a program, the text goes to standard error."
  end,

  run = function(given)
    local is_sweep = not given.command[2] and (given.command[1]:find "%.lua$" or given.command[1]:find "%.json$")
    if given.lanes and given.lanes > 64 then errors.raise "--lanes must be at most 64" end
    files.note_program(given.command)
    local protections, explanations, queues, failed = {}, {}, {}, false
    for i, path in ipairs(given.output) do
      output.check(path)
      files.refuse_input(path)
      protections[i] = program_flags.watch(path)
    end
    local function visit(name, launch, why, note)
      local e
      if launch then
        e, why = explain(launch, queues, given.lanes)
      end
      failed = failed or not e
      if not e then return say("Cannot explain %s: %s", name, why) end
      e.note = note
      table.insert(explanations, e)
      show(is_sweep and io.stdout or io.stderr, e, #explanations, given.kernel[1] ~= nil)
    end
    local exit_code = (is_sweep and each_of_sweep or each_of_program)(given, visit)
    for i, path in ipairs(explanations[1] and given.output or {}) do
      protections[i]()
      output.save(explanations, path)
    end
    return (failed or not explanations[1]) and program_flags.failure(exit_code) or exit_code
  end,
}
