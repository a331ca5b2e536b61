-- Calls the whole public API in a random order, within one Lua state.
--
-- A seed gives the same calls in every run. Nothing is drawn in a finalizer, a handler or a loop over `pairs`: the
-- calls that they make are chosen beforehand. The collector is started at a chosen allocation of the chosen call.
local cl = require "lucl"
local core = require "lucl.core"
local faulty = require "faulty"
local recipes = require "spec.random.recipes"
local tables = require "lucl.tables"
local values = require "spec.random.values"

-- luv crashes at close if a finalizer loads it while it is being loaded, so it is not left to load on demand.
require "luv"

local session = {}
local random = math.random
local is_traced

local function set_of(words, value, set)
  for word in words:gmatch "%S+" do
    set[word] = value
  end
  return set
end

-- How often a function is chosen, beside 100 for the others.
local WEIGHTS = set_of("queue.run queue.submit queue.read queue.write queue.buffer queue.copy queue.map", 600, {})
set_of("queue.fill queue.image event.complete event.fail", 300, WEIGHTS)
set_of("queue.release kernel.release event.release cl.queue cl.user_event device.info", 30, WEIGHTS)
set_of("cl.context cl.replay cl.tuned device.partition program.kernels queue.diagnostics", 5, WEIGHTS)
set_of("queue.bench queue.compare", 5, WEIGHTS)
set_of("cl.help cl.results device.sensors queue.compute queue.reduce queue.allclose", 10, WEIGHTS)
set_of("queue.scan queue.sort queue.select queue.histogram", 5, WEIGHTS)
set_of(
  [[queue.build queue.build_file queue.compile queue.compile_file queue.link queue.load_binary program.binary
  program.driver_binary program.release context.release queue.peak kernel.inspect
  queue.tune cl.sweep cl.profile]],
  1,
  WEIGHTS
)
-- These would take a number near 2^31 for an order to use that much memory or time.
local MAKERS = "cl.array queue.buffer queue.pinned queue.svm queue.image queue.pipe queue.read_rect queue.diagnostics"
local TAKES_SIZES =
  set_of(MAKERS .. " queue.run queue.submit queue.bench queue.compare queue.compute queue.tune cl.sweep", true, {})

local METHODS_OF_RESULTS = {
  timeline = "list summary save",
  bench = "save",
  compare = "save",
  results = "save variants",
  diagnostics = "read clear",
}

local targets, wheel = {}, {}

local function add(owner, name, action, weight)
  local label = owner .. "." .. name
  local class = owner ~= "cl" and owner or nil
  targets[#targets + 1] = { label = label, class = class, action = action, weight = WEIGHTS[label] or weight }
end

local function find_targets()
  for name, value in pairs(cl) do
    if type(value) == "function" then add("cl", name, value, 100) end
  end
  for _, class in ipairs(tables.sorted_keys(core.methods)) do
    for name, method in pairs(core.methods[class]) do
      add(class, name, method, 100)
    end
    local fields = {}
    for name in pairs(core.fields[class]) do
      fields[#fields + 1] = name
    end
    table.sort(fields)
    add(class, "(a field)", function(object)
      return object[values.pick(fields[1] and fields or { "none" })]
    end, 100)
    local has_example, example = pcall(values.live, class)
    for name, method in pairs(has_example and example and debug.getmetatable(example) or {}) do
      local releases = name == "__gc" or name == "__close"
      if type(method) == "function" then add(class, name, method, releases and 1 or 50) end
    end
  end
  for _, class in ipairs(values.RESULTS) do
    add(class, "(printed)", function(result)
      return tostring(result)
    end, 10)
  end
  for class, names in pairs(METHODS_OF_RESULTS) do
    for name in names:gmatch "%S+" do
      add(class, name, function(...)
        return values.live(class)[name](...)
      end, 10)
    end
  end
  table.sort(targets, function(a, b)
    return a.label < b.label
  end)
  for _, target in ipairs(targets) do
    for _ = 1, target.weight do
      wheel[#wheel + 1] = target
    end
  end
end

local function right_arguments(target)
  local recipe = recipes[target.label] or function() end
  if not target.class then return table.pack(recipe()) end
  local object = values.live(target.class)
  return table.pack(object, recipe(object))
end

local function choose_arguments(target)
  local ok, arguments = pcall(right_arguments, target)
  if not ok then arguments = { n = 0 } end
  for _ = 1, values.pick { 0, 0, 0, 1, 1, 2 } do
    local at = random(math.min(2, arguments.n + 1), arguments.n + 1) - (random(6) == 1 and 1 or 0)
    arguments[at] = values.spoil(arguments[at], not TAKES_SIZES[target.label])
    arguments.n = math.max(arguments.n, at)
  end
  if random(40) == 1 then arguments.n = random(0, arguments.n) end
  -- It takes seconds, so it is seldom given a queue.
  if target.label == "queue.peak" and random(16) > 1 then arguments[1] = nil end
  return arguments
end

local calls, depth, successes, problems = 0, 0, {}, {}

local function show(value, level)
  local class = core.class_of(value)
  if class then return ("<%s %s>"):format(class, values.number(value) or "") end
  if type(value) == "string" then return #value > 60 and "a long string" or ("%q"):format(value) end
  if type(value) == "number" or type(value) == "boolean" or value == nil then return tostring(value) end
  if type(value) ~= "table" or level > 2 or values.number(value) then return type(value) end
  local items = {}
  for key, item in next, value do
    items[#items + 1] = ("%s = %s"):format(key, show(item, level + 1))
  end
  table.sort(items)
  return "{" .. table.concat(items, ", ") .. "}"
end

local function describe(target, arguments)
  local shown = {}
  for i = 1, arguments.n do
    shown[i] = show(arguments[i], 1)
  end
  return ("%s(%s)"):format(target.label, table.concat(shown, ", "))
end

-- An error that names a line of lucl is one that lucl did not mean to raise.
local function judge(target, arguments, err)
  local place = type(err) == "string" and err:match "^[^\n]-lua/lucl/([%w_/]+%.lua:%d+): "
  if place and not err:find "yield" and not problems[place] then
    problems[place] = ("%s: %s"):format(describe(target, arguments), err)
  end
end

-- Chooses a call's arguments. Returns the function that makes the call.
local function prepare(target)
  local arguments, in_coroutine = choose_arguments(target), random(10) == 1
  calls = calls + 1
  if is_traced then io.stderr:write("call ", calls, (" "):rep(depth + 1), describe(target, arguments), "\n") end
  return function()
    -- A coroutine that the user's code makes yield is dropped where it stands.
    local invoke, action = pcall, target.action
    if in_coroutine then
      invoke, action = coroutine.resume, coroutine.create(action)
    end
    local ok, first, second = invoke(action, table.unpack(arguments, 1, arguments.n))
    successes[target.label] = (successes[target.label] or 0) + (ok and 1 or 0)
    if not ok then return judge(target, arguments, first) end
    return values.hold(type(first) == "table" and not getmetatable(first) and rawget(first, 1) or first), second
  end,
    arguments
end

-- A handler runs when its command happens to end, so its call must be none that changes what later calls do.
local CHANGES_LATER_CALLS = set_of("release __gc __close complete fail map unmap reshape use_svm save sweep", true, {})
local intruders = {}

function values.intruder(is_late)
  local target, yields, make = values.pick(wheel), random(4) == 1, nil
  if depth < 2 and not (is_late and CHANGES_LATER_CALLS[target.label:match "[^.]*$"]) then
    depth = depth + 1
    make = prepare(target)
    depth = depth - 1
  end
  local function intrude()
    local once = make
    make = nil
    if once and wheel[1] then once() end
    if once and yields and not is_late and coroutine.isyieldable() then coroutine.yield() end
  end
  if not is_late then intruders[#intruders + 1] = intrude end
  return intrude
end

-- Makes the call, and within it runs a finalizer that may free one of its arguments, or make a call of its own.
local function with_finalizer(make, arguments)
  local victim = random(4) == 1 and arguments[random(arguments.n + 1)]
  local intrude, allocation = random(3) == 1 and values.intruder(), random(1 << random(0, 5))
  collectgarbage "stop"
  setmetatable({}, {
    __gc = function()
      if core.class_of(victim) then pcall(rawget(debug.getmetatable(victim), "__gc"), victim) end
      if intrude then intrude() end
    end,
  })
  faulty.collect_at(allocation, make)
  collectgarbage "step"
end

local turns = 0
local function call()
  turns = turns + 1
  -- Even the rarest function has one turn, among the first calls.
  local make, arguments = prepare(turns % 4 == 0 and targets[turns // 4] or values.pick(wheel))
  local first, second
  if random(4) == 1 then
    with_finalizer(make, arguments) -- Its results are not kept, since they can depend on when the finalizer ran.
  else
    first, second = make()
  end
  -- Those that lucl gave no chance to run are made now.
  for _, intrude in ipairs(intruders) do
    intrude()
  end
  intruders = {}
  values.keep(first)
  values.keep(second)
end

function session.begin(trace)
  is_traced = trace
  rawset(_G, "print", function() end) -- for cl.help
  -- In this mode each step of the collector finalizes all young garbage.
  collectgarbage("generational", 1)
  find_targets()
end

-- Returns how many calls it made, those from finalizers and handlers included.
function session.go(count)
  local before = calls
  while calls < before + count do
    call()
    if random(500) == 1 then values.forget() end
  end
  values.drop()
  return calls - before
end

-- Ends the calls. Returns lines of "problem TEXT", and of "succeeded COUNT NAME" for each function.
function session.report()
  -- Lua never finalizes what a finalizer makes while the state closes.
  wheel = {}
  local lines = {}
  for _, problem in pairs(problems) do
    lines[#lines + 1] = "problem " .. problem:gsub("\n", " ")
  end
  for _, target in ipairs(targets) do
    lines[#lines + 1] = ("succeeded %d %s"):format(successes[target.label] or 0, target.label)
  end
  return table.concat(lines, "\n")
end

return session
