-- What knowing a kernel's types costs, as a ratio to the driver's own build of the same text.
local cl = require "lucl"
local core = require "lucl.core"
local source = require "lucl.source"

local ROUNDS = math.tointeger(arg[1]) or 7
local GEMM = "bench/sweep/gemm/gemm.cl"
local q = cl.queue()

local function structs(count, used)
  local lines, parameters = {}, {}
  for i = 1, count do
    lines[i] = ([[
typedef float real%d;
typedef struct { real%d mass, charge; float4 position; int ids[%d]; uchar flags; long key; } Body%d;]]):format(
      i,
      i,
      i % 7 + 1,
      i
    )
  end
  for i = 1, used do
    parameters[i] = ("global Body%d *b%d"):format(count // used * i, i)
  end
  return ("%s\nkernel void k(%s) { b1->mass = 1; }"):format(table.concat(lines, "\n"), table.concat(parameters, ", "))
end

-- Each text is unlike any before it, so that no driver's cache has it.
local function stamped(text)
  return ("%s\nconstant long stamp = %d;"):format(text, math.floor(cl.now() * 1e9))
end

local function timed(action, ...)
  local began = cl.now()
  action(...)
  return cl.now() - began
end

local function by_driver(case)
  local program = core.build_source(q.context, q.device, "-I " .. GEMM:match "^.*/", stamped(case.text))
  core.new_kernel(program, case.kernel or "k", false)
end

local function by_lucl(case)
  return timed(function()
    local kernel = q:build(stamped(case.text), { include = GEMM:match "^.*/" }):kernel(case.kernel)
    assert(kernel.args[#kernel.args].element)
  end)
end

local function later_types(case)
  local program = q:build(stamped(case.text))
  return timed(function()
    for i = 1, case.types do
      assert(program:type("Body" .. i).size)
    end
  end)
end

print(("%s, driver %s: time over the driver's own build"):format(q.device.name, q.device.driver_version))
for _, case in ipairs {
  { "q:build and program:kernel, the tunable GEMM", text = source.read(GEMM), kernel = "gemm" },
  { "the same, 500 structs, 2 of them parameters", text = structs(500, 2) },
  { "the same, 25 of them parameters", text = structs(500, 25) },
  { "program:type, 1 other of the 500", text = structs(500, 1), types = 1 },
  { "program:type, all 500", text = structs(500, 1), types = 500, rounds = 1 },
} do
  local plain, ours = {}, {}
  for round = 1, case.rounds or ROUNDS do
    plain[round] = timed(by_driver, case)
    ours[round] = (case.types and later_types or by_lucl)(case)
  end
  table.sort(plain)
  table.sort(ours)
  local middle = #plain // 2 + 1
  local ratio = ours[middle] / plain[middle]
  print(("  %-52s %4.0f ms  %.2f×"):format(case[1], plain[middle] * 1e3, ratio))
end
