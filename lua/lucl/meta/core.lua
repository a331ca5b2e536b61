---@meta lucl.core
-- What the C module gives lucl's own Lua layers. Users' API is in api.lua.

---@class lucl.core
---@field ["public"] table<string, any> copied into the public table
---@field methods table<string, table<string, function>> by class
---@field fields table<string, table<string, any>> getters and info queries, by class
---@field builtin_sizes table<string, integer>
---@field describe_type fun(type: lucl.ElementType): string|table
---@field type_from fun(description: string|table): lucl.ElementType
local core = {}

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

---@return integer bytes held by arrays and buffers
---@return integer events of the driver that are held
---@return integer pending things that wait for a command to end
---@return integer failed events that a user event has failed, which are kept until the process ends
function core.memory() end

---@param name string
---@param size integer
---@param fields lucl.Field[]
---@return lucl.Type
function core.struct_type(name, size, fields) end

---@param item lucl.ElementType
---@param count integer
---@return lucl.Type
function core.list_type(item, count) end

---@param type lucl.ElementType
---@return integer
function core.sizeof(type) end

---@param devices lucl.Device[]
---@return lucl.Context
function core.new_context(devices) end

---@param context lucl.Context
---@param device lucl.Device
---@param options table
---@return lucl.Queue
function core.new_queue(context, device, options) end

---@alias lucl.OnCommand fun(event: lucl.Event, queue: lucl.Queue, before: number, kernel: lucl.Kernel?)
---@alias lucl.OnWait fun(name: string, began: number, ended: number)

---Sets the functions that see each command and each wait, and returns those set before.
---@param on_command lucl.OnCommand?
---@param on_wait lucl.OnWait?
---@return lucl.OnCommand?
---@return lucl.OnWait?
function core.observe(on_command, on_wait) end

---Takes a context, a device, flags and the input. Returns the program even where its build failed, with the driver's
---code and the call that gave it.
---@alias lucl.Builder fun(c: lucl.Context, d: lucl.Device, flags: string, input: any): lucl.Program, integer, string

---@type lucl.Builder
core.build_source = nil
---@type lucl.Builder
core.compile_source = nil
---@type lucl.Builder
core.build_binary = nil
---@type lucl.Builder
core.build_il = nil
---@type lucl.Builder
core.link_programs = nil

---@param bytes string
---@return integer
function core.checksum(bytes) end

---@param program lucl.Program
---@param name string
---@param prints boolean
---@param driver_name string? where the driver knows it by another
---@return lucl.Kernel
function core.new_kernel(program, name, prints, driver_name) end

---@param kernel lucl.Kernel
---@return table[]?
function core.argument_info(kernel) end

---@param kernel lucl.Kernel
---@param parameters table[]
function core.set_signature(kernel, parameters) end

---Replaces this process.
---@param program string
---@param ... string
function core.exec(program, ...) end

return core
