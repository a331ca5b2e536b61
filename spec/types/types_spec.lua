local cl = require "lucl"
local helpers = require "spec.program.support"
local support = require "spec.support"

-- The element types of the only kernel's parameters, as text, and the builds that it took to learn them.
local function parameters(text, settings)
  local shown = {}
  local builds = helpers.count_builds(function()
    for i, parameter in ipairs(support.queue():build(text, settings):kernel().args) do
      shown[i] = tostring(parameter.element):gsub("  %d+ bytes", "")
    end
  end)
  return table.concat(shown, " | "), builds
end

describe("a parameter's type", function()
  local PRECISION = [[
    #define JOIN_(a, b) a##b
    #define JOIN(a, b) JOIN_(a, b)
    #if BITS == 64
      typedef long real; typedef long2 real2;
    #else
      typedef float real; typedef float2 real2;
    #endif
    #if WIDTH == 1
      typedef real realV;
    #else
      typedef JOIN(real, WIDTH) realV;
    #endif
    #ifdef __CUDACC__
      typedef unsigned short uint;
      typedef struct { double x; } realV;
    #endif
    __kernel __attribute__((reqd_work_group_size(1, 1, 1)))
    void k(const real a, const __global realV *restrict x,
    #if WIDTH > 1
           __local JOIN(real, 2) *room,
    #endif
           uint n, global size_t *sizes) {}]]

  it("comes from the program's own build, under any #if", function()
    local size = support.queue().device.address_bits == 64 and "ulong" or "uint"
    local settings = { defines = { BITS = 32, WIDTH = 1 }, options = "-Werror" }
    assert.same({ "float | float | uint | " .. size, 1 }, { parameters(PRECISION, settings) })
    settings = { defines = { BITS = 64, WIDTH = 2 } }
    assert.same({ "long | long2 | long2 | uint | " .. size, 1 }, { parameters(PRECISION, settings) })
  end)

  it("leaves no trace of the asking", function()
    local q = support.queue()
    local built = q:build(PRECISION, { defines = { BITS = 32, WIDTH = 1 } })
    for _, program in ipairs { built, q:load_binary(built:binary()) } do
      assert.same({ { "k" }, 1, "program: k" }, { program.kernel_names, program:info().num_kernels, tostring(program) })
      assert.is_nil((program.log .. (program.text or "")):find "lucl")
    end
  end)

  it("leaves a failed build at one build, with the user's lines", function()
    local builds = helpers.count_builds(function()
      support.fails(function()
        support.queue():build((PRECISION:gsub("{}$", "{ oops; }")), { defines = { BITS = 32, WIDTH = 1 } })
      end, "source:22:", "{ oops; }")
    end)
    assert.equal(1, builds)
    local err = support.fails(function()
      support.queue():build((PRECISION:gsub("{}$", "{")), { defines = { BITS = 32, WIDTH = 1 } })
    end, "expected '}'")
    assert.is_nil(tostring(err):find "lucl's questions")
  end)

  it("follows macros that stand for keywords, and attributes", function()
    local text = [[
      #define long short
      typedef long narrow;
      typedef float wide __attribute__((ext_vector_type(4)));
      typedef int __attribute__((vector_size(8))) pair;
      typedef int tiny __attribute__((mode(QI)));
      typedef struct { long a; wide b; } Mixed;
      kernel void k(narrow a, global wide *b, global pair *c, tiny d, Mixed e) {}]]
    assert.same({ "short | float4 | int2 | char | Mixed { short a at 0; float4 b at 16; }", 1 }, { parameters(text) })
  end)

  it("is a row, for a pointer to an array", function()
    local text = "typedef short cell; kernel void k(global const unsigned char (*a)[6], local cell (*b)[12][3]) {}"
    assert.same({ "uchar[6] | short[12][3]", 1 }, { parameters(text) })
  end)

  it("is a struct whatever stands around it, in one build #flexible_array", function()
    local text = [[
      #ifdef __cplusplus
      extern "C" {
      #endif
      #define ALIGNED(n) __attribute__((aligned(n)))
      #define KERNEL __kernel
      #define ARGUMENTS(T) global T *first, global struct Node *nodes
      typedef struct { int width; float data[]; } Unused;
      typedef struct Later Later;
      struct Node { global struct Node *next; enum { LEAF } kind; struct Inner { char c; } inner; };
      struct ALIGNED(8) Later { int width; struct { short p, q; }; float rest[]; };
      #define width 64
      #if 1
      int helper(void) {
      #else
      int helper(int x) {
      #endif
        return '}'; }
      KERNEL void k(ARGUMENTS(Later), struct Inner inner) {}
      #ifdef __cplusplus
      }
      #endif]]
    local shown, builds = parameters(text)
    assert.matches("^Later { int width at 0; short p at 4; short q at 6; } | Node { u%a+ next at 0;", shown)
    assert.matches("Inner inner at %d+; } | Inner { char c at 0; }$", shown)
    assert.equal(1, builds)
  end)

  it("is a struct that macros declare, with the fields that lie in what would be padding", function()
    local text = [[
      #define EXTRA char hidden;
      #define DECLARE(T, name) typedef struct { T x, y; } name##_t;
      typedef struct { char first; EXTRA int last; } Veiled;
      DECLARE(short, point)
      typedef struct { int a; char
      #ifdef ONE
        one
      #else
        other
      #endif
      ; } Split;
      kernel void k(Veiled v, global point_t *p,
      #ifndef ONE
        Split s
      #endif
      ) {}]]
    local expected = "Veiled { char first at 0; char hidden at 1; int last at 4; } | "
      .. "point_t { short x at 0; short y at 2; } | Split { int a at 0; char other at 4; }"
    assert.same({ expected, 3 }, { parameters(text) })
  end)

  it("is known in a source with more code than 64 KiB of constants, but for rusticl", function()
    local text = "#define F(n) int n;\ntypedef struct { F(a) } S; kernel void k(S s) {}\n"
    for i = 1, 700 do
      text = ("%sint f%d%s(void);\n"):format(text, i, ("_long"):rep(18))
    end
    assert.equal(support.driver == "rusticl" and "nil" or "S { int a at 0; }", (parameters(text)))
    local program = support.queue():build(text .. "typedef struct { char c; int i; } Other;\n#define REAL short")
    local builds = helpers.count_builds(function()
      assert.same({ 8, "short" }, { program:type("Other").size, program:type "REAL" })
    end)
    assert.equal(2, builds)
  end)

  it("is not lost with a neighbour's", function()
    local text = [[
      typedef struct Opaque Opaque;
      typedef union { int i; float f; } Either;
      typedef struct { Either e; } Holder;
      typedef struct { int a; } Plain;
      typedef void blob;
      kernel void k(global Opaque *o, Holder h, Plain p, global blob *v) {}]]
    assert.equal("nil | nil | Plain { int a at 0; } | nil", (parameters(text)))
    local q = support.queue()
    support.fails(function()
      q:run(q:build(text):kernel(), 1, cl.null, { e = 1 }, { a = 1 }, cl.null)
    end, "the layout of Holder is not known (of its field e, it is a union)")
  end)

  it("is that of the part of a link that defines the kernel", function()
    local q = support.queue()
    local program = q:link {
      q:compile "typedef float T;\n#if 0\nkernel void second(T x) {}\n#endif\nkernel void first(T x) {}",
      q:compile "typedef short T; kernel void second(T x) {}",
    }
    assert.same(
      { "float", "short" },
      { program:kernel("first").args[1].element, program:kernel("second").args[1].element }
    )
  end)

  it("is all that is asked about among hundreds of structs", function()
    local lines = {}
    for i = 1, 300 do
      lines[i] = ("typedef struct { float a%d; int b[%d]; } S%d;"):format(i, i, i)
    end
    local text = table.concat(lines, "\n") .. "\nkernel void k(global S7 *s) {}"
    assert.same({ "S7 { float a7 at 0; int[7] b at 4; }", 1 }, { parameters(text) })
    local program = support.queue():build(text)
    local builds = helpers.count_builds(function()
      for i = 1, 300 do
        assert.equal(4 + 4 * i, program:type("S" .. i).size)
      end
    end)
    assert.equal(2, builds)
  end)

  it("is packed, aligned or an enumeration as the compiler has it, in a header shared with the host", function()
    local text = [[
      #ifdef __OPENCL_VERSION__
      typedef float4 cl_float4;
      #define ALIGN(n) __attribute__((aligned(n)))
      #else
      #define ALIGN(n) __declspec(align(n))
      #endif
      typedef enum __attribute__((packed)) { LEAF, BRANCH } Kind;
      typedef struct ALIGN(16) { Kind kind; cl_float4 ALIGN(32) at; } Node;
      #pragma pack(push, 1)
      typedef struct { char tag; short unsigned count; } Packed;
      #pragma pack(pop)
      kernel void k(global Node *nodes, global Packed *packed) {}]]
    local expected = "Node { uchar kind at 0; float4 at at 32; } | Packed { char tag at 0; ushort count at 1; }"
    assert.same({ expected, 1 }, { parameters(text) })
  end)

  it("comes from a header's second reading where its guard was lifted, or skipped the first", function()
    local headers = { ["t.h"] = "#ifndef T_H\n#define T_H\n#ifdef SECOND\ntypedef short T;\n#endif\n#endif" }
    local second = '#define SECOND\n#include "t.h"\nkernel void k(T t) {}'
    for _, first in ipairs { '#include "t.h"\n#undef T_H\n', '#if 0\n#include "t.h"\n#endif\n' } do
      assert.same({ "short", 1 }, { parameters(first .. second, { headers = headers }) })
    end
  end)

  it("has atomic fields", function()
    if support.driver ~= "intel" and support.driver ~= "oclgrind" then return pending "needs OpenCL C 2.0" end
    local text = "typedef struct { atomic_uint count; float sum; } Total; kernel void k(global Total *t) {}"
    assert.same(
      { "Total { uint count at 0; float sum at 4; }", 1 },
      { parameters(text, { options = "-cl-std=CL2.0" }) }
    )
  end)

  it("costs no second build in a published kernel", function()
    local path, q = "bench/sweep/gemm/gemm.cl", support.queue()
    local builds = helpers.count_builds(function()
      local args =
        q:build_file(path, { defines = { PRECISION = 32, VECTOR_M = 4, VECTOR_N = 2, TILE_M = 64, TILE_N = 64 } })
          :kernel("gemm").args
      assert.same({ "float", "float4", "float2" }, { args[4].element, args[6].element, args[7].element })
    end)
    assert.equal(1, builds)
  end)
end)

describe("program:type", function()
  it("takes a macro, a tag, and a name that a macro made", function()
    local program = support.queue():build [[
      #define DATA_TYPE short
      #define SIZE 3
      #define NOTHING
      #define DECLARE(name) struct name##_s { DATA_TYPE v[SIZE]; };
      DECLARE(row)
      #define ROW struct row_s
      kernel void k(int n) {}]]
    assert.same({ "short", 6, 6 }, { program:type "DATA_TYPE", program:type("row_s").size, program:type("ROW").size })
    for _, name in ipairs { "SIZE", "NOTHING" } do
      support.fails(function()
        program:type(name)
      end, "has no type '" .. name)
    end
  end)
end)
