---@meta
-- Sweeps and their results.

---@class lucl
local cl = {}

---@param sweep lucl.Sweep
---@return lucl.Results
function cl.sweep(sweep) end

---Runs a search strategy on recorded times.
---@param replay table
---@return lucl.Results
function cl.replay(replay) end

---The winning parameters of a sweep.
---@param journal string|lucl.Results
---@param device lucl.Device|string|nil
---@param axes lucl.Point?
---@return lucl.Point params
---@return lucl.Row row
function cl.tuned(journal, device, axes) end

---Opens saved results or a journal.
---@param path string
---@param hints lucl.ReadOptions?
---@return lucl.Results
function cl.results(path, hints) end
