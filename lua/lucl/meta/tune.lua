---@meta
-- Tuning a job.

---@class lucl.Queue
local Queue = {}

---Searches for a faster variant of a job's kernel and range. The job's memory is not changed.
---@param job lucl.Job
---@param options {seconds: number?, rtol: number?, atol: number?}?
---@return lucl.Tuning
function Queue:tune(job, options) end
