---@meta
-- The records of a timeline.

---@class lucl.core
local core = {}

---Compact records of commands, or of the host's spans. Times are nanoseconds.
---@class lucl.CommandLog
---@operator len: integer
local CommandLog = {}

---@return lucl.CommandLog
function core.command_log() end

---Adds a time that the host spent, as a record on queue 0.
---@param name string
---@param kind string
---@param started integer
---@param ended integer
---@param thread integer?
---@param place integer?
function CommandLog:add_span(name, kind, started, ended, thread, place) end

---The record after `before`, or nothing at the end.
---@param before integer
---@return any ... index, name, kind, queue, queued, enqueued, started, ended, bytes, problem, thread, site, place
function CommandLog:next(before) end

---Adds the commands of one process, and raises where its log is damaged.
---@param file file*
---@param origin integer On the host's clock
---@param on_record fun(type: integer, numbers: integer[], ...: string) Takes failed outcomes and other records
---@param describe fun(type: integer, queue: integer, kernel: integer, rest: string): ... Takes a command, with its
---further numbers packed and no times. Gives its name, kind, queue, site, thread and place
---@return string? problem "unwritten" or "too long"
function CommandLog:read_layer_log(file, origin, on_record, describe) end

---Drops the commands that the driver refused and the times that cannot be right, and sorts the rest as queued.
function CommandLog:arrange() end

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
---@param places table<integer, string> as JSON
---@return string
function CommandLog:trace(first, last, escaped, free_from, places) end
