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
---@field feeds number[] the host's time to enqueue the sample's commands
---@field starts number[] when the sample began, on the host's clock
---@field stamps number[] when it ended, on the device's clock
---@field delays number[] from the submission of its first command to that command's start

---Times a launch `count` times, or until `seconds` have passed but at least once, and appends to the log.
---@param queue lucl.Queue
---@param launch table `table.pack(kernel, range, arguments...)`
---@param lead table? such a launch, untimed: it ends before a single run starts, and a batch is enqueued behind it
---@param log lucl.SampleLog
---@param count integer
---@param seconds number
---@param batch integer? the runs in each sample
function core.sample(queue, launch, lead, log, count, seconds, batch) end

---Compact records of commands, or of the host's spans. Times are nanoseconds.
---@class lucl.CommandLog
---@operator len: integer
local CommandLog = {}

---@return lucl.CommandLog
function core.command_log() end

---@param name string
---@param kind string
---@param queue integer 0 for a span of the host's, from `queued` to `enqueued`
---@param queued integer when the call began
---@param enqueued integer when it returned
---@param started integer?
---@param ended integer?
---@param bytes integer?
---@param problem string?
---@param thread integer?
---@param estimate integer? of the duration, without `started`
function CommandLog:add(name, kind, queue, queued, enqueued, started, ended, bytes, problem, thread, estimate) end

---The index of the record after `before` and its values as `add` takes them, or nothing at the end.
---@param before integer
---@return any ...
function CommandLog:next(before) end

---An observer that adds each command, and takes the times of those that have ended.
---@param origin integer on the host's clock
---@param numbers table<lucl.Queue, integer>
---@param outer lucl.OnCommand? called after it
---@return lucl.OnCommand
function CommandLog:observer(origin, numbers, outer) end

---Gives each observed command its times, by its device's clock, or a problem. It does not wait.
---@return table<integer, lucl.Event> events of those with a problem
---@return table<integer, integer> bounds for each queue, the least that the host's clock is ahead of its device's
function CommandLog:settle() end

---Moves the times of each queue's commands, and lets go of all events.
---@param offsets table<integer, integer>
function CommandLog:shift(offsets) end

---@param ignored table<string, true> kinds
---@return number seconds in which at least one command ran
function CommandLog:busy_time(ignored) end

---@return string[] strings the names, kinds and problems
function CommandLog:strings() end

---Records as events of a trace, each after a comma.
---@param first integer
---@param last integer
---@param escaped string[] each of `strings`, for JSON
---@param free_from table<integer, integer> when each of the device's tracks is free; it is kept up to date
---@return string
function CommandLog:trace(first, last, escaped, free_from) end
