-- "A printf that never runs makes my kernel many times slower."   Usage: printf.lua [ELEMENTS]
local cl = require "lucl"

local n = tonumber(arg[1]) or 1 << 20
local q = cl.queue()
local source = [[
  #include <lucl_diagnostics.h>
  kernel void root(global float *y, global const float *x, LUCL_DIAGNOSTICS) {
    int i = get_global_id(0);
    float value = x[i];
  #ifdef PRINT
    if (!(value >= 0)) printf("x[%d] is %f\n", i, value);
  #else
    LUCL_CHECK(value >= 0, i, value);
  #endif
    y[i] = sqrt(value) * (1 + value * (0.5f + value * 0.25f));
  }]]

local x, y, checks = q:buffer(cl.array("float", n):random()), q:buffer("float", n), q:diagnostics()
local function job(name, defines)
  return { name = name, kernel = q:build(source, { defines = defines }):kernel(), range = n, args = { y, x, checks } }
end
local bare = job("compiled out", { LUCL_NO_CHECKS = 1 })
local printing = job("printf", { PRINT = 1 })
local checking = job "LUCL_CHECK"
local quick = job("quick check", { LUCL_QUICK_CHECKS = 1 })

print(q:compare { bare, printing, checking, quick })
print(("\nWithout printf: %s\nWith printf: %s"):format(bare.kernel:inspect(), printing.kernel:inspect()))

q:write(x, { -2.5 }, { first = 43 })
q:run(checking.kernel, n, y, x, checks)
print(("\nAfter spoiling one input: %s"):format(checks:read()))
