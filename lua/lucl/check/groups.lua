-- The program that check/races.lua runs under Oclgrind: more and more groups of one captured launch, until its time is
-- up. It launches a small range, with functions for ids and sizes that answer as in the real launch.
if ... then return end -- required, not run

local cl = require "lucl"
local files = require "lucl.files"
local oclgrind = require "lucl.check.oclgrind"
local of_capture = require "lucl.launch.of_capture"
local serialize = require "lucl.serialize"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"

local MOST_GROUPS, MOST_GROWTH = 4096, 16
local LEFT_OUT = tables.set { "std", "nv", "intel", "-Werror" } -- of the program's options

local PRELUDE = [[
__constant ulong lucl_order[] = { $order };
__constant ulong lucl_sizes[][3] = { { $global }, { $groups }, { $offset }, { $strides } };
size_t lucl_size(uint lucl_row, uint lucl_d) { return lucl_d < 3 ? lucl_sizes[lucl_row][lucl_d] : lucl_row != 2; }
size_t lucl_group_id(uint lucl_d) { return lucl_order[get_group_id(0)] / lucl_size(3, lucl_d) % lucl_size(1, lucl_d); }
size_t lucl_global_id(uint lucl_d) {
  return lucl_size(2, lucl_d) + lucl_group_id(lucl_d) * get_local_size(lucl_d) + get_local_id(lucl_d);
}
#define get_global_size(d) lucl_size(0, d)
#define get_num_groups(d) lucl_size(1, d)
#define get_global_offset(d) lucl_size(2, d)
#define get_group_id lucl_group_id
#define get_global_id lucl_global_id
#define lucl_along(d) (get_global_id(d) - get_global_offset(d))
#define get_global_linear_id() ((lucl_along(2) * lucl_size(0, 1) + lucl_along(1)) * lucl_size(0, 0) + lucl_along(0))
/* Oclgrind 21.10 lacks the intrinsics that these would bring. */
#define __builtin_assume(condition) ((void)0)
#define always_inline unused
#define __always_inline__ unused
]]

---Linear ids: the first, middle and last groups with their neighbours along each axis, and then outwards from those.
---@param count integer
---@param strides integer[]
---@param is_whole fun(id: integer): boolean
---@return integer[]
local function order_of(count, strides, is_whole)
  local order, is_listed = {}, {}
  local function add(id)
    if id < 0 or id >= count or is_listed[id] or #order == MOST_GROUPS or not is_whole(id) then return end
    order[#order + 1], is_listed[id] = id, true
  end
  add(0)
  add(count - 1)
  for distance = 0, math.min(count, MOST_GROUPS) do
    for _, start in ipairs { 0, count - 1, count // 2 + strides[2] // 2 } do
      local way = start == count - 1 and -1 or 1
      add(start + way * distance)
      for _, stride in ipairs(distance == 0 and strides or {}) do
        add(start + way * stride)
      end
    end
  end
  return order
end

---@param task lucl.check.Task
---@return string prelude
---@return integer[] order
local function redirect(task)
  local range, group = assert(task.capture.site.range), task.group
  local lists = { global = {}, groups = {}, offset = {}, strides = { 1 } }
  for i = 1, 3 do
    lists.global[i], lists.offset[i] = range.global_size[i] or 1, (range.offset or {})[i] or 0
    lists.groups[i] = -(-lists.global[i] // (group[i] or 1))
    lists.strides[i + 1] = lists.strides[i] * lists.groups[i]
  end
  local count = math.ceil(table.remove(lists.strides) * task.share)
  lists.order = order_of(count, lists.strides, function(id)
    for i, size in ipairs(group) do
      if (id // lists.strides[i] % lists.groups[i] + 1) * size > lists.global[i] then return false end
    end
    return true
  end)
  if not lists.order[1] then error("it has no whole group", 0) end
  return PRELUDE:gsub("%$(%a+)", function(name)
    return table.concat(lists[name], ", ")
  end), lists.order
end

---An optimizer would join barriers and move accesses to other lines. Without one, `inline` must make a function.
---@param task lucl.check.Task
---@param prelude string
---@param standard string
---@return lucl.Launch
local function build(task, prelude, standard)
  local options = { "-cl-opt-disable", "-fgnu89-inline", "-w", "-cl-std=" .. standard }
  for _, word in ipairs(task.source.options) do
    if not LEFT_OUT[word:match "^%-cl%-(%a+)" or word] then table.insert(options, word) end
  end
  return of_capture(task.capture, tables.copy(task.source, { text = prelude .. task.source.text, options = options }))
end

---@param task lucl.check.Task
local function run(task)
  local q, prelude, order = cl.queue(), redirect(task)
  oclgrind.tell("order " .. table.concat(order, " "))
  task.capture.site.queue = { device = { name = q.device.name, driver = q.device.driver_version } } --[[@as any]]
  -- Oclgrind 21.10 cannot build OpenCL C 3.0, and runs little of 2.0.
  local launch = sources.try(build, task, prelude, "CL1.2") or build(task, prelude, "CL2.0")
  local job, memory = launch:job(q)
  local count, left = 1, task.seconds
  while true do
    local range, began = tables.copy(task.group, { local_size = task.group }), os.clock()
    range[1] = range[1] * count
    q:run(job.kernel, range, table.unpack(job.args)):wait()
    oclgrind.tell("groups " .. count)
    local took = os.clock() - began
    left = left - took
    local more = math.min(math.floor(count * math.min(left / (took + 1e-6), MOST_GROWTH)), #order)
    if count == 1 and took < task.seconds then more = math.max(more, math.min(3, #order)) end
    if more <= count then return end
    count = more
    for i, data in ipairs(launch.data) do
      q:write(memory[i], data.before)
    end
  end
end

local _, why = sources.try(run, serialize.decode(assert(files.read(os.getenv "LUCL_CHECK_TASK" or ""))))
if why then oclgrind.tell("failed " .. why:gsub("%s+", " ")) end
