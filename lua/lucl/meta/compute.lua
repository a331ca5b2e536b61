---@meta

---@class lucl.Queue
local Queue = {}

---An OpenCL C expression for each element. The result is a buffer if any input is one, and otherwise an array.
---@param expression string of the inputs' names and of `i`, which counts from 0
---@param inputs lucl.Inputs?
---@param options lucl.ComputeOptions?
---@return lucl.Elements
function Queue:compute(expression, inputs, options) end

---The sum, least or greatest value of an expression, or of one array or buffer. For vectors, a list by component.
---@param operation lucl.Reduction
---@param expression string|lucl.Elements
---@param inputs lucl.Inputs?
---@param options { count: integer? }?
---@return number|number[]
function Queue:reduce(operation, expression, inputs, options) end

---As `cl.allclose`, on the device.
---@param got lucl.Elements|table
---@param wanted lucl.Elements|table
---@param options { rtol: number?, atol: number? }?
---@return boolean close
---@return string? difference
function Queue:allclose(got, wanted, options) end

---@class lucl.core
local core = {}

---A buffer with any contents, which may take the memory of an earlier result that has been freed.
---@param q lucl.Queue
---@param type lucl.ElementType
---@param count integer from 0
---@return lucl.Buffer
function core.result_buffer(q, type, count) end
