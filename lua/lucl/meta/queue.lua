---@meta
-- Queues and events.

---@class lucl
local cl = {}

---@class lucl.core
local core = {}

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

---@alias lucl.After lucl.Event|lucl.Event[]

---@class lucl.Queue: lucl.Resource, lucl.Queried
---@field device lucl.Device
---@field context lucl.Context
---@field profiling boolean
---@field out_of_order boolean
---@field properties string[]
---@field properties_array integer[]
---@field reference_count integer
local Queue = {}

function Queue:finish() end

function Queue:flush() end

---@param options { after: lucl.After? }?
---@return lucl.Event
function Queue:marker(options) end

---@param options { after: lucl.After? }?
---@return lucl.Event
function Queue:barrier(options) end

---@param events lucl.After
function cl.wait(events) end

---@param owner lucl.Context|lucl.Queue
---@return lucl.Event
function cl.user_event(owner) end

---Runs the handlers of events that have ended.
---@return integer count
function cl.poll() end

---@return integer bytes held by arrays and buffers
---@return integer events of the driver that are held
---@return integer pending things that wait for a command to end
---@return integer failed events that a user event has failed, which are kept until the process ends
function core.memory() end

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

---Waits for the commands of every queue of the context.
---@param context lucl.Context
function core.finish_context(context) end

---The commands enqueued so far, on any queue. Without one, only a zero-copy or mapped buffer can change.
---@return integer
function core.command_count() end
