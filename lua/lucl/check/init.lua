-- lucl check on another program. The layer launches a kernel that checks its accesses in the place of each of the
-- program's own, and captures some launches. Afterwards their reports are read, and Oclgrind runs the captures.
local Faults = require "lucl.check.faults"
local Run = require "lucl.layer.run"
local check_accesses = require "lucl.check.accesses"
local check_races = require "lucl.check.races"
local core = require "lucl.core"
local errors = require "lucl.errors"
local mistakes = require "lucl.profile.mistakes"
local oclgrind = require "lucl.check.oclgrind"
local of_run = require "lucl.launch.of_run"
local plan = require "lucl.layer.plan"
local read_reports = require "lucl.check.reports"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local uv = require "luv"

local LEAST_SECONDS = 0.3 -- of Oclgrind's, for each kernel
local ALLOWANCE = 300000000 -- nanoseconds for which captures may hold up a short run
local PRIORITIES = { crash = -1, leak = -2 } -- the host's other mistakes come first
local NO_REPORT = { why = "its report could not be kept; TMPDIR chooses where it goes", faults = {} }

---@class lucl.check.Settings
---@field seconds number Of CPU, for Oclgrind's groups of all kernels. With 0 it is not run
---@field flags string[] More of Oclgrind's
---@field limit integer? Bytes of a captured launch
---@field is_sweep boolean? The host is lucl's
---@field folder string? This and the next two are added here
---@field interrupted boolean? While Oclgrind ran
---@field lua (fun(name: string, variable: string): string[])?

---@class lucl.check.Kernel: lucl.launch.Kernel
---@field checked integer The launches whose accesses were checked
---@field reasons table<string, integer> How many were not, or only in part, for each reason
---@field steps table<lucl.layer.Site, lucl.layer.Step> The first launch of each
---@field has_strayed boolean? An access was out of bounds
---@field is_unfinished boolean?
---@field races lucl.check.Races

---@class lucl.check.Result
---@field faults lucl.check.Faults
---@field kernels lucl.check.Kernel[]
---@field notes string[] What the layer did not see
---@field remarks string[] Mistakes that do no harm
---@field interrupted boolean?
---@field exit_code integer The program's

---The command for one of the programs beside this file.
---@param name string
---@param variable string As NAME=VALUE
---@return string[]
local function lua(name, variable)
  local paths = { "LUA_PATH_5_4=" .. package.path, "LUA_CPATH_5_4=" .. package.cpath }
  local program = assert(package.searchpath("lucl.check." .. name, package.path))
  return { "env", "LUA_INIT_5_4=", paths[1], paths[2], variable, os.getenv "LUCL_LUA" or uv.exepath(), program }
end

---Starts check/server.lua, and waits until it listens.
---@param folder string
---@return table closable
local function start_server(folder)
  local words, pipe = lua("server", "LUCL_CHECK_SERVER=" .. folder), assert(uv.pipe())
  local handle = uv.spawn(table.remove(words, 1), { args = words, stdio = { nil, pipe.write }, detached = true })
  uv.fs_close(pipe.write)
  local is_ready = uv.fs_read(pipe.read, 1) == "\n"
  uv.fs_close(pipe.read)
  if not (handle and is_ready) then errors.raise("cannot start the process that rewrites kernels, in %s", folder) end
  return setmetatable({}, {
    __close = function()
      handle:kill "sigkill"
      handle:close()
      uv.run "nowait"
    end,
  })
end

---@param log lucl.layer.Log
---@param reports table<integer, lucl.check.Report>[]
---@param is_sweep boolean? Then the kernels that lucl uses for timing are left out
---@return lucl.check.Kernel[] kernels In the order of their first launches
local function tally(log, reports, is_sweep)
  local kernels, by_site = {}, {}
  for _, kernel in
    ipairs(of_run.kernels(log) --[[@as table]])
  do
    if not (is_sweep and kernel.name:find "^lucl_") then table.insert(kernels, kernel) end
    kernel.checked, kernel.reasons, kernel.steps = 0, {}, {}
    for _, site in ipairs(kernel.sites) do
      by_site[site] = kernel
    end
  end
  for i, process in ipairs(log.processes) do
    for number, step in ipairs(process.history.steps) do
      local kernel, report = not process.history.refused[number] and by_site[step.site], reports[i][number] or NO_REPORT
      if kernel then
        kernel.steps[step.site] = kernel.steps[step.site] or step
        kernel.checked = kernel.checked + (report.is_checked and 1 or 0)
        kernel.has_strayed = kernel.has_strayed or report.faults[1] ~= nil
        kernel.is_unfinished = kernel.is_unfinished or report.is_unfinished
        if report.why then kernel.reasons[report.why] = (kernel.reasons[report.why] or 0) + 1 end
      end
    end
  end
  table.sort(kernels, function(a, b)
    return a.site.number < b.site.number
  end)
  return kernels
end

---@param faults lucl.check.Faults
---@param run lucl.layer.Run
---@return string[] remarks Releases of NULL, which many programs make as they would free(NULL)
local function add_mistakes(faults, run)
  local remarks = {}
  for _, mistake in ipairs(mistakes.of(run.log, run.signal)) do
    local message = mistake.message:gsub(" [^.]*: lucl check finds the line%.", "")
    if message:find "^clRelease.* is NULL" then
      table.insert(remarks, message)
    else
      faults:add(message, nil, 0, function() end).priority = PRIORITIES[mistake.kind] or 2
    end
  end
  return remarks
end

---@param command lucl.CommandLine
---@param settings lucl.check.Settings
---@return lucl.check.Result
return function(command, settings)
  local made, why = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
  if not made then errors.raise("cannot make a folder for the check (%s); TMPDIR chooses where", why) end
  local folder = assert(uv.fs_realpath(made))
  local witness = core.witness(folder, "folder of lucl check")
  local _ <close> = setmetatable({}, {
    __close = function()
      witness:close()
    end,
  })
  settings = tables.copy(settings, { folder = folder, lua = lua })
  local no_races = settings.seconds == 0 and "--seconds is 0" or not oclgrind.is_installed() and oclgrind.MISSING
  local given = no_races and { sample = 1 }
    or tables.copy(of_run.plan(settings --[[@as table]]), { allowance = ALLOWANCE })
  local _ <close> = start_server(folder)
  local env = tables.copy(plan.NO_CACHES, command.env or {}, { LUCL_CHECK_SERVER = folder })
  local run <close> = Run.start(tables.copy(command, { env = env }), given)
  local log, faults = run.log, Faults.new(run.log, not settings.is_sweep)
  local remarks = settings.is_sweep and {} or add_mistakes(faults, run)
  local reports = read_reports(log, folder)
  for i, process in ipairs(log.processes) do
    check_accesses(faults, log, process.history, reports[i])
  end
  local kernels = tally(log, reports, settings.is_sweep)
  for _, kernel in ipairs(kernels) do
    -- A divergent barrier may be why the program hung, and was interrupted.
    local is_given_up = settings.interrupted
      or run.interrupted and not (kernel.is_unfinished and run.signal == uv.constants.SIGINT)
    local races, problem = nil, no_races or is_given_up and "lucl was interrupted" or nil
    if not problem then
      local seconds = math.max(settings.seconds / #kernels, math.min(settings.seconds, LEAST_SECONDS))
      races, problem = sources.try(check_races, faults, log, kernel, seconds, settings)
    end
    kernel.races = races or { launches = 0, groups = 0, total = 0, why = problem }
  end
  local notes = run:why_unseen() and { run:why_unseen() } or table.move(log.notes, 1, #log.notes, 1, {})
  for _, name in ipairs(tables.sorted_keys(log.extensions)) do
    table.insert(notes, ("the commands of %s, and so whether a buffer was written before it was read"):format(name))
  end
  local result = { faults = faults, kernels = kernels, notes = notes, remarks = remarks, exit_code = run.exit_code }
  return tables.copy(result, { interrupted = run.interrupted or settings.interrupted })
end
