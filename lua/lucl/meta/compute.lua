---@meta

---@class lucl.Queue
local Queue = {}

---An OpenCL C expression for each element. The result is a buffer if any input is one, and otherwise an array.
---@param expression string of the inputs' names and of `i`, which counts from 0
---@param inputs lucl.Inputs?
---@param options lucl.ComputeOptions?
---@return lucl.Elements
function Queue:compute(expression, inputs, options) end

---The sum, least or greatest value of an expression, or of one array or buffer, or the first index of that value. For
---vectors, a list by component.
---@param operation lucl.Reduction
---@param expression string|lucl.Elements
---@param inputs lucl.Inputs|lucl.ReduceOptions|nil the options, after an array or a buffer
---@param options lucl.ReduceOptions?
---@return any
function Queue:reduce(operation, expression, inputs, options) end

---As `cl.allclose`, on the device.
---@param got lucl.Elements|table
---@param wanted lucl.Elements|table
---@param options { rtol: number?, atol: number? }?
---@return boolean close
---@return string? difference
function Queue:allclose(got, wanted, options) end

---The running sum, least or greatest value of an array or a buffer, or of an expression.
---@param operation "sum"|"min"|"max"
---@param expression string|lucl.Elements
---@param inputs lucl.Inputs|lucl.ScanOptions|nil the options, after an array or a buffer
---@param options lucl.ScanOptions?
---@return lucl.Elements
function Queue:scan(operation, expression, inputs, options) end

---A stable sort.
---@param keys lucl.Elements
---@param options lucl.SortOptions?
---@return lucl.Elements sorted
---@return lucl.Elements? moved the values, in the keys' new order
function Queue:sort(keys, options) end

---An expression's values where a condition holds, in order.
---@param expression string
---@param condition string
---@param inputs lucl.Inputs?
---@param options lucl.ComputeOptions?
---@return lucl.Elements
---@return integer? count with `into`: how many of its elements were written
function Queue:select(expression, condition, inputs, options) end

---How many values of an array or a buffer, or of an expression, lie in each of some equal bins.
---@param expression string|lucl.Elements
---@param inputs lucl.Inputs|lucl.HistogramOptions|nil the options, after an array or a buffer
---@param options lucl.HistogramOptions?
---@return lucl.Elements
function Queue:histogram(expression, inputs, options) end

---@class lucl
local cl = {}

---An input that an expression indexes, from 0. Each index is checked.
---@param elements lucl.Elements
---@return lucl.Whole
function cl.whole(elements) end

---@class lucl.core
local core = {}

---A buffer with any contents, which may take the memory of an earlier result that has been freed.
---@param q lucl.Queue
---@param type lucl.ElementType
---@param count integer from 0
---@return lucl.Buffer
function core.result_buffer(q, type, count) end
