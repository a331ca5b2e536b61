---@meta
-- Programs, kernels, arguments and launches.

---@class lucl.Queue
local Queue = {}

---@class lucl
local cl = {}

---@class lucl.core
local core = {}

---@class lucl.Argument
---@field name string
---@field type string as declared
---@field space "global"|"constant"|"local"|"private"
---@field element lucl.ElementType? with typedefs resolved

---@class lucl.Kernel: lucl.Resource, lucl.Queried
---@field name string
---@field args lucl.Argument[]? nil where the driver gives no signature
---@field program lucl.Program
---@field attributes string
---@field compile_work_group_size integer[]
---@field function_name string
---@field local_mem_size integer
---@field num_args integer
---@field preferred_work_group_size_multiple integer
---@field private_mem_size integer
---@field reference_count integer
---@field work_group_size integer
local Kernel = {}

---@class lucl.Program: lucl.Resource, lucl.Queried
---@field log string
---@field source string?
---@field file string?
---@field text string? all that the compiler saw
---@field flags string
---@field device lucl.Device
---@field context lucl.Context
---@field binary_sizes integer[]
---@field binary_type string
---@field build_global_variable_total_size integer
---@field build_log string
---@field build_options string
---@field build_status string
---@field kernel_names string[]
---@field num_devices integer
---@field num_kernels integer
---@field reference_count integer
---@field scope_global_ctors_present boolean
---@field scope_global_dtors_present boolean
local Program = {}

---@param name string? needed only where there are several
---@return lucl.Kernel
function Program:kernel(name) end

---@return lucl.Kernel[]
function Program:kernels() end

---A typedef or a struct, as the device's compiler lays it out.
---@param name string
---@return lucl.ElementType
function Program:type(name) end

---For q:load_binary.
---@return string
function Program:binary() end

---The driver's own bytes: PTX on NVIDIA.
---@return string
function Program:driver_binary() end

---@class lucl.RangeTable
---@field [integer] integer
---@field local_size integer|integer[]|nil
---@field offset integer|integer[]|nil
---@field round_up boolean?
---@field after lucl.After?

---@alias lucl.Range integer|lucl.RangeTable

---@param source string
---@param options lucl.BuildOptions?
---@return lucl.Program
function Queue:build(source, options) end

---@param path string
---@param options lucl.BuildOptions?
---@return lucl.Program
function Queue:build_file(path, options) end

---@param source string
---@param options lucl.BuildOptions?
---@return lucl.Program
function Queue:compile(source, options) end

---@param path string
---@param options lucl.BuildOptions?
---@return lucl.Program
function Queue:compile_file(path, options) end

---@param parts lucl.Program[]
---@param options { options: string|string[]|nil, library: boolean? }?
---@return lucl.Program
function Queue:link(parts, options) end

---@param bytes string from program:binary()
---@return lucl.Program
function Queue:load_binary(bytes) end

---@param bytes string a SPIR-V module
---@param options { options: string|string[]|nil }?
---@return lucl.Program
function Queue:load_il(bytes, options) end

---@param kernel lucl.Kernel
---@param range lucl.Range
---@param ... any
---@return lucl.Event
function Queue:run(kernel, range, ...) end

---Like run, with no event.
---@param kernel lucl.Kernel
---@param range lucl.Range
---@param ... any
function Queue:submit(kernel, range, ...) end

---@class lucl.Scratch
---@field count integer
---@field type lucl.ElementType?

---@class lucl.As
---@field type lucl.ElementType
---@field value any

---Local memory, as an argument.
---@param count integer
---@param type lucl.ElementType? where the parameter has none
---@return lucl.Scratch
function cl.scratch(count, type) end

---A value with its type, for a parameter whose own is not known.
---@param type lucl.ElementType
---@param value any
---@return lucl.As
function cl.as(type, value) end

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

---@param options { local_size: lucl.Sizes?, count: integer?, dimensions: integer? }?
---@return { max_count: integer, required_count: integer?, local_size: integer[]?, size: integer?, count: integer? }
function Kernel:sub_groups(options) end

---Each launch of the kernel first passes its range and arguments to `check`, which may raise.
---@param kernel lucl.Kernel
---@param check fun(range: any, ...: any)
function core.guard(kernel, check) end
