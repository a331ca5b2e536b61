local checking = require "spec.rewrite.checking"
local cl = require "lucl"
local support = require "spec.support"

local q = support.queue()

local SOURCE = [[
typedef struct { __global int *data; } View;
typedef struct { int a, b[3]; } Four;
int get(__global const int *p, int i) { return p[i]; }
__kernel void strays(__global int *out, __global const int *a, __global const int *b, __constant int *c,
                     __local int *scratch, int which, int far) {
  __local int tile[2][4];
  int i = get_global_id(0), own[4] = {1, 2, 3, 4}, got = -1, at = i == 3 ? far : i;
  tile[0][i] = tile[1][i] = scratch[i] = 7;
  barrier(CLK_LOCAL_MEM_FENCE);
  __global const int *p = i % 2 ? a : b, *walker = b;
  View view = {out};
  switch (which) {
  case 1: got = a[at]; break;
  case 2: out[at] += 5; return;
  case 3: got = get(a, i) * 0 + get(b, at); break;
  case 4: got = c[at]; break;
  case 5: got = scratch[at]; break;
  case 6: got = tile[1][at]; break;
  case 7: own[at] = 9, got = own[at]; break;
  case 8: got = p[at]; break;
  case 9: walker += at, got = *walker++; break;
  case 10: got = vload2(0, a + (i == 3 ? 3 : 0)).x; break;
  case 11: atomic_inc(out + at); return;
  case 12: view.data[at] = 1; return;
  case 13: got = ((__global const Four *)a)[i == 3].b[0]; break;
  case 14: got = a[i == 3 ? b - a : 0]; break;
  }
  out[i] = got;
}
__kernel void uses(__global float *sum, __global float *fresh, __global float *x, __global float *idle, int n) {
  __local float tile[4];
  event_t copied = async_work_group_copy(tile, x, n, 0);
  wait_group_events(1, &copied);
  int i = get_global_id(0);
  fresh[i] = tile[i] * 3 + 0.1f;
  sum[i] += fresh[i] * 0.7f;
}
]]

describe("a kernel that checks its bounds", function()
  local original, checked, program
  local RANGE = { 4, local_size = 4 }

  lazy_setup(function()
    original = q:build(SOURCE)
    checked, program = checking.build(q, original)
  end)

  local function ints()
    return q:buffer("int", { 10, 20, 30, 40 })
  end

  local function run(which, far)
    local args = { ints(), ints(), ints(), ints(), cl.scratch(4), which, far }
    return checking.run(q, checked, program, "strays", RANGE, args), q:read(args[1]):totable()
  end

  it("gives the original's output and no fault where all is well", function()
    for _, which in ipairs { 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12 } do
      local faults, out = run(which, 3)
      local wanted = ints()
      q:run(original:kernel "strays", RANGE, wanted, ints(), ints(), ints(), cl.scratch(4), which, 3)
      assert.same({ {}, q:read(wanted):totable() }, { faults, out }, "case " .. which)
    end
  end)

  it("names the line, work-item, argument, index and size, and does not make the access", function()
    local function expect(which, far, wanted, last)
      local faults, out = run(which, far)
      local fault = faults[1] or {}
      local found = { fault.line, fault.kind, fault.space, fault.name, fault.index, fault.length }
      assert.same({ wanted, { 3, 0, 0 }, 1, last }, { found, fault.item, fault.count, out[4] }, "case " .. which)
    end
    for _, far in ipairs { 4, -5, 1 << 28 } do
      expect(1, far, { 13, "read", "global", "a", far, 4 }, 0)
      expect(2, far, { 14, "write", "global", "out", far, 4 }, 40)
      expect(3, far, { 3, "read", "global", "b", far, 4 }, 0)
      expect(4, far, { 16, "read", "constant", "c", far, 4 }, 0)
      expect(5, far, { 17, "read", "local", "scratch", far, 4 }, 0)
      expect(6, far, { 18, "read", "local", "tile", 4 + far, 8 }, 0)
      expect(7, far, { 19, "write", "private", "own", far, 4 }, 0)
      expect(8, far, { 20, "read", "global", "a", far, 4 }, 0)
      expect(9, far, { 21, "read", "global", "b", far, 4 }, 0)
      expect(11, far, { 23, "write", "global", "out", far, 4 }, 40)
    end
    expect(10, 0, { 22, "read", "global", "a", 4, 4 }, 0)
    expect(12, 4, { 24, "write", "global", "out", 4, 4 }, 40)
    expect(13, 0, { 25, "read", "global", "a", 1, 1 }, 0)
  end)

  it("catches an access that lands in another argument", function()
    local faults, out = run(14, 0)
    assert.same({ 26, "a", 2, 0 }, { faults[1].line, faults[1].name, faults[1].argument, out[4] })
  end)

  it("tells how each argument was used, and checks asynchronous copies", function()
    local function floats()
      return q:buffer("float", { 0.1, 0.2, 0.3, 0.4 })
    end
    local args, wanted = { floats(), floats(), floats(), cl.null, 4 }, floats()
    local faults, uses = checking.run(q, checked, program, "uses", RANGE, args)
    local lines = {}
    for i, use in ipairs(uses) do
      lines[i] = { use.name, (use.read or {}).line, (use.written or {}).line, (use.read_first or {}).line }
    end
    assert.same({ { "sum", 36, 36, 36 }, { "fresh", 36, 35 }, { "x", 32, nil, 32 }, { "idle" } }, lines)
    q:run(original:kernel "uses", RANGE, wanted, floats(), floats(), cl.null, 4)
    assert.same({ {}, q:read(wanted):bytes() }, { faults, q:read(args[1]):bytes() })

    faults = checking.run(q, checked, program, "uses", RANGE, { floats(), cl.null, floats(), cl.null, 5 })
    for i, fault in ipairs(faults) do
      faults[i] = fault.count == 4 and ("%d %s %s %d"):format(fault.line, fault.kind, fault.name, fault.length)
    end
    assert.same({ "32 write tile 4", "32 read x 4", "35 write fresh 0", "36 read fresh 0" }, faults)
  end)
end)
