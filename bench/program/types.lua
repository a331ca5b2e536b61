-- What knowing a kernel's types costs, as a ratio to the driver's own build of the same text.
local cl = require "lucl"
local core = require "lucl.core"

local ROUNDS = 7
local q = cl.queue()

local function precision_typedefs()
  local lines = { "#if BITS == 64\ntypedef double real;\n#else\ntypedef float real;\n#endif" }
  for i = 1, 200 do
    lines[#lines + 1] = ([[
// One step of an update, in the working precision. Published kernels come with many such helpers.
inline real step_%d(const real a, const real b) {
  #if UNROLL > %d
    return a * b + (real)%d;
  #else
    return mad(a, b, (real)%d);
  #endif
}]]):format(i, i % 4, i, i)
  end
  return table.concat(lines, "\n") .. "\nkernel void k(global real *x, real a) { *x = step_7(*x, a); }"
end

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
local function timed(text, build)
  text = ("%s\nconstant long stamp = %d;"):format(text, math.floor(cl.now() * 1e9))
  local began = cl.now()
  build(text)
  return cl.now() - began
end

local function by_driver(text)
  core.new_kernel(core.build_source(q.context, q.device, "", text), "k", false)
end

local function by_lucl(text)
  assert(q:build(text):kernel().args[1].element)
end

print(
  ("%s, driver %s: q:build and program:kernel over the driver's build"):format(q.device.name, q.device.driver_version)
)
for _, case in ipairs {
  { "a typedef under #if", precision_typedefs() },
  { "500 structs and 500 typedefs, 2 of them parameters", structs(500, 2) },
  { "the same, 25 of them parameters", structs(500, 25) },
} do
  local plain, ours = {}, {}
  for round = 1, ROUNDS do
    plain[round] = timed(case[2], by_driver)
    ours[round] = timed(case[2], by_lucl)
  end
  table.sort(plain)
  table.sort(ours)
  local middle = ROUNDS // 2 + 1
  local ratio = ours[middle] / plain[middle]
  print(("  %-52s %3d KB  %4.0f ms  %.2f×"):format(case[1], #case[2] // 1000, plain[middle] * 1e3, ratio))
end
