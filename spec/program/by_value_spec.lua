local drivers = require "lucl.drivers"
local random = require "lucl.random"
local support = require "spec.support"

local SCALARS = { "char", "short", "int", "long", "float", "float" }
local ALIGNED = "__attribute__((aligned(16)))"
-- Of the declarations of a struct's fields, and of its name.
local STRUCTS = {
  "typedef struct { %s } %s;",
  "typedef struct __attribute__((packed)) { %s } %s;",
  "typedef struct " .. ALIGNED .. " { %s } %s;",
  "typedef struct { " .. ALIGNED .. " %s } %s;",
  "typedef struct { %s } " .. ALIGNED .. " %s;",
  "typedef struct { %s } %s " .. ALIGNED .. ";",
}

-- A kernel that writes out every number of its random parameters, with the arguments that count from 1.
local function random_kernel(draw, name)
  local types, parameters, stores, args = {}, {}, {}, {}
  local function number(expression)
    table.insert(stores, ("out[%d] = %s;"):format(#stores, expression))
    return #stores
  end
  for i = 1, draw(4) == 1 and 24 or 1 + draw(4) do
    local type_name = SCALARS[draw(#SCALARS)]
    if draw(i + 1) <= 2 or i == 24 then
      local fields = {}
      args[i] = {}
      for j = 1, draw(3) do
        local field = "f" .. j
        if draw(8) == 1 then
          fields[j] = ("float4 %s;"):format(field)
          args[i][field] = { 0, 0, 0, number(("a%d.%s.w"):format(i, field)) }
        else
          fields[j] = ("%s %s;"):format(SCALARS[draw(#SCALARS)], field)
          args[i][field] = number(("a%d.%s"):format(i, field))
        end
      end
      type_name = ("%s_%d"):format(name, i)
      table.insert(types, STRUCTS[draw(#STRUCTS)]:format(table.concat(fields, " "), type_name))
    else
      args[i] = number("a" .. i)
    end
    parameters[i] = ("%s a%d"):format(type_name, i)
  end
  local source = ("%s\nkernel void %s(global int *out, %s) { %s }\n"):format(
    table.concat(types, "\n"),
    name,
    table.concat(parameters, ", "),
    table.concat(stores, " ")
  )
  return { name = name, source = source, args = args, count = #stores }
end

local function arrives(program, case)
  local q = support.queue()
  local out = q:buffer("int", case.count)
  q:run(program:kernel(case.name), 1, out, table.unpack(case.args))
  return q:read(out):bytes() == require("lucl").array("int", case.count):iota(1):bytes()
end

describe("a struct passed by value #padded_struct", function()
  local misplaces = drivers.misplaces_aligned_structs
  after_each(function()
    drivers.misplaces_aligned_structs = misplaces
  end)

  it("arrives whole, and is refused only where the driver would lose it", function()
    local q, draw = support.queue(), random.new(tonumber(os.getenv "LUCL_RANDOM_SEED") or 1)
    local cases, sources, refused = {}, {}, {}
    for i = 1, tonumber(os.getenv "LUCL_KERNELS") or 12 do
      cases[i] = random_kernel(draw, "k" .. i)
      sources[i] = cases[i].source
    end
    local program = q:build(table.concat(sources))
    for _, case in ipairs(cases) do
      local ok, outcome = pcall(arrives, program, case)
      if ok then assert.is_true(outcome, case.source) end
      if not ok then table.insert(refused, assert.matches("would ignore its `aligned`", tostring(outcome)) and case) end
    end
    assert.equal(misplaces(q.device), #refused > 0)
    drivers.misplaces_aligned_structs = function() end
    local unguarded = q:build(table.concat(sources))
    for _, case in ipairs(refused) do
      assert.is_false(arrives(unguarded, case), case.source)
    end
  end)

  it("is refused behind another where it may be aligned, and a union hides its layout", function()
    local q = support.queue()
    if not misplaces(q.device) then return pending "the driver places aligned structs rightly" end
    local kernel = q:build([[
      typedef struct { int count; } Small;
      typedef struct __attribute__((aligned(16))) { union { float f; int i; } u; } Either;
      kernel void k(Small small, Either either) {}]]):kernel()
    support.fails(function()
      q:run(kernel, 1, { count = 1 }, require("lucl").as("float4", { 1, 2, 3, 4 }))
    end, "make it the first parameter")
  end)

  it("is refused with a remedy that works, also through cl.as and from a binary", function()
    local q = support.queue()
    if not misplaces(q.device) then return pending "the driver places aligned structs rightly" end
    local program = q:build [[
      typedef struct { int count; } Small;
      typedef struct __attribute__((aligned(16))) { float x, y, z; } Point;
      kernel void late(global float *out, Small small, Point point) { *out = point.z + small.count; }
      kernel void first(Point point, global float *out, Small small) { *out = point.z + small.count; }]]
    local out, small, point = q:buffer("float", 1), { count = 4 }, { x = 1, y = 2, z = 3 }
    for _, from in ipairs { program, q:load_binary(program:binary()) } do
      for _, given in ipairs { point, require("lucl").as("float4", { 1, 2, 3, 0 }) } do
        support.fails(function()
          q:run(from:kernel "late", 1, out, small, given)
        end, "argument 3 (Point point)", "make it the first parameter")
      end
    end
    q:run(program:kernel "first", 1, point, out, small)
    assert.equal(7, q:read(out)[1])
  end)
end)
