-- The arguments of a T1 job, and what it expects of them.
local cl = require "lucl"
local errors = require "lucl.errors"
local expression = require "lucl.sweep.t1.expression"

local MOST = { elements = 1 << 31, generated = 1 << 26 }
local THRESHOLD = 1e-4 -- KTT's default
local METHODS = { SideBySideComparison = "each", SideBySideRelativeComparison = "ratio", AbsoluteDifference = "sum" }

-- stylua: ignore
local TYPES = {
  int8 = "char", uint8 = "uchar", int16 = "short", uint16 = "ushort", int32 = "int", uint32 = "uint", int64 = "long",
  uint64 = "ulong",
}
for _, scalar in ipairs { "half", "float", "double" } do
  for _, width in ipairs { "", "2", "4", "8", "16" } do
    TYPES[scalar .. width] = scalar .. width
  end
end

---@type table<string, fun(entry: lucl.t1.Fields, array: lucl.Array, seed: integer, locate: function): lucl.Array>
local FILLS = {}

function FILLS.Constant(entry, array)
  return array:fill(entry:get("FillValue", "number", 0))
end

function FILLS.Random(entry, array, seed)
  local bound = entry:get("FillValue", "number", 0)
  bound = bound == 0 and 1 or bound
  local is_real = tostring(array.type):find "^[hfd]"
  local high = is_real and bound or math.ceil(math.abs(bound) - 1) * (bound < 0 and -1 or 1)
  return array:random(entry:get("RandomSeed", "number", seed), math.min(high, 0), math.max(high, 0))
end

function FILLS.Generator(entry, array)
  if #array > MOST.generated then entry:refuse("FillType", "is Generator, for at most %d elements", MOST.generated) end
  local evaluate, point = expression(entry:get("DataSource", "string"), entry:path "DataSource", { "i" }), {}
  for i = 1, #array do
    point.i = i - 1
    array[i] = evaluate(point)
  end
  return array
end

function FILLS.BinaryRaw(entry, array, _, locate)
  local loaded = cl.load(locate(entry:get("DataSource", "string")), { type = array.type, format = "raw" })
  if #array > 0 and #loaded ~= #array then entry:refuse("DataSource", "holds %d elements, not %d", #loaded, #array) end
  return loaded
end

---@param entry lucl.t1.Fields
---@param type_name string
---@param count integer 0 where a file decides
---@param seed integer
---@param locate fun(path: string): string
---@return lucl.Array
local function filled(entry, type_name, count, seed, locate)
  local fill = entry:choice("FillType", FILLS, "Constant")
  if count > MOST.elements then entry:refuse("Size", "is %d, and the limit is %d", count, MOST.elements) end
  local ok, array = pcall(function()
    return fill(entry, cl.array(type_name, count), seed, locate)
  end)
  if ok then return array end
  return tostring(array):find(entry.place, 1, true) and error(array, 0) or errors.raise("%s: %s", entry.place, array)
end

---A `verify` for the method AbsoluteDifference, which bounds the sum of an array's differences.
---@param summed any What is expected, by position
---@param threshold number
---@return function
local function bounding_sums(summed, threshold)
  return function(_, outputs)
    for position, wanted in pairs(summed) do
      local scalar, sum = tostring(wanted.type):match "%a+", 0
      local got, expected = cl.frombytes(scalar, outputs[position]:bytes()), cl.frombytes(scalar, wanted:bytes())
      for i = 1, #got do
        sum = sum + math.abs(got[i] - expected[i])
      end
      if sum > threshold then return false, ("the differences of argument %d add up to %g"):format(position, sum) end
    end
    return true
  end
end

---@param sweep lucl.Sweep Gets `expect` and its tolerances
---@param kernel lucl.t1.Fields
---@param positions table<string, integer> Of the arrays, by name
---@param locate fun(path: string): string
local function add_references(sweep, kernel, positions, locate)
  local first
  for _, entry in ipairs(kernel:objects "ReferenceArguments") do
    local name, method =
      entry:get("TargetName", "string"), entry:choice("ValidationMethod", METHODS, "SideBySideComparison")
    local position = positions[name] or entry:refuse("TargetName", "is %s, which names no Vector argument", name)
    local target, threshold = sweep.args[position], entry:get("ValidationThreshold", "number", THRESHOLD)
    first = first or { method, threshold }
    if first[1] ~= method or first[2] ~= threshold then
      entry:refuse("ValidationMethod", "or its threshold differs from the first, and lucl takes one for all")
    end
    sweep.expect = sweep.expect or {}
    sweep.expect[position] = filled(entry, target.type, #target, position, locate)
    sweep.rtol, sweep.atol = method == "ratio" and threshold or 0, method ~= "ratio" and threshold or nil
    if method == "sum" then sweep.verify = bounding_sums(sweep.expect, threshold) end
  end
end

---@param sweep lucl.Sweep Gets `args`, and the check
---@param kernel lucl.t1.Fields
---@param constants table<string, any> What a size may name
---@param locate fun(path: string): string
return function(sweep, kernel, constants, locate)
  local args, positions = {}, {}
  for position, entry in ipairs(kernel:objects "Arguments") do
    local type_name = entry:choice("Type", TYPES)
    local memory = entry:choice("MemoryType", { Scalar = "value", Vector = "array", Local = "scratch" })
    if memory == "value" then
      entry:choice("FillType", { Constant = true }, "Constant")
      local value = entry:get("FillValue", "number")
      args[position] = type_name:find "%d" and cl.array(type_name, 1):fill(value):get(1) or value
    elseif memory == "scratch" then
      args[position] = cl.scratch(entry:count("Size", nil, constants)(), type_name)
    else
      local is_sized = entry.members.Size or entry.members.FillType ~= "BinaryRaw"
      local count = is_sized and entry:count("Size", nil, constants)() or 0
      args[position] = filled(entry, type_name, count, position, locate)
      positions[entry:get("Name", "string", "")] = position
    end
  end
  sweep.args = args
  add_references(sweep, kernel, positions, locate)
  -- Published jobs fill each layout of one input with random numbers of its own, so configurations need not agree.
  if not sweep.expect then sweep.verify = false end
end
