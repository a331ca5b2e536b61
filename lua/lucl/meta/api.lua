---@meta
-- The core's public API, for editors and the type checker. docs/reference.md describes it.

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

---@class lucl.Platform: lucl.Queried
---@field devices lucl.Device[]

---@class lucl.Device: lucl.Queried
---@field type "gpu"|"cpu"|"accelerator"|"custom"
---@field platform lucl.Platform
---@field index integer? in cl.devices()
---@field parent_device lucl.Device?
local Device = {}

---@param extension string
---@return boolean
function Device:has(extension) end

---@class lucl.Context: lucl.Resource, lucl.Queried
---@field devices lucl.Device[]

---@class lucl.Field
---@field name string
---@field type lucl.ElementType
---@field offset integer bytes

---A struct, or an array inside one.
---@class lucl.Type
---@field name string
---@field size integer bytes
---@field fields lucl.Field[]? of a struct
---@field item lucl.ElementType? of an array
---@field count integer? of an array

---@class lucl.Array: lucl.Resource
---@field type lucl.ElementType
---@field size integer bytes
---@field shape integer[]?
---@field [integer] any
---@operator len: integer
local Array = {}

---@return any[]
function Array:totable() end

---@return string
function Array:bytes() end

---@return lucl.Array
function Array:copy() end

---Part of the array, sharing its memory.
---@param first integer
---@param count integer?
---@return lucl.Array
function Array:slice(first, count) end

---@param values lucl.Array|any[]
---@param first integer?
---@return lucl.Array self
function Array:set(values, first) end

---@param value number|table
---@return lucl.Array self
function Array:fill(value) end

---@param start number? 0
---@param step number? 1
---@return lucl.Array self
function Array:iota(start, step) end

---Reals in [low, high), by default [0, 1). Integers from low to high, by default 0 to 100.
---@param seed integer?
---@param low number?
---@param high number?
---@return lucl.Array self
function Array:random(seed, low, high) end

---@return any sum a number, or one for each component of a vector
function Array:sum() end

---@return any
function Array:min() end

---@return any
function Array:max() end

---Writes a .npy file, or raw bytes.
---@param path string
---@param options { format: "npy"|"raw" }?
function Array:save(path, options) end

---@alias lucl.Access "read_write"|"read_only"|"write_only"

---@class lucl.Buffer: lucl.Resource, lucl.Queried
---@field type lucl.ElementType
---@field access lucl.Access
---@operator len: integer
local Buffer = {}

---The same memory as another type.
---@param type lucl.ElementType
---@return lucl.Buffer
function Buffer:view(type) end

---@param first integer
---@param count integer?
---@param options { access: lucl.Access? }?
---@return lucl.Buffer
function Buffer:sub(first, count, options) end

---@alias lucl.EventStatus "queued"|"submitted"|"running"|"complete"|"failed"

---@class lucl.Event: lucl.Resource, lucl.Queried
---@field status lucl.EventStatus
---@field command_execution_status lucl.EventStatus
---@field kind string "kernel", "read", "write", ...
---@field command_type string
---@field name string the kernel's, else the kind
---@field bytes integer?
local Event = {}

---@return lucl.Event self
function Event:wait() end

---Waits, and gives the time on the device.
---@return number seconds
function Event:duration() end

---Waits, and gives the device's timestamps in nanoseconds.
---@return { queued: integer, submitted: integer, started: integer, ended: integer }
function Event:profile() end

---@param handler fun(event: lucl.Event, status: "complete"|"failed")
---@return lucl.Event self
function Event:on_complete(handler) end

---Of a user event.
function Event:complete() end

---Of a user event.
function Event:fail() end

---@class lucl.Argument
---@field name string
---@field type string as declared
---@field space "global"|"constant"|"local"|"private"
---@field element lucl.ElementType? with typedefs resolved

---@class lucl.Kernel: lucl.Resource, lucl.Queried
---@field name string
---@field args lucl.Argument[]? nil where the driver gives no signature
---@field program lucl.Program
local Kernel = {}

---Limits, memory use, registers and spills, printf.
---@return lucl.Inspection
function Kernel:inspect() end

---@class lucl.Program: lucl.Resource, lucl.Queried
---@field log string
---@field source string?
---@field file string?
---@field text string? all that the compiler saw
---@field flags string
---@field device lucl.Device
---@field context lucl.Context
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

---@alias lucl.After lucl.Event|lucl.Event[]

---@class lucl.RangeTable
---@field [integer] integer
---@field local_size integer|integer[]|nil
---@field offset integer|integer[]|nil
---@field round_up boolean?
---@field after lucl.After?

---@alias lucl.Range integer|lucl.RangeTable

---@class lucl.Queue: lucl.Resource, lucl.Queried
---@field device lucl.Device
---@field context lucl.Context
---@field profiling boolean
---@field out_of_order boolean
local Queue = {}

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

---@alias lucl.BufferOptions { access: lucl.Access?, zero_copy: boolean? }

---@param type lucl.ElementType
---@param contents integer|any[] a count of zeros, or the elements
---@param options lucl.BufferOptions?
---@return lucl.Buffer
---@overload fun(self: lucl.Queue, array: lucl.Array, options: lucl.BufferOptions?): lucl.Buffer
function Queue:buffer(type, contents, options) end

---An array in page-locked memory.
---@param type lucl.ElementType
---@param contents integer|any[]
---@return lucl.Array
function Queue:pinned(type, contents) end

---@alias lucl.Memory lucl.Buffer|lucl.Image|lucl.Shared

---@param from lucl.Memory
---@param options table? into, first, count, wait, after
---@return lucl.Array
---@return lucl.Event
function Queue:read(from, options) end

---@param to lucl.Memory
---@param data lucl.Array|any[]
---@param options table? first, wait, after
---@return lucl.Event
function Queue:write(to, data, options) end

---@param to lucl.Memory
---@param from lucl.Memory
---@param options table? first, from_first, count, after
---@return lucl.Event
function Queue:copy(to, from, options) end

---@param to lucl.Memory
---@param value number|table
---@param options table? first, count, after
---@return lucl.Event
function Queue:fill(to, value, options) end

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

function Queue:finish() end

function Queue:flush() end

---@param options { after: lucl.After? }?
---@return lucl.Event
function Queue:marker(options) end

---@param options { after: lucl.After? }?
---@return lucl.Event
function Queue:barrier(options) end

---Times a job until its median is known.
---@param job lucl.Job
---@param defaults lucl.BenchOptions?
---@return lucl.Bench
function Queue:bench(job, defaults) end

---Times jobs in turn, each against the first.
---@param jobs lucl.Job[]|lucl.BenchOptions
---@param options lucl.BenchOptions?
---@return lucl.Comparison
function Queue:compare(jobs, options) end

---@param options { refresh: boolean? }?
---@return lucl.Peak
function Queue:peak(options) end

---@param options { capacity: integer? }?
---@return lucl.Diagnostics
function Queue:diagnostics(options) end

---@class lucl.Scratch
---@field count integer
---@field type lucl.ElementType?

---@class lucl.As
---@field type lucl.ElementType
---@field value any

---@class lucl
---@field null userdata a null pointer, as an argument
local cl = {}

---@return lucl.Platform[]
function cl.platforms() end

---@param type lucl.ElementType
---@param contents integer|any[] a count of zeros, or the elements
---@return lucl.Array
function cl.array(type, contents) end

---@param type lucl.ElementType
---@param bytes string
---@return lucl.Array
function cl.frombytes(type, bytes) end

---Whether |a - b| <= atol + rtol * |b| everywhere.
---@param a lucl.Array|any[]
---@param b lucl.Array|any[]
---@param options { rtol: number?, atol: number? }?
---@return boolean
---@return string? message
function cl.allclose(a, b, options) end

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

---@param events lucl.After
function cl.wait(events) end

---@param owner lucl.Context|lucl.Queue
---@return lucl.Event
function cl.user_event(owner) end

---Runs the handlers of events that have ended.
---@return integer count
function cl.poll() end

---@return number seconds monotonic wall time
function cl.now() end

---Records every command that the function enqueues.
---@param action function
---@param ... any its arguments
---@return lucl.Timeline
---@return any ... its results
function cl.record(action, ...) end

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

---Reads a .npy file, or raw bytes.
---@param path string
---@param options lucl.LoadOptions?
---@return lucl.Array
function cl.load(path, options) end
