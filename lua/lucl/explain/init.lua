-- q:explain: why a kernel takes as long as it does.
local cl = require "lucl"
local core = require "lucl.core"
local cycles = require "lucl.explain.cycles"
local device_kind = require "lucl.results.device"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local findings = require "lucl.explain.findings"
local jobs = require "lucl.measure.job"
local observer = require "lucl.measure.observer"
local occupancy = require "lucl.explain.occupancy"
local options = require "lucl.options"
local output = require "lucl.explain.output"
local rewrite = require "lucl.rewrite"
local source_of = require "lucl.launch.source_of"
local speed = require "lucl.explain.speed"
local summary = require "lucl.explain.summary"
local totals = require "lucl.explain.totals"
local traits = require "lucl.launch.traits"
local warps = require "lucl.explain.warps"

local explain = {}

local UNTIMED = "the driver tells no times, so this one is the host's, and includes restoring the data"
local LANES = jobs.count_up_to(64)

---@class lucl.explain.Access
---@field file string
---@field line integer
---@field text string
---@field space "global"|"local"
---@field kind "read"|"write"
---@field bytes integer
---@field requests number
---@field cost number? None where no traced group came here
---@field ideal number?

---@class lucl.explain.Branch
---@field file string
---@field line integer
---@field text string
---@field count integer
---@field requests number
---@field divergent number?

---@class lucl.Explanation: lucl.Totals
---@field kernel string
---@field file string
---@field line integer
---@field device lucl.DeviceKind
---@field range integer[]
---@field local_size integer[]
---@field items integer
---@field groups integer
---@field lanes integer
---@field traced {groups: integer, iterations: integer?}
---@field time number
---@field overhead number
---@field peak {bandwidth: number, flops: number}
---@field intensity number?
---@field peak_share number?
---@field bound "memory"|"arithmetic"|"parallelism"|"launch"
---@field occupancy lucl.Occupancy?
---@field accesses lucl.explain.Access[]
---@field branches lucl.explain.Branch[]
---@field findings lucl.explain.Finding[]
---@field warnings string[]
---@field sources table<string, table<integer, string>> By file and line
---@field note string? Where the launch came from

local Explanation = { __name = "lucl.explanation", __index = {} }

function Explanation:__tostring()
  return core.in_c_locale(summary.text, self)
end

---@param path string
---@return string path
function Explanation.__index:save(path)
  errors.expect_self(self, "explanation", "save")
  return output.save({ self }, path)
end

---Adds a site to its entry. Sites that differ only by a component, or that one macro repeats, share an entry.
---@param list table
---@param site lucl.explain.Site
---@param entry table What a new one starts as
---@param means string[] The figures that are means over requests
---@return table entry
local function merge(list, site, entry, means)
  entry.file, entry.line, entry.text, entry.requests = site.file, site.line, site.text, 0
  local key = table.concat({ site.file, site.line, site.kind, site.object or site.text }, "\0")
  if not list.by_key[key] then table.insert(list, entry) end
  entry = list.by_key[key] or entry
  list.by_key[key] = entry
  if entry.text ~= site.text then entry.text = site.object end
  local weight = site.class == "access" and site.issued or site.requests
  entry.requests = entry.requests + weight
  for _, name in ipairs(weight > 0 and means or {}) do
    local mean = entry[name] or site[name]
    entry[name] = mean + (site[name] - mean) * weight / entry.requests
  end
  return entry
end

---@param sites lucl.explain.Site[]
---@return lucl.explain.Access[], lucl.explain.Branch[]
local function tabulate(sites)
  local accesses, branches = { by_key = {} }, { by_key = {} }
  for _, site in ipairs(sites) do
    if site.class == "access" then
      local space = site.space == "local" and "local" or "global"
      local access = merge(accesses, site, { space = space, kind = site.kind, bytes = 0 }, { "cost", "ideal" })
      access.bytes = access.bytes + site.count * site.bytes
    elseif site.class == "branch" then
      local branch = merge(branches, site, { count = 0 }, { "divergent" })
      branch.count = branch.count + site.count
    end
  end
  accesses.by_key, branches.by_key = nil, nil
  return accesses, branches
end

---Whether the kernel's data, and not only its arithmetic, is in doubles.
---@param counted lucl.rewrite.Counted
---@return boolean
local function works_in_double(counted)
  local has = {}
  for _, site in ipairs(counted.sites) do
    if site.scalar and site.space ~= "local" then has[site.scalar] = true end
  end
  return counted.flops.double > 0 and (has.double or not has.float and counted.flops.float == 0)
end

---The lines of each file, as they were built. Headers lie in the text between `#line` directives.
---@param program lucl.Program
---@return table<string, table<integer, string>>
local function source_lines(program)
  local by_file = {}
  for _, unit in ipairs(core.data(program).units) do
    local file, number = "source", 1
    for line in (unit.partly_pasted or unit.text):gsub("\r\n?", "\n"):gmatch "([^\n]*)\n?" do
      local next_number, next_file = line:match '^#line (%d+) ?"?(.-)"?$'
      by_file[file] = by_file[file] or {}
      by_file[file][number] = by_file[file][number] or not next_number and line or nil
      file = next_number and next_file ~= "" and next_file:gsub("\\(.)", "%1") or file
      number = math.tointeger(next_number) or number + 1
    end
  end
  return by_file
end

---@param q lucl.Queue
---@param job lucl.Job
---@param counted lucl.rewrite.Counted
---@return lucl.Explanation
local function describe_launch(q, job, counted)
  local e = totals.from(counted) --[[@as lucl.Explanation]]
  e.kernel, e.file, e.line, e.sources = job.kernel.name, counted.file, counted.line, source_lines(job.kernel.program)
  e.device, e.items, e.groups = device_kind.describe(q.device), counted.items, counted.group_count
  local range = job.range
  e.range = type(range) == "table" and table.move(range, 1, #range, 1, {}) or { range }
  e.local_size = table.move(counted.local_size, 1, #e.range, 1, {})
  e.warnings = {}
  for i, stray in ipairs(counted.strays) do
    local message = "%s %ss `%s` out of bounds, at index %d of %d"
    e.warnings[i] =
      message:format(findings.place(e, stray), stray.kind, stray.name or stray.text, stray.index, stray.length)
  end
  if not counted.seconds then table.insert(e.warnings, UNTIMED) end
  return e
end

---@param device lucl.Device
---@param kernel lucl.Kernel
---@return integer
local function lanes_of(device, kernel)
  if device.type ~= "gpu" or drivers.is_simulated(device) then return 32 end
  local multiple = kernel.preferred_work_group_size_multiple
  return device.warp_size_nv or device.wavefront_width_amd or multiple >= 4 and multiple <= 64 and multiple or 32
end

---Makes every launch that needs the copies of the job's memory, and releases those.
---@param q lucl.Queue
---@param job lucl.Job
---@param lanes integer
---@return lucl.Explanation, lucl.rewrite.Counted, lucl.explain.Site[]
local function observe(q, job, lanes)
  local counted <close> = rewrite.count(q, job)
  local e, sites, traced = describe_launch(q, job, counted), warps.replay(counted, lanes)
  e.lanes, e.traced, e.time = lanes, traced, speed.time(counted)
  return e, counted, sites
end

---@param q lucl.Queue
---@param job lucl.Job
---@param lanes integer
---@return lucl.Explanation
local function examine(q, job, lanes)
  local e, counted, sites = observe(q, job, lanes)
  e.accesses, e.branches = tabulate(sites)
  local size = counted.local_size
  e.occupancy = occupancy.of(job, size[1] * size[2] * size[3], e.groups)
  local modelled, is_double = cycles.of(counted, sites), works_in_double(counted)
  speed.place(q, e, is_double, modelled)
  local source
  local evidence = { e = e, job = job, device = q.device, counted = counted, sites = sites, is_double = is_double }
  evidence.total = modelled.total
  function evidence.traits()
    source = source or source_of(q, job.kernel)
    return traits(source, job.kernel.name, q.device)
  end
  e.findings = core.in_c_locale(findings.of, evidence)
  return setmetatable(e, Explanation)
end

---@param q lucl.Queue
---@param given lucl.Job|{lanes: integer?}
---@param settings {lanes: integer?}?
---@return lucl.Explanation
function explain.explain(q, given, settings)
  errors.expect(q, "queue", "explain: the value before ':'")
  local lanes = options.check(settings, { lanes = LANES }, "explain").lanes
  local job = jobs.check(given, {}, "explain", { lanes = LANES })
  if job.run then errors.raise "explain: it takes a job of one kernel, {kernel =, range =, args =}, and not a `run`" end
  lanes = math.floor(given.lanes or lanes or lanes_of(q.device, job.kernel))
  return observer.as_one("explain " .. job.name, function()
    q:finish()
    local own <close> = (q.out_of_order or not q.profiling) and cl.queue { device = q.device, context = q.context }
    return examine(own or q, job, lanes)
  end)
end

return explain
