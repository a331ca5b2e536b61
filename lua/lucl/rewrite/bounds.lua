-- A program whose kernels check their accesses, to run in place of the original. It depends on no launch.
--
--   local checked = bounds.rewrite(q, { source.resolve(text, { options = options }) })
--
-- Build `checked.texts[i]` with `checked.flags[i]`, and link them if there are several. Each kernel keeps its name and
-- its arguments, and takes more after them:
--   - for each position in `checked.kernels[name].sized`, a ulong: the bytes of that buffer or local argument. Give 0
--     for NULL, and 2^62 where the size is not known.
--   - the report: a buffer of `checked.report_size` zero bytes. Launches of one kernel may share it.
-- After the launch, `checked:decode(name, bytes of the report)` gives the faults, and how each argument was used.
--
-- An access that is out of the bounds of the argument or array that its pointer came from is not made, and a read gives
-- zero. Each kernel takes a little more local memory: 16 bytes and its program's widest local access.
-- Images and inline assembly are not checked, nor is a private or constant pointer whose origin the source hides, as in
-- a struct. A global or local one of that kind need only lie inside some argument or array.
local Plan = require "lucl.rewrite.plan"
local report = require "lucl.rewrite.report"
local tables = require "lucl.tables"

local bounds = {}

---@class lucl.rewrite.Checked
---@field texts string[]
---@field flags string[]
---@field kernels table<string, lucl.rewrite.Entry>
---@field sites lucl.rewrite.Site[] accesses, and those of class "uncounted", which are not checked
---@field report_size integer
---@field private plan lucl.rewrite.Plan
local Checked = {}
Checked.__index = Checked

---@param kernel string
---@param bytes string
---@return lucl.rewrite.Fault[] faults
---@return table<integer, lucl.rewrite.Use> uses by the position of each argument that is a pointer
function Checked:decode(kernel, bytes)
  return report.faults(self.plan, kernel, bytes), report.uses(self.plan, kernel, bytes)
end

---Raises where clang is missing, or cannot read a source. `kernels` keeps only those kernels, which is quicker. A GPU
---may refuse large groups of a checked kernel for its registers; `local_size` makes one that runs with just that size.
---@param q lucl.Queue of the device that will run it
---@param units lucl.Unit[] the parts of one program
---@param settings {kernels: string[]?, local_size: integer[]?}?
---@return lucl.rewrite.Checked
function bounds.rewrite(q, units, settings)
  settings = settings or {}
  local kernels = settings.kernels and tables.set(settings.kernels)
  local plan = Plan.new(q, units, { kernels = kernels, local_size = settings.local_size })
  local checked = { texts = plan.texts, flags = plan.flags, kernels = plan.entries, sites = plan.sites, plan = plan }
  checked.report_size = report.size(plan)
  return setmetatable(checked, Checked)
end

return bounds
