-- Usage: model.lua SEED STEPS
-- Random commands on buffers and on the sub-buffers, views and images that share their memory, beside a model in Lua
-- tables. Nothing is waited for but a mapping, and objects are released while commands use them.
local cl = require "lucl"

math.randomseed(math.tointeger(arg[1]))
local random = math.random
local q = cl.queue()
local ALIGN = math.max(q.device.mem_base_addr_align // 32, 8)
local program = q:build [[
  kernel void add(global int *x, int value) { x[get_global_id(0)] += value; }
  kernel void gather(global int *y, read_only image1d_buffer_t x) {
    y[get_global_id(0)] = read_imagei(x, (int)get_global_id(0)).x;
  }]]
local add, gather = program:kernel "add", program:kernel "gather"

-- A window is `count` elements of the table `cells` after `offset`, and the object that shows them.
local windows, reads = {}, {}

local function numbers(count)
  local list = {}
  for i = 1, count do
    list[i] = random(1000)
  end
  return list
end

local function get(window, first, count)
  return table.move(window.cells, window.offset + first, window.offset + first + count - 1, 1, {})
end

local function set(window, first, list)
  table.move(list, 1, #list, window.offset + first, window.cells)
end

local function span(window)
  local first = random(window.count)
  return first, random(window.count - first + 1)
end

local function place(window, first, count, more)
  more = more or {}
  if window.is_image then
    more.origin, more.region = { first }, { count }
  else
    more.first, more.count = first, count
  end
  return more
end

local function show(window, object, offset, count)
  local shown = { object = object, cells = window.cells, offset = window.offset + offset, count = count }
  table.insert(windows, shown)
  return shown
end

local function expect(step, array, list)
  table.insert(reads, { step = step, array = array, list = list })
end

local STEPS = {}

function STEPS.buffer()
  local cells = numbers(random(ALIGN, 4 * ALIGN))
  local zero_copy = random(3) == 1
  local buffer = q:buffer(cl.array("int", cells), { zero_copy = zero_copy })
  -- PoCL makes no image over a sub-buffer, and rusticl none over a zero-copy buffer.
  local takes_image = not (zero_copy and q.device.platform.name == "rusticl")
  table.insert(windows, { object = buffer, cells = cells, offset = 0, count = #cells, takes_image = takes_image })
end

function STEPS.sub(window)
  if window.is_image then return end
  local offset = ALIGN * random(0, (window.count - 1) // ALIGN)
  local count = random(window.count - offset)
  show(window, window.object:sub(offset + 1, count), offset, count)
end

function STEPS.view(window)
  if not window.is_image then
    show(window, window.object:view "int", 0, window.count).takes_image = window.takes_image
  end
end

function STEPS.image(window)
  if window.takes_image then show(window, q:image(window.object), 0, window.count).is_image = true end
end

function STEPS.release()
  while #windows > 6 do
    table.remove(windows, random(#windows)).object:release()
  end
end

function STEPS.write(window)
  local first, count = span(window)
  local list, options = numbers(count), place(window, first, count, { wait = false })
  options.count = nil
  q:write(window.object, list, options)
  set(window, first, list)
end

function STEPS.fill(window)
  local first, count = span(window)
  local value = random(1000)
  q:fill(window.object, value, place(window, first, count))
  set(window, first, cl.array("int", count):fill(value):totable())
end

function STEPS.copy(to)
  local from = windows[random(#windows)]
  if from.cells == to.cells then return end
  local first, count = span(to)
  count = math.min(count, from.count)
  local from_first = random(from.count - count + 1)
  local options = place(to, first, count)
  if from.is_image then
    options.from_origin, options.region, options.count = { from_first }, { count }, nil
  else
    options.from_first = from_first
  end
  q:copy(to.object, from.object, options)
  set(to, first, get(from, from_first, count))
end

function STEPS.rectangle(window)
  if window.is_image or window.count < 8 then return end
  local list = numbers(4)
  q:write_rect(window.object, list, { origin = { 2, 1 }, region = { 2, 2 }, pitch = 4, wait = false })
  set(window, 2, { list[1], list[2] })
  set(window, 6, { list[3], list[4] })
end

function STEPS.launch(window, step)
  if window.is_image then
    local y = q:buffer("int", window.count)
    q:submit(gather, window.count, y, window.object)
    return expect(step, q:read(y, { wait = false }), get(window, 1, window.count))
  end
  q:submit(add, window.count, window.object, 3)
  for i = window.offset + 1, window.offset + window.count do
    window.cells[i] = window.cells[i] + 3
  end
end

function STEPS.map(window, step)
  local first, count = span(window)
  local mapped, list = q:map(window.object, place(window, first, count)), numbers(count)
  expect(step, mapped:copy(), get(window, first, count))
  q:unmap(mapped:set(list))
  set(window, first, list)
end

function STEPS.migrate(window)
  q:migrate(window.object)
end

function STEPS.read(window, step)
  local first, count = span(window)
  expect(step, q:read(window.object, place(window, first, count, { wait = false })), get(window, first, count))
end

local names = require("lucl.tables").sorted_keys(STEPS)
STEPS.buffer()
for step = 1, math.tointeger(arg[2]) do
  local name = names[random(#names)]
  local window = windows[random(#windows)]
  if os.getenv "LUCL_RANDOM_TRACE" then print(step, name, window.object, window.offset, window.cells) end
  STEPS[name](window, step)
end
q:finish()
for _, read in ipairs(reads) do
  local same, difference = cl.allclose(cl.array("int", read.array:totable()), read.list, { rtol = 0, atol = 0 })
  if not same then error(("step %d: %s"):format(read.step, difference)) end
end
print(#reads .. " reads agree")
