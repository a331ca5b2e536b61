local helpers = require "spec.program.support"
local source = require "lucl.source"
local support = require "spec.support"
local uv = require "luv"

local GET = "\nkernel void get(global int *out) { *out = VALUE; }"
local QUOTE =
  "#define QUOTE_(x) #x\n#define QUOTE(x) QUOTE_(x)\n#define JOIN_(a, b) a##b\n#define JOIN(a, b) JOIN_(a, b)\n"

local function value_of(text, settings)
  local q = support.queue()
  local out = q:buffer("int", 1)
  q:run(q:build(text .. GET, settings):kernel(), 1, out)
  return q:read(out)[1]
end

describe("a header", function()
  local folder
  lazy_setup(function()
    folder = helpers.folder {
      ["v1.h"] = "#define VALUE 1\n",
      ["v2.h"] = "#define VALUE 2\n",
      ["v6.h"] = "#define VALUE 6\n",
      ["names.h"] = "#pragma once\n#if WHICH == 2\n#define STEM v2\n#else\n#define STEM v1\n#endif",
      ["near/v1.h"] = "#define VALUE 10\n",
      ["near/angled.h"] = "#include <v1.h>\n",
      ["near/quoted.h"] = '#include "v1.h"\n',
      ["near/deep/up.h"] = '#include "../v1.h"\n',
      ["add.h"] = "#pragma once\n+ 1\n",
      ["add_again.h"] = "#ifdef _MSC_VER\n#pragma once\n#endif\n+ 1\n",
      ["operator.h"] = '_Pragma("once")\nenum { VALUE = 7 };\n',
      ["level.h"] = "enum { VALUE = LEVEL - OUTER };\n",
      ["binary.h"] = "\0\0",
      ["twice.h"] = '#ifndef AGAIN\n#define AGAIN\n#include "twice.h"\n#else\n#define VALUE 4\n#endif',
    }
    uv.fs_symlink(folder .. "/near/deep", folder .. "/link")
    uv.fs_symlink(folder .. "/add.h", folder .. "/same.h")
  end)

  it("is named through any number of macros, by the definitions that the compiler keeps", function()
    local text = QUOTE .. '#include "names.h"\n#define NAME QUOTE(STEM.h)\n#define HEADER NAME\n#include HEADER'
    for which = 1, 2 do
      assert.equal(which, value_of(text, { options = { "-I", folder, "-DWHICH=" .. which } }))
    end
    assert.equal(
      2,
      value_of(QUOTE .. "#define H(n) <JOIN(v, n).h>\n#include H(N)", { include = folder, defines = { N = 2 } })
    )
    assert.equal(
      1,
      value_of('#define H "v1.h"\n#if 0\n#undef H\n#define H "v2.h"\n#endif\n#include H', { include = folder })
    )
  end)

  it("that plain macros name is found with no compiler, and only where a compiler would find it", function()
    for operand, value in pairs {
      ["QUOTE(JOIN(v, N).h)"] = 2,
      ["QUOTE( SAME(v)SAME(N).h )"] = 2,
      ["SAME(QUOTE)(near/v1.h)"] = 10,
      ["QUOTE(JOIN_(v, N).h)"] = false,
      ["QUOTE_(JOIN(v, N).h)"] = false,
      ["QUOTE(v1.h, 2)"] = false,
      ["IN_STRING(v1)"] = false,
      ["ENDLESS(v1.h)"] = false,
    } do
      local macros = '#define SAME(x) x\n#define IN_STRING(x) "x.h"\n#define ENDLESS(x) SAME(ENDLESS(x x))\n'
      local resolved =
        source.resolve(QUOTE .. macros .. "#include " .. operand, { include = folder, defines = { N = 2 } })
      assert.equal(value, tonumber(resolved.body:match "#define VALUE (%d+)") or false, operand)
    end
  end)

  it("that macros name is pasted, also where one such header names the next", function()
    local headers =
      { ["in/first.h"] = "#define NEXT QUOTE(DIR/second.h)\n#include NEXT", ["in/second.h"] = "int found;" }
    local quote = require("lucl.program.preprocess").quoter(support.queue())
    local text = QUOTE
      .. "#if 0\n#define DIR out\n#endif\n#include QUOTE(DIR/first.h)\n#if 0\n#include QUOTE(absent.h)\n#endif"
    local resolved = source.resolve(text, { headers = headers, options = "-DDIR=in", quote = quote })
    assert.same({ nil, 2 }, { resolved.unknown, #resolved.headers })
    assert.matches("int found;", resolved.body)
    assert.is_nil(resolved.body:find "lucl")
    support.fails(function()
      value_of(QUOTE .. "#include QUOTE(absent.h)")
    end, "absent.h", "source:5:")
  end)

  it("keeps the numbering that a #line before it set", function()
    local include = '#include "v1.h"\n#undef VALUE\n#define VALUE __LINE__'
    for line, value in pairs {
      ["#line 100\n"] = 103,
      ['# 200 "other.cl"\n'] = 203,
      ["#if 0\n#line 100\n#endif\n"] = 7,
      ["#define AT 300\n#line AT\n"] = 303,
    } do
      assert.equal(value, value_of(line .. include, { include = folder }), line)
    end
    support.fails(function()
      value_of('#line 50 "made.in"\n#include "v1.h"\nint f(void) { return undeclared; }', { include = folder })
    end, "made.in:51:")
  end)

  it("is the compiler's choice after pop_macro, and under _Pragma", function()
    local text = '#define H "v1.h"\n#pragma push_macro("H")\n#undef H\n#define H "v2.h"\n#pragma pop_macro("H")\n'
    assert.equal(1, value_of(text .. "#include H", { include = folder }))
    assert.is_nil(source.resolve(text .. '#include "v1.h"', { include = folder }).unknown)
    assert.equal(7, value_of(('#include "operator.h"\n'):rep(2), { include = folder }))
  end)

  it("lies one level below its includer", function()
    local text, level = 'enum { OUTER = LEVEL };\n#include "level.h"', "#define LEVEL __INCLUDE_LEVEL__\n"
    assert.equal(1, value_of(level .. text, { include = folder }))
    assert.equal(1, value_of(text, { include = folder, defines = { LEVEL = "__INCLUDE_LEVEL__" } }))
    assert.is_nil(source.resolve(level).unknown)
    assert.is_nil(source.resolve('#include "v1.h" // no __INCLUDE_LEVEL__', { include = folder }).unknown)
  end)

  it("may have two slashes in its name", function()
    assert.equal(10, value_of("#include <near//v1.h> // why", { include = folder }))
  end)

  it("keeps the numbers of the lines around it", function()
    local text =
      '#ifdef A\n#define H "v1.h"\n#else\n#define H "v2.h"\n#endif\n#include H\n#undef VALUE\n#define VALUE __LINE__'
    assert.equal(9, value_of(text, { include = folder }))
  end)

  it("is seen by __has_include, and read first by -include", function()
    local text = '#if __has_include(%s)\n#include "v2.h"\n#else\n#define VALUE 0\n#endif'
    assert.equal(2, value_of(text:format "<v2.h>", { include = folder }))
    assert.equal(2, value_of(QUOTE .. text:format "QUOTE(v2.h)", { include = folder }))
    assert.equal(0, value_of(text:format '"absent.h"', { include = folder }))
    assert.equal(2, value_of("", { options = { "-include", "v2.h", "-I" .. folder } }))
  end)

  it("is looked for beside its includer only if it is in quotes, and through links", function()
    assert.equal(1, value_of('#include "near/angled.h"', { include = folder }))
    assert.equal(10, value_of('#include "near/quoted.h"', { include = folder }))
    assert.equal(10, value_of('#include "link/../quoted.h"', { include = folder }))
  end)

  it("is read once under any path, if the compiler meets its pragma", function()
    local text = 'enum { VALUE = 0\n#include "%s"\n#include "%s"\n};'
    assert.equal(1, value_of(text:format("add.h", "same.h"), { include = folder }))
    assert.equal(2, value_of(text:format("add_again.h", "add_again.h"), { include = folder }))
  end)

  it("that is no text is an error only where it is included", function()
    assert.equal(1, value_of('#if 0\n#include "binary.h"\n#endif\n#include "v1.h"', { include = folder }))
    support.fails(function()
      value_of('#include "binary.h"', { include = folder })
    end, "binary.h holds zero bytes")
  end)

  it("is left to the driver where it includes itself, and its structs are still known", function()
    local odd = folder .. "/a folder's name"
    uv.fs_symlink(folder, odd)
    assert.matches("includes itself", source.resolve('#include "twice.h"', { include = odd }).unknown)
    assert.equal(4, value_of('#include "twice.h"', { include = odd }))
    local given = { ["my/self.h"] = support.read(folder .. "/twice.h"):gsub("twice", "self"), ["t.h"] = "" }
    given["t.h"] = "typedef struct { char c; long l; } Pair;"
    local program =
      support.queue():build('#include "my/self.h"\n#include "t.h"\nkernel void k(Pair p) {}', { headers = given })
    assert.equal("Pair { char c at 0; long l at 8; }  16 bytes", tostring(program:kernel().args[1].element))
  end)

  it("may be named by a macro of the driver's, and is read anew each time", function()
    local text = QUOTE .. "#include QUOTE(JOIN(v, __ENDIAN_LITTLE__).h)"
    local own = helpers.folder { ["v1.h"] = "#define VALUE 1\n" }
    assert.equal(1, value_of(text, { include = own }))
    support.write(own .. "/v1.h", "#define VALUE 5\n")
    assert.equal(5, value_of(text, { include = own }))
  end)

  it("is found among guarded headers that include each other 2^20 times over #slow", function()
    local files = { ["20.h"] = "#pragma once\n#define VALUE 3\n" }
    for i = 0, 19 do
      files[i .. ".h"] = ("#ifndef G%d\n#define G%d\n%s#endif\n"):format(
        i,
        i,
        ('#include "%d.h"\n'):format(i + 1):rep(2)
      )
    end
    assert.equal(3, value_of('#include "0.h"', { include = helpers.folder(files) }))
  end)
end)
