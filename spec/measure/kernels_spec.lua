local cl = require "lucl"
local inspect = require "lucl.measure.inspect"
local measure = require "spec.measure.support"
local support = require "spec.support"

describe("kernel:inspect", function()
  it("gives the kernel's limits beside the device's", function()
    local q = support.queue()
    local kernel = q:build([[
      __attribute__((reqd_work_group_size(8, 1, 1))) kernel void flip(global int *x) {
        local int tile[64];
        for (int i = get_local_id(0); i < 64; i += 8) tile[i] = x[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = tile[63 - get_local_id(0)];
      }]]):kernel()
    local about = kernel:inspect()
    assert.same(
      { kernel.work_group_size, q.device.max_work_group_size },
      { about.work_group_size, about.max_work_group_size }
    )
    assert.same({ { 8, 1, 1 }, false }, { about.required_work_group_size, about.printf })
    assert.is_true(about.preferred_multiple >= 1 and #about.binary > 0)
    assert.equal(about.local_memory < 256, tostring(about):find "local memory +not told" ~= nil)
    local hidden = q.device.platform.name == "Portable Computing Language"
    assert.equal(hidden, tostring(about):find "private memory +not told" ~= nil)
    assert.equal(hidden and 0 or kernel.private_mem_size, about.private_memory)
    assert.matches("work%-group limit.*8 x 1 x 1.*local memory.*printf +no", tostring(about))
    if support.driver == "nvidia" then
      assert.is_true(about.registers > 0 and about.spills == 0)
      assert.matches("%.entry flip", about.ptx)
    else
      assert.same({}, { about.registers, about.ptx })
    end
  end)

  it("reads one kernel's registers and spills from NVIDIA's log #driverless", function()
    local entry = [[
ptxas info    : Compiling entry function '%s' for 'sm_90'
ptxas info    : Function properties for %s
ptxas         .     %d bytes stack frame, %d bytes spill stores, %d bytes spill loads
ptxas info    : Used %d registers, used 0 barriers
]]
    local log = entry:format("gemm2", "gemm2", 0, 0, 0, 12) .. entry:format("gemm", "gemm", 96, 92, 88, 255)
    assert.same({ registers = 255, spills = 92, spill_loads = 88, stack = 96 }, inspect.read_log(log, "gemm"))
    assert.equal(12, inspect.read_log(log, "gemm2").registers)
    assert.same({}, inspect.read_log(log, "gem"))
  end)
end)

describe("a kernel with no parameters", function()
  it("builds, and leaves the signatures of its neighbours", function()
    local q = support.queue()
    local program = q:build [[
      typedef float real;
      int two(void) { return 2; }
      kernel void nothing(void) {}
      kernel void bare() {}
      kernel void twice(global real *x, real a) { *x = two() * a; }]]
    local x = q:buffer("float", 1)
    q:run(program:kernel "nothing", 1)
    q:run(program:kernel "twice", 1, x, 3)
    assert.same({ 6, {} }, { q:read(x)[1], program:kernel("bare").args })
  end)
end)

describe("finding printf", function()
  local SOURCE = [[
    #define QUIET(x)
    #define SAY(x) printf("%d\n", x)
    #define NAMED(name) kernel void name##_made(global int *x)
    void say(int x) { printf("}%d\n", x); }
    kernel void direct(global int *x) { if (*x) printf("a"); }
    kernel void plain(global int *x) { int printf_count = '"'; *x = printf_count; }
    kernel void by_function(global int *x) { if (*x) say(*x); }
    kernel void by_macro(global int *x) { if (*x) SAY(*x); }
    kernel void commented(global int *x) { /* printf("a"); */ *x = 1; // printf("b"); \
      printf("c");
    }
    kernel void disabled(global int *x) {
    #if 0
      printf("it's off");
    #elif LEVEL > 1 && defined(__OPENCL_VERSION__)
      printf("on");
    #endif
    }
    kernel void switched(global int *x) { if (DEBUG) { printf("a"); } if (DEBUG) SAY(1); }
    kernel void dropped(global int *x) { QUIET(printf("a")); }
    NAMED(macro) { if (*x) printf("a"); }]]

  local function printing(defines, source)
    local names = {}
    for _, kernel in ipairs(support.queue():build(source or SOURCE, { defines = defines }):kernels()) do
      if kernel:inspect().printf then names[#names + 1] = kernel.name end
    end
    table.sort(names)
    return table.concat(names, " ")
  end

  it("finds just the kernels that can print", function()
    assert.equal("by_function by_macro direct macro_made", printing { LEVEL = 1, DEBUG = 0 })
    local expected = "by_function by_macro direct disabled macro_made switched"
    assert.equal(expected, printing({ LEVEL = 2, DEBUG = 1 }, (SOURCE:gsub("\n", "\r\n"))))
  end)

  it("warns in a bench of either kind of job", function()
    local q = support.queue()
    local program, args = q:build(SOURCE, { defines = { LEVEL = 1, DEBUG = 0 } }), { q:buffer("int", 1) }
    local loud = { kernel = program:kernel "direct", range = 1, args = args, samples = 2 }
    assert.is_string(measure.warnings(q:bench(loud)).printf)
    assert.is_string(measure.warnings(q:bench {
      run = function()
        measure.launch(q, loud)
      end,
      samples = 2,
    }).printf)
    assert.is_nil(
      measure.warnings(q:bench { kernel = program:kernel "plain", range = 1, args = args, samples = 2 }).printf
    )
  end)
end)

describe("q:diagnostics", function()
  local SOURCE = [[
    #include <lucl_diagnostics.h>
    bool small(int i, LUCL_DIAGNOSTICS) { return LUCL_CHECK(i < 6); }
    kernel void checked(global int *x, LUCL_DIAGNOSTICS) {
      int i = get_global_id(0);
      if (small(i, lucl_diagnostics)) x[i] = 1;
      LUCL_CHECK(i != 3, (char)-i, 0.5f, 4000000000u, -(1L << 40));
    }]]
  local q, kernel, x
  setup(function()
    q = support.queue()
    kernel, x = q:build(SOURCE, { defines = { A = 1, B = 2 } }):kernel "checked", q:buffer("int", 8)
  end)

  it("records the line, the work-item and the values of each failed check", function()
    local checks = q:diagnostics()
    q:run(kernel, 3, x, checks)
    assert.equal("no failed checks", tostring(checks:read()))
    q:run(kernel, 8, x, checks)
    local failures = checks:read()
    assert.same({
      { line = 2, item = { 6, 0, 0 }, values = {} },
      { line = 2, item = { 7, 0, 0 }, values = {} },
      { line = 6, item = { 3, 0, 0 }, values = { -3, 0.5, 4000000000, -(1 << 40) } },
      count = 3,
      overflow = 0,
    }, failures)
    assert.same({ 1, 1, 1, 1, 1, 1, 0, 0 }, q:read(x):totable())
    assert.matches("line 6, work-item (3, 0, 0): -3, 0.5, 4000000000", tostring(failures), 1, true)
  end)

  it("counts what finds no room, until it is cleared", function()
    local checks = q:diagnostics { capacity = 5 }
    q:run(kernel, 106, x, checks)
    local failures = checks:read()
    assert.same({ 5, 101, 96 }, { #failures, failures.count, failures.overflow })
    checks:clear()
    assert.same({ count = 0, overflow = 0 }, checks:read())
  end)

  it("records only the line of a quick check, which still guards its statement", function()
    local checks = q:diagnostics()
    local guarded = q:buffer("int", 64)
    local quick = q:build(SOURCE, { defines = { LUCL_QUICK_CHECKS = true } }):kernel "checked"
    q:run(quick, 3, guarded, checks)
    q:run(quick, 64, guarded, cl.null)
    assert.equal(0, checks:read().count)
    assert.equal(6, q:read(guarded):sum())
    q:run(quick, 5, guarded, checks)
    assert.same({ { line = 6, values = {} }, count = 1, overflow = 0 }, checks:read())
    assert.matches("line 6, and perhaps others", tostring(checks:read()))
    q:run(kernel, 4, guarded, checks)
    local both = checks:read()
    assert.same({ 2, { 3, 0, 0 } }, { both.count, both[1].item })
    checks:clear()
    assert.equal(0, checks:read().count)
  end)

  it("records nothing when compiled out, or given no buffer", function()
    local checks = q:diagnostics()
    q:run(q:build(SOURCE, { defines = { LUCL_NO_CHECKS = true } }):kernel "checked", 8, x, checks)
    q:run(kernel, 8, x, cl.null)
    assert.equal(0, checks:read().count)
  end)

  it("refuses a bad capacity, and notices when it was overwritten", function()
    support.fails(function()
      q:diagnostics { capacity = 0 }
    end, "`capacity`", "1,048,576")
    local checks = q:diagnostics()
    q:fill(checks, 7)
    support.fails(function()
      checks:read()
    end, "overwritten")
  end)
end)
