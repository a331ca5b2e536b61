-- Counts what one launch does, by running a rewritten kernel on copies of its memory. The counts are of the source as
-- it is written. rewrite/bounds.lua uses the same rewriter to check bounds.
--
-- Each site has a `class`, and these fields beside those of lucl.rewrite.Site:
--   access     space, kind ("read" or "write"), bytes, scalar (its type, as "float"), text, name (the variable),
--              atomic, volatile. For a component or a member, base (the text of its vector or struct) and whole (its
--              size). `x[i] += y` and an atomic are a read and a write. Private memory has no sites.
--   branch     kind ("if", "loop", "switch", "?:", "&&" or "||"), text, weights (the operators that stand directly in
--              each way, from way 0). The condition of a short loop with constant bounds has no events, and its
--              operators count in the way around it
--   operation  operation, precision ("half", "float" or "double"), flops, literal (a double constant is in it)
--   barrier
--   uncounted  what, affects ("bytes", "flops" or "both")
local Run = require "lucl.rewrite.run"
local check_job = require("lucl.measure.job").check
local check_outputs = require "lucl.rewrite.outputs"
local clang = require "lucl.rewrite.clang"
local errors = require "lucl.errors"
local report = require "lucl.rewrite.report"
local trace = require "lucl.rewrite.trace"

local rewrite = {}

---@class lucl.rewrite.Counted
---@field sites lucl.rewrite.Site[]
---@field flops {total: integer, half: integer, float: integer, double: integer} a multiply-add is two
---@field requested integer bytes of global and constant memory, repeats included
---@field read integer distinct bytes of the arguments' buffers
---@field written integer
---@field local_size integer[] along x, y and z, as launched
---@field groups integer[]
---@field group_count integer
---@field items integer
---@field work lucl.Array the sites that each group ran, x fastest. Past 2^22 groups, they share entries
---@field heaviest integer the group with most work, from 0
---@field strays lucl.rewrite.Fault[] accesses outside a buffer, which were made. Their `item` is not known
---@field check "same"|"rounding"|"varies" how the output compares with the original's
---@field seconds number? of the original's one launch, if the queue tells times
---@field file string of the kernel's definition
---@field line integer
---@field weight integer the operators outside any branch
---@field private run lucl.rewrite.Run
local Counted = {}
Counted.__index = Counted

---@private
function Counted:read_totals()
  local run = self.run
  local totals, width, sums = run.q:read(run.buffers.totals), math.max(#run.plan.regions, 1), {}
  for i, count in ipairs(totals:totable()) do
    sums[(i - 1) % width + 1] = (sums[(i - 1) % width + 1] or 0) + count
  end
  local flops, maps = { total = 0, half = 0, float = 0, double = 0 }, run.buffers.maps
  self.flops, self.requested, self.read = flops, 0, run:differing_bits(maps, nil, #maps // 2)
  self.written = run:differing_bits(maps, nil, #maps) - self.read
  for _, site in ipairs(self.sites) do
    site.count = sums[site.region]
    if site.flops then
      flops.total = flops.total + site.count * site.flops
      flops[site.precision] = flops[site.precision] + site.count * site.flops
    elseif site.bytes and site.space ~= "local" then
      self.requested = self.requested + site.count * site.bytes
    end
  end
end

---@private
function Counted:read_groups()
  local q, buffers, range = self.run.q, self.run.buffers, self.run.range
  local sizes = q:read(buffers.settings):totable()
  self.local_size, self.groups = table.move(sizes, 1, 3, 1, {}), table.move(sizes, 4, 6, 1, {})
  self.group_count, self.items = sizes[4] * sizes[5] * sizes[6], 1
  for i, items in ipairs(range) do
    self.items = self.items * (range.round_up and sizes[i] * sizes[i + 3] or math.tointeger(items))
  end
  self.work = q:read(buffers.work, { count = math.min(self.group_count, #buffers.work) })
  local bytes, most, at = self.work:bytes(), ("i8"):pack(self.work:max()), 0
  repeat
    at = assert(bytes:find(most, at + 1, true))
  until at % 8 == 1
  self.heaviest = at // 8
end

---Traces some work-groups. Only they run, unless a group may wait for another.
---@param groups integer[] linear ids, from 0
---@return lucl.rewrite.Trace
function Counted:trace(groups)
  return trace(self, self.run, groups)
end

---Launches the original kernel on fresh copies of the given data, and waits.
---@return lucl.Event
function Counted:rerun()
  return self.run:original(self.run.reference)
end

function Counted:__close()
  self.run:__close()
end

---@package
function Counted:count()
  local run = self.run
  self.seconds = run:prepare()
  local entry = run.plan.entries[run.name]
  self.sites, self.file, self.line, self.weight = run.plan.sites, entry.file, entry.line, entry.weight
  run:launch { runs_all = true }
  self:read_totals()
  self:read_groups()
  self.strays = report.faults(run.plan, run.name, run.q:read(run.buffers.report):bytes())
  self.check = check_outputs(run)
end

---Costs one build, and a launch each of the original and the rewritten kernel. The job's memory is only read.
---@param q lucl.Queue
---@param job lucl.Job
---@return lucl.rewrite.Counted counted to be closed
function rewrite.count(q, job)
  job = check_job(job, {}, "explain")
  if not job.kernel then errors.raise "only a job of one kernel can be counted: {kernel =, range =, args =}" end
  clang.find()
  local self = setmetatable({ run = Run.new(q, job) }, Counted)
  local ok, failure = pcall(self.count, self)
  if ok then return self end
  self:__close()
  error(failure, 0)
end

return rewrite
