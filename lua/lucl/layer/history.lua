-- What one process did with memory, in order: its buffers, the memory of each command, and what the host waited for.
-- layer/log.lua calls the readers here.
local history = {}

---A buffer, an image or a pipe.
---@class lucl.layer.Memory
---@field size integer
---@field flags integer As cl_mem_flags; see `history.FLAGS`
---@field is_buffer boolean
---@field root lucl.layer.Memory What a sub-buffer or an image lies in, or else itself
---@field offset integer In `root`
---@field has_contents boolean The host gave `root` data when it made it
---@field made lucl.layer.Span
---@field made_after integer The commands that came before

---@class lucl.layer.Use
---@field memory lucl.layer.Memory
---@field argument integer? Of a launch, from 1. The kernel may read or write any of it
---@field writes boolean? A transfer's target, or memory mapped for writing
---@field offset integer? Of a transfer, in `memory`. None for a rectangle, an image or an unmap
---@field size integer? Of a transfer

---A command. Those that are alike share one table.
---@class lucl.layer.Step
---@field site lucl.layer.Site
---@field place lucl.layer.Place?
---@field thread integer
---@field uses lucl.layer.Use[]
---@field is_repeat boolean It has the range and arguments of its kernel's last launch. Known where commands can overlap

---A queue that the host knows to be done. Those that are alike share one table.
---@class lucl.layer.Finish
---@field queue lucl.layer.Queue
---@field thread integer? Only for a clFinish, as are the next two
---@field place lucl.layer.Place?
---@field is_prompt boolean? It began within AT_ONCE of the end of the wait before it

---Commands are numbered from 1 in each process.
---@class lucl.layer.History
---@field steps lucl.layer.Step[] By command
---@field refused table<integer, true> The commands that the driver did not take
---@field after table<integer, integer[]> Wait lists. 0 stands for any other event, such as a user's
---@field ends (integer|lucl.layer.Finish)[] What the host learnt to have ended: a command, 0 as above, or a queue
---@field ends_at integer[] How many commands came before each of those
---@field memory lucl.layer.Memory[]

history.FLAGS = { write_only = 2, read_only = 4, use_host = 8, copy_host = 32 }

local ARGUMENT_STEP, BUFFER = 65536, 0x10F0
local AT_ONCE = 10000 -- nanoseconds

---@return lucl.layer.History
function history.new()
  return { steps = {}, refused = {}, after = {}, ends = {}, ends_at = {}, memory = {} }
end

---@param process lucl.layer.ProcessLog
---@param site lucl.layer.Site
---@param packed string The numbers of a RECORD_COMMAND from its bytes on
---@return lucl.layer.Step
function history.step(process, site, packed)
  local numbers = { ("i8"):rep(#packed // 8):unpack(packed) }
  numbers[#numbers] = nil
  local step = { site = site, thread = process:thread(numbers[3]), place = process.places[numbers[5]], uses = {} }
  step.is_repeat = site.program ~= nil and numbers[math.max(#numbers, 6)] == 0
  for i = 6, #numbers, site.program and 1 or 2 do
    local id, offset = numbers[i], numbers[i + 1] or -1
    local use = site.program and { memory = process.memory[id // ARGUMENT_STEP], argument = id % ARGUMENT_STEP + 1 }
      or { memory = process.memory[id], writes = i > 6, offset = offset >= 0 and offset or nil, size = numbers[1] }
    if use.memory then table.insert(step.uses, use) end
  end
  return step
end

---@param process lucl.layer.ProcessLog
---@param ended integer|lucl.layer.Finish
local function add_end(process, ended)
  local own = process.history
  own.ends[#own.ends + 1], own.ends_at[#own.ends + 1] = ended, #own.steps
end

---@type table<string, lucl.layer.Reader>
local readers = {}
history.readers = readers

function readers.memory(process, numbers, call)
  local began, ended, thread, place, id, size, flags, type, parent_id, offset = table.unpack(numbers)
  local memory = { size = size, flags = flags, is_buffer = type == BUFFER, offset = assert(offset) }
  local parent = process.memory[parent_id]
  memory.root, memory.made = parent and parent.root or memory, process:span(call, began, ended, thread, 0, place)
  if parent then memory.offset = parent.offset + offset end
  memory.has_contents = memory.root.flags & (history.FLAGS.use_host | history.FLAGS.copy_host) ~= 0
  process.memory[id], memory.made_after = memory, #process.history.steps
  table.insert(process.history.memory, memory)
end

function readers.after(process, numbers)
  local list = process.history.after[numbers[1]] or {}
  process.history.after[numbers[1]] = table.move(numbers, 2, #numbers, #list + 1, list)
  for i = 2, #numbers do
    if numbers[i] == 0 then process:site_of(numbers[1]).is_gated = true end
  end
end

function readers.seen(process, numbers)
  add_end(process, numbers[2] ~= 0 and { queue = assert(process.queues[numbers[2]]) } or assert(numbers[1]))
end

function readers.wait(process, numbers, call)
  local began, ended, thread, place, queue, command = table.unpack(numbers)
  local wait = process:span(call, began, ended, thread, 0, place)
  process.found.timeline:wait(call, wait.started, wait.ended, wait.thread, nil, wait.place and wait.place.number)
  local is_prompt = began - process.waited_until < AT_ONCE
  process.waited_until = ended
  if (command or 0) ~= 0 then add_end(process, command) end
  if not process.queues[queue] then return end
  local key = ((place << 16 | wait.thread) << 24 | queue) << 1 | (is_prompt and 1 or 0)
  process.finishes[key] = process.finishes[key]
    or { queue = process.queues[queue], thread = wait.thread, place = wait.place, is_prompt = is_prompt }
  add_end(process, process.finishes[key])
end

return history
