-- Calls the whole public API in a random order, within one Lua state.
local cl = require "lucl"
local core = require "lucl.core"
local recipes = require "spec.random.recipes"
local values = require "spec.random.values"

-- luv crashes at close if a finalizer loads it while it is being loaded, so it is not left to load on demand.
require "luv"

local session = {}
local random = math.random
local TRACE = os.getenv "LUCL_RANDOM_TRACE"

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
set_of(
  [[queue.build queue.build_file queue.compile queue.compile_file queue.link queue.load_binary program.binary
  program.driver_binary program.release context.release queue.peak kernel.inspect
  cl.sweep cl.profile]],
  1,
  WEIGHTS
)
-- These would take a number near 2^31 for an order to use that much memory or time.
local MAKERS = "cl.array queue.buffer queue.pinned queue.svm queue.image queue.pipe queue.read_rect queue.diagnostics"
local TAKES_SIZES =
  set_of(MAKERS .. " queue.run queue.submit queue.bench queue.compare queue.compute cl.sweep", true, {})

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
  for class, methods in pairs(core.methods) do
    for name, method in pairs(methods) do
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
  if class and class ~= "event" then return ("<%.60s>"):format(select(2, pcall(tostring, value))) end
  if type(value) ~= "table" or level > 2 then return core.show_value(value) end
  local items = {}
  for key, item in next, value do
    items[#items + 1] = (type(key) == "string" and key .. " = " or "") .. show(item, level + 1)
  end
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

local function invoke(action, arguments)
  if random(10) > 1 then return pcall(action, table.unpack(arguments, 1, arguments.n)) end
  -- A coroutine that the user's code makes yield is dropped where it stands.
  return coroutine.resume(coroutine.create(action), table.unpack(arguments, 1, arguments.n))
end

local function litter(arguments)
  local victim = arguments[random(arguments.n + 1)]
  setmetatable({}, {
    __gc = function()
      if core.class_of(victim) and random(8) == 1 then pcall(rawget(debug.getmetatable(victim), "__gc"), victim) end
      if random(4) == 1 then values.meddle() end
    end,
  })
end

local function call()
  -- Even the rarest function has one turn, among the first calls.
  local target = calls % 4 == 0 and targets[calls // 4] or values.pick(wheel)
  local arguments = choose_arguments(target)
  if random(8) == 1 then litter(arguments) end
  if TRACE then io.stderr:write(calls, (" "):rep(depth + 1), describe(target, arguments), "\n") end
  local ok, first, second = invoke(target.action, arguments)
  calls = calls + 1
  successes[target.label] = (successes[target.label] or 0) + (ok and 1 or 0)
  if not ok then return judge(target, arguments, first) end
  values.keep(type(first) == "table" and not getmetatable(first) and rawget(first, 1) or first)
  values.keep(second)
end

function values.meddle()
  if depth > 2 or not wheel[1] then return end
  if coroutine.isyieldable() and random(4) == 1 then coroutine.yield() end
  depth = depth + 1
  pcall(call)
  depth = depth - 1
end

function session.begin(seed)
  math.randomseed(seed)
  rawset(_G, "print", function() end) -- for cl.help
  if seed % 2 == 0 then
    collectgarbage("generational", 1)
  else
    collectgarbage("incremental", 100, 1000, 6)
  end
  find_targets()
end

-- Returns how many calls it made, those from finalizers and handlers included.
function session.go(count)
  local before = calls
  while calls < before + count do
    depth = 0
    call()
    if random(500) == 1 then values.forget() end
  end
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
