---@meta

---@class lucl.core
local core = {}

---@class lucl.ReplaySite
---@field class "global"|"local"|"branch"|"barrier"|"other"
---@field count number Executions by work-items in the whole launch
---@field writes boolean?
---@field bytes integer?
---@field object integer? The same for the components of one vector or struct
---@field whole integer? Its bytes
---@field [integer] number The operators in each way of a branch

---Replays the traces of whole work-groups. The figures are those of lucl.explain.Site, as sums over the traces.
---@param sites lucl.ReplaySite[]
---@param events lucl.Array
---@param counts lucl.Array Of each work-item's events
---@param capacity integer Events from one work-item's first to the next one's
---@param group_size integer
---@param lanes integer
---@return table[] figures For each site
function core.replay_warps(sites, events, counts, capacity, group_size, lanes) end

---@class lucl.Queue
---@field explain fun(q: lucl.Queue, job: lucl.Job, options?: {lanes: integer?}): lucl.Explanation
