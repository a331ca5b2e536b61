---@meta

---@class lucl.core
local core = {}

--- What is known of each sample, in seconds and in the order taken.
---@class lucl.SampleLog
---@field samples number[] the device's time for a run
---@field walls number[] the host's time for a run
---@field feeds number[] the host's time to enqueue the sample's commands
---@field starts number[] when the sample began, on the host's clock
---@field stamps number[] when it ended, on the device's clock

--- Times a launch `count` times, or until `seconds` have passed but at least once, and appends to the log.
---@param queue lucl.Queue
---@param launch table `table.pack(kernel, range, arguments...)`
---@param lead table? such a launch, untimed: it ends before a single run starts, and a batch is enqueued behind it
---@param log lucl.SampleLog
---@param count integer
---@param seconds number
---@param batch integer? the runs in each sample
function core.sample(queue, launch, lead, log, count, seconds, batch) end

---@class lucl.Queue
---@field bench fun(self: lucl.Queue, job: lucl.Job, options: lucl.BenchOptions?): lucl.Bench
---@field compare fun(self: lucl.Queue, jobs: lucl.Job[]|lucl.BenchOptions, more: lucl.BenchOptions?): lucl.Comparison
---@field peak fun(self: lucl.Queue, options: { refresh: boolean? }?): lucl.Peak
---@field diagnostics fun(self: lucl.Queue, options: { capacity: integer? }?): lucl.Diagnostics

---@class lucl.Kernel
---@field inspect fun(self: lucl.Kernel): lucl.Inspection
