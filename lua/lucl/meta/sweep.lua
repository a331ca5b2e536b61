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

---@class lucl.core
local core = {}

---@class lucl.ValueCounts
---@field nans integer
---@field nonzero integer Finite floating-point values
---@field negligible integer Those of them that lie within the default tolerance of zero

---The size of an array's values: one for an array of numbers or vectors, and one for each field of a struct.
---@param array lucl.Array
---@return lucl.Array scales
---@return lucl.ValueCounts counts
function core.scales(array) end

---As `cl.allclose`, but NaN matches NaN, and the default `atol` follows the scales.
---@param got lucl.Array
---@param wanted lucl.Array
---@param options {rtol: number?, atol: number?}
---@param scales lucl.Array Those of `wanted`
---@return boolean
---@return string? difference
function core.matches(got, wanted, options, scales) end

---@param array lucl.Array
---@return integer address Of its first byte
function core.location(array) end
