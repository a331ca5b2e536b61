-- The readers of the log's records of where calls were made, and of what went wrong. layer/log.lua calls them.

---What the driver says of a kernel, as it was launched.
---@class lucl.layer.Limits
---@field work_group_size integer
---@field preferred_multiple integer
---@field local_memory integer
---@field private_memory integer
---@field required integer[] Zeros where the kernel requires no size

local MOST_PLACES = 32767

---@type table<string, lucl.layer.Reader>
local readers = {}

function readers.failure(process, numbers, call, words)
  local code, time, thread, command = table.unpack(numbers)
  assert(code ~= 0)
  local failure = process:span(call, time, time, thread, code, numbers[5])
  failure.details, failure.words = table.move(numbers, 6, #numbers, 1, {}), words ~= "" and words or nil
  if command ~= 0 then
    local step = process.history.steps[command]
    failure.site, failure.uses, failure.limits = step.site, step.uses, process.limits[command]
    failure.place, process.history.refused[command] = step.place, call:find "^cl" and true
  elseif call == "clSetKernelArg" then
    failure.kernel = process.kernels[numbers[6]]
  elseif call == "clCreateSubBuffer" and process.memory[numbers[6]] then
    failure.uses = { { memory = process.memory[numbers[6]], offset = numbers[7], size = numbers[8] } }
  end
  table.insert(process.found.failures, failure)
end

function readers.place(process, numbers, ...)
  local list, modules, stack = process.found.places, { ... }, {}
  if #list == MOST_PLACES then return end
  for i = 2, #numbers do
    stack[i - 1] = { address = numbers[i], module = assert(modules[i - 1]) }
  end
  list[#list + 1] = { number = #list + 1, stack = stack }
  process.places[numbers[1]] = list[#list]
end

function readers.call(process, numbers, call)
  local span = process:span(call, numbers[1], numbers[2], numbers[3], 0, numbers[4])
  process.last_call[span.thread] = span
  table.insert(process.found.calls, span)
end

function readers.limits(process, numbers)
  local command, largest, multiple, local_memory, private_memory = table.unpack(numbers)
  local limits = { work_group_size = largest, preferred_multiple = multiple, local_memory = local_memory }
  limits.private_memory, limits.required = private_memory, { numbers[6], numbers[7], (assert(numbers[8])) }
  local site = process:site_of(command)
  site.limits, process.limits = site.limits or limits, { [command] = limits }
end

function readers.unreleased(process, numbers, call)
  local place = process.places[numbers[1]]
  local pile = { call = assert(call), count = numbers[2], bytes = numbers[3], passes = assert(numbers[4]) }
  if place then process.found.unreleased[place] = pile end
end

function readers.running(process, numbers)
  table.insert(process.found.processes[process.number].running, (assert(process.history.steps[numbers[1]])))
end

function readers.crash(process, numbers)
  process.found.processes[process.number].crash = { signal = assert(numbers[1]), place = process.places[numbers[3]] }
end

-- Only the outcome of a command that failed comes here.
function readers.outcome(process, numbers)
  local command, returned, status = table.unpack(numbers)
  readers.failure(process, { status, returned, 1, command }, "a command on the device")
end

return readers
