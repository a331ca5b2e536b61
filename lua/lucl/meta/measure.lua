---@meta
-- Timing.

---@class lucl.Kernel
local Kernel = {}

---@class lucl.Device
local Device = {}

---@class lucl.Queue
local Queue = {}

---@class lucl
local cl = {}

---@class lucl.core
local core = {}

---Limits, memory use, registers and spills, printf.
---@return lucl.Inspection
function Kernel:inspect() end

---Clocks, temperature, power and load, as far as the machine tells them.
---@return lucl.Sensors
function Device:sensors() end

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

---Records every command that the function enqueues.
---@param action function
---@param ... any its arguments
---@return lucl.Timeline
---@return any ... its results
function cl.record(action, ...) end

---What is known of each sample, in seconds and in the order taken.
---@class lucl.SampleLog
---@field samples number[] the device's time for a run
---@field walls number[] the host's time for a run
---@field enqueues number[] the host's time to enqueue the sample's commands
---@field starts number[] when the sample began, on the host's clock
---@field stamps number[] when it ended, on the device's clock
---@field delays number[] from the submission of its first command to that command's start

---Raises what `q:run` would, and launches nothing.
---@param queue lucl.Queue
---@param launch table `table.pack(kernel, range, arguments...)`
function core.check_launch(queue, launch) end

---Times a launch `count` times, or until `seconds` have passed but at least once, and appends to the log.
---@param queue lucl.Queue
---@param launch table `table.pack(kernel, range, arguments...)`
---@param untimed table? another launch: it ends before a single run starts, and a batch is enqueued behind it
---@param log lucl.SampleLog
---@param count integer
---@param seconds number
---@param batch integer? the runs in each sample
function core.sample(queue, launch, untimed, log, count, seconds, batch) end

---Whether a parameter's qualifiers let the kernel write to it. True for all where the driver gave no signature.
---@param kernel lucl.Kernel
---@param position integer
---@return boolean
function core.may_write(kernel, position) end

---Sets the function that gets the unchecked arguments of each q:run and q:submit, before the launch. It is called only
---while commands are observed.
---@param hook function?
---@return function? previous
function core.before_launch(hook) end
