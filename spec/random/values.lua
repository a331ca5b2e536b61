-- Right and wrong values for the random test, and the objects that its calls have made so far.
local cl = require "lucl"
local core = require "lucl.core"

local values = {}
local random = math.random

local POOL = 10
local pools, classes = {}, {}

-- Dropping a mapping or a user event changes what later calls do, so objects are held until `values.drop`.
local held = {}

function values.hold(value)
  held[#held + 1] = value
  return value
end

function values.drop()
  held = {}
  collectgarbage()
end

-- A trace calls an object by its number.
local numbers, count = setmetatable({}, { __mode = "k" }), 0

function values.number(value)
  return numbers[value]
end

function values.pick(list)
  return list[random(#list)]
end
local pick = values.pick

-- The plain tables that have methods or a printed form.
values.RESULTS = { "timeline", "bench", "compare", "results", "inspection", "failed_checks" }
local RESULT_KEYS = { "rows", "best", "commands", "median", "ci", "samples", "device", "warnings", "kind", 1 }
local RESULT_CLASSES = {}
for _, class in ipairs(values.RESULTS) do
  RESULT_CLASSES["lucl." .. class] = class
end

function values.keep(value)
  local class = core.class_of(value) or type(value) == "table" and RESULT_CLASSES[(getmetatable(value) or {}).__name]
  if not class then return end
  count = count + 1
  numbers[value] = count
  if not pools[class] then
    pools[class], classes[#classes + 1] = {}, class
  end
  local at = math.min(#pools[class] + 1, random(POOL))
  values.hold(pools[class][at])
  pools[class][at] = value
end

function values.forget()
  values.hold(pools)
  pools, classes = {}, {}
end

-- Any object, released or not.
function values.object()
  return classes[1] and pick(pools[pick(classes)])
end

-- How to make an object of each class where none is at hand; recipes.lua fills it.
values.makers = {}

-- A live object, which the test likes if there is one.
function values.live(class, is_liked)
  for _ = 1, pools[class] and 4 or 0 do
    local object = pick(pools[class])
    if not select(2, core.class_of(object)) and (not is_liked or is_liked(object)) then return object end
  end
  local made = values.makers[class] and values.makers[class]()
  values.keep(made)
  return made
end

-- No number is both a valid size and a slow one.
local NUMBERS = { 0, 1, 2, 3, 4, 7, 16, 33, 128, -1, -129, 0.5, -0.0, 2.0, 1e-320, 1e39, 1e308, 0 / 0, 2 ^ 63, 2 ^ 64 }
for _, number in ipairs { math.huge, 1 << 50, 1 << 61, 1 << 62, (1 << 62) + 1, math.maxinteger } do
  NUMBERS[#NUMBERS + 1] = number
  NUMBERS[#NUMBERS + 1] = -number - 1
end
local EDGES = { (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, (1 << 32) + 1 }

-- Some are taken for the names of files, so none leads out of the working folder.
local STRINGS = { "", "1", "x", "%s%n%", "a\0b", "float\0", "\255\254", "\n", ("long"):rep(300), "-D", "__gc", "name" }
values.TYPES = { "char", "uchar3", "short8", "ushort", "int", "uint2", "long16", "ulong", "half", "half4", "double" }
local KEYS = {}
for key in
  ([[first count into wait after from_first access zero_copy local_size offset round_up rtol origin region
  pitch width height depth array_size order channel mode grain type format defines options include headers file device
  context kernel range args samples name]]):gmatch "%S+"
do
  KEYS[#KEYS + 1] = key
end

-- Chooses a call, and returns a function that makes it, at most once. That goes wherever lucl runs the user's code: in
-- handlers, metamethods and finalizers. session.lua replaces it.
function values.intruder(_)
  return function() end
end

local function with_metamethods(contents)
  local intrude = values.intruder()
  local function meddling(result)
    return function()
      intrude()
      return result
    end
  end
  return setmetatable(contents, {
    __index = meddling(),
    __newindex = meddling(),
    __len = meddling(pick { 0, 2, -1, 2.5, "x" }),
    __tostring = meddling(pick { "text", 1 }),
    __pairs = random(2) == 1 and meddling(meddling()) or nil,
    __eq = meddling(true),
    __call = meddling(),
    __name = "lucl.array",
  })
end

-- `edges` allows the numbers around 2^31 and 2^32.
function values.wild(edges, depth)
  local kind = random((depth or 0) < 3 and 20 or 16)
  if kind <= 6 then return pick(edges and random(4) == 1 and EDGES or NUMBERS) end
  if kind <= 11 then return values.object() end
  if kind <= 13 then return pick(pick { STRINGS, STRINGS, values.TYPES }) end
  if kind == 14 then return nil end
  if kind == 15 then return random(2) == 1 end
  if kind == 16 then
    return pick { io.stdout, coroutine.create(print), values.intruder(), cl.null, debug.upvalueid(pick, 1) }
  end
  local made = {}
  for i = 1, random(0, 4) do
    made[kind <= 18 and i or pick(KEYS)] = values.wild(edges, (depth or 0) + 1)
  end
  if random(12) == 1 then made[#made + 1] = made end
  return random(4) == 1 and with_metamethods(made) or made
end

-- The value with something wrong in it, at any depth.
function values.spoil(value, edges)
  if math.type(value) == "integer" and random(2) == 1 then return value + pick { -1, 1, 2 } end
  if type(value) ~= "table" or random(4) == 1 then return values.wild(edges) end
  local copy, keys = {}, {}
  for key, item in next, value do
    copy[key], keys[#keys + 1] = item, key
  end
  -- The order of a table's keys differs from run to run, and so do the contents of a result.
  if numbers[value] then
    copy[pick(RESULT_KEYS)] = values.wild(edges)
    numbers[copy] = 0
    return copy
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  local key = keys[1] and random(5) > 1 and pick(keys) or pick { pick(KEYS), #copy + 1, 0 }
  copy[key] = values.spoil(copy[key], edges)
  return random(8) == 1 and with_metamethods(copy) or copy
end

return values
