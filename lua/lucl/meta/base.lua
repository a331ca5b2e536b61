---@meta lucl.core
-- Errors, text and what all objects share. docs/reference.md describes the public part of this folder.

---@class lucl.Error
---@field code integer
---@field name string such as "CL_INVALID_WORK_GROUP_SIZE"
---@field call string the OpenCL function
---@field message string
---@field file string?
---@field line integer?
---@field log string? of a failed build

---@class lucl.Resource
local Resource = {}

---Frees the object now. The collector does it otherwise.
function Resource:release() end

---@class lucl.Queried
local Queried = {}

---Every field that the driver answers.
---@return table<string, any>
function Queried:info() end

---@class lucl
---@field null userdata a null pointer, as an argument
local cl = {}

---@class lucl.core
---@field ["public"] table<string, any> copied into the public table
---@field methods table<string, table<string, function>> by class
---@field fields table<string, table<string, any>> getters and info queries, by class
---@field builtin_sizes table<string, integer>
---@field describe_type fun(type: lucl.ElementType): string|table
---@field type_from fun(description: string|table): lucl.ElementType
local core = {}

---@return number seconds monotonic wall time
function cl.now() end

---@return number seconds monotonic
function core.now() end

---@return string place "file:line: " of the first caller outside lucl, or ""
function core.where() end

---@param prefix string chunks whose source starts so are never blamed
function core.set_home(prefix) end

---@param code integer
---@param call string
---@param detail string?
---@return lucl.Error
function core.driver_error(code, call, detail) end

---Calls a function with this thread in the C locale, which decides how Lua writes and reads numbers, orders strings and
---classes letters. The function cannot yield.
---@param action function
---@param ... any
---@return any ... its results
function core.in_c_locale(action, ...) end

---@param word string
---@param names table<string, any>
---@return string?
function core.nearest(word, names) end

---@param value any
---@return string
function core.show_value(value) end

---@param seconds number
---@return string
function core.show_seconds(seconds) end

---@param bytes number
---@return string
function core.show_bytes(bytes) end

---@param rate number
---@param unit string
---@return string
function core.show_rate(rate, unit) end

---@param options any
---@param keys string[]
---@param what string
function core.check_options(options, keys, what) end

---An object's table of plain fields.
---@param object any
---@return table
function core.data(object) end

---@param value any
---@return string? class
---@return boolean released
function core.class_of(value) end

return core
