local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

local SOURCE = [[
  typedef float real;
  #ifdef WIDE
  typedef long count_t;
  #else
  typedef short count_t;
  #endif
  typedef enum { OFF, ON = 7 } mode;
  kernel void scale(global real *out, real a, int n) { out[0] = a * n; }
  kernel void counts(global count_t *out, count_t n, mode m) { out[0] = n + m; }
  kernel void wide(global ulong *out, ulong u, long l) { out[0] = u; out[1] = l; }
  kernel void four(global float4 *out, float3 v) { out[0] = (float4)(v, 9); }
  kernel void three(global float3 *out) { out[0] = 1; }
  kernel void maybe(global int *out, global const void *in, local real *room) {
    room[3] = 2; out[0] = (in == 0) + room[3];
  }]]

describe("arguments", function()
  local q, program, scale, out
  lazy_setup(function()
    q = support.queue()
    program = q:build(SOURCE)
    scale, out = program:kernel "scale", q:buffer("float", 4)
  end)

  local function refuses(kernel, args, ...)
    return fails(function()
      q:run(kernel, 1, table.unpack(args))
    end, ...)
  end

  it("are converted by the signature, through typedefs", function()
    q:run(scale, 1, out, 2, 3.0)
    assert.equal(6, q:read(out)[1])
    assert.same({ name = "out", type = "real*", space = "global", element = "float" }, scale.args[1])
    assert.equal("kernel scale(global real* out, real a, int n)", tostring(scale))
  end)

  it("follow the typedef that the preprocessor kept, and pass enums as integers", function()
    refuses(program:kernel "counts", { q:buffer("short", 1), 40000, 7 }, "count_t is short", "40000")
    local longs = q:buffer("long", 1)
    q:run(q:build(SOURCE, { defines = { WIDE = true } }):kernel "counts", 1, longs, 1 << 40, 7)
    assert.equal((1 << 40) + 7, q:read(longs)[1])
  end)

  it("name the kernel, the parameter, its type and the value when they are wrong", function()
    refuses(scale, { out, 1, 2.5 }, "scale", "int n", "2.5")
    refuses(scale, { out, 1, (1 << 32) + 5 }, "scale", "int n", "4294967301")
    refuses(scale, { 7, 1, 1 }, "scale", "real* out", "7", "needs a buffer")
    refuses(scale, { out, "1", 1 }, "real a", 'the string "1"')
    refuses(scale, { q:buffer("int", 4), 1, 1 }, "real* out", "an int buffer", "view")
    refuses(scale, { cl.array("float", 4), 1, 1 }, "a float array", "q:buffer(array)")
    refuses(program:kernel "wide", { q:buffer("ulong", 2), 1, out }, "wide", "long l", "a float buffer")
    refuses(scale, { out, 1 }, "scale takes 3 arguments, got 2", "int n")
    refuses(scale, { out, 1, 2, 3 }, "scale takes 3 arguments, got 4")
    assert.matches("^spec/kernel/arguments_spec.lua:%d+: ", refuses(scale, {}))
  end)

  it("refuse a released buffer, and one from another context", function()
    local gone = q:buffer("float", 1)
    q:run(scale, 1, gone, 1, 1)
    gone:release()
    refuses(scale, { gone, 1, 1 }, "scale", "real* out", "a released buffer")
    local other = cl.queue { context = cl.context(q.device) }
    refuses(scale, { other:buffer("float", 1), 1, 1 }, "scale", "real* out", "another context")
    fails(function()
      other:run(scale, 1, out, 1, 1)
    end, "another context")
  end)

  it("are set again when a new buffer takes a released one's place", function()
    for i = 1, 20 do
      local fresh <close> = q:buffer("float", 1)
      q:run(scale, 1, fresh, i, 1)
      assert.equal(i, q:read(fresh)[1])
    end
  end)

  it("carry the whole range of ulong", function()
    local longs = q:buffer("ulong", 2)
    q:run(program:kernel "wide", 1, longs, 0xFFFFFFFFFFFFFFFE, math.mininteger)
    assert.equal("ulong[2] {18446744073709551614, 9223372036854775808}", tostring((q:read(longs))))
  end)

  it("let a float buffer be float4 but not float3, unless it is viewed so", function()
    q:run(program:kernel "four", 1, out, { 1, 2, 3 })
    assert.same({ 1, 2, 3, 9 }, q:read(out):totable())
    refuses(program:kernel "four", { out, { 1, 2, 3, 4 } }, "float3 v", "3 values, got 4")
    refuses(program:kernel "three", { out }, "stride of 4")
    q:run(program:kernel "three", 1, out:view "float3")
    assert.same({ 1, 1, 1 }, q:read(out, { count = 3 }):totable())
    assert.equal(0x3f800000, q:read(out:view "uint")[1])
  end)

  it("take cl.null, cl.scratch and cl.as where they fit", function()
    local maybe, ints = program:kernel "maybe", q:buffer("int", 1)
    q:run(maybe, 1, ints, cl.null, cl.scratch(4))
    assert.equal(3, q:read(ints)[1])
    q:run(maybe, 1, ints, out, cl.scratch(4))
    assert.equal(2, q:read(ints)[1])
    q:run(scale, 1, out, cl.as("float", 5), 1)
    assert.equal(5, q:read(out)[1])
    refuses(maybe, { ints, cl.null, out }, "room", "cl.scratch(count)")
    refuses(maybe, { cl.scratch(4), cl.null, cl.scratch(4) }, "cl.scratch(4)", "needs a buffer")
    refuses(scale, { out, cl.null, 1 }, "cl.null")
    refuses(scale, { out, cl.as("int", 5), 1 }, "types differ")
    refuses(scale, { cl.as("long", 5), 1, 1 }, "needs a buffer")
  end)
end)

describe("cl.as #driverless", function()
  it("takes a value's bytes, but no numeral that happens to be as long", function()
    assert.equal("\1\0\160\127", cl.as("float", "\1\0\160\127").value)
    for type, numeral in pairs { int = "1024", float = "0.25", uchar = "7" } do
      support.fails(function()
        cl.as(type, numeral)
      end, "is not a number")
    end
  end)
end)
