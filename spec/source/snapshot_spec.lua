local helpers = require "spec.program.support"
local snapshot = require "lucl.source.snapshot"
local support = require "spec.support"
local sweep_builds = require "lucl.program.sweep_builds"

describe("a snapshot's key #driverless", function()
  local TEXT = [[
    #include HEADER
    #if __has_include("extra.h")
    #endif
    kernel void k(global int *x) { *x = USED; }]]

  it("changes with every header that may be read, but not while the sweep runs", function()
    local folder = helpers.folder { ["a.h"] = "int a;", ["b.h"] = "int b;" }
    local function key(taken, stem)
      return taken:build(TEXT, { include = folder, defines = { HEADER = ('"%s.h"'):format(stem) } }).key
    end
    local first = snapshot.new()
    local keys = { key(first, "a"), key(first, "b") }
    support.write(folder .. "/a.h", "int edited;")
    assert.same(keys, { key(first, "a"), key(snapshot.new(), "b") })
    keys[3] = key(snapshot.new(), "a")
    support.write(folder .. "/extra.h", "")
    keys[4] = key(snapshot.new(), "a")
    for i = 1, 4 do
      for j = 1, i - 1 do
        assert.are_not.equal(keys[i], keys[j])
      end
    end
  end)

  it("leaves out the defines that the source cannot see, and names them", function()
    local settings = { include = helpers.folder { ["a.h"] = "" }, defines = { HEADER = '"a.h"', USED = 1, TYPO = 2 } }
    local taken = snapshot.new()
    local planned = taken:build(TEXT, settings)
    assert.same({ { HEADER = '"a.h"', USED = 1 }, { "TYPO" } }, { planned.defines, planned.unused })
    assert.is_nil(planned.unknown)
    settings.defines.TYPO = 3
    assert.equal(planned.key, taken:build(TEXT, settings).key)
  end)

  it("changes with a header that macros name, also through another header or outside the search folders", function()
    local folder = helpers.folder { ["near/in/a.h"] = '#include "b.h"', ["near/in/b.h"] = "", ["far/c.h"] = "" }
    local function key()
      local text = "#define Q_(x) #x\n#define Q(x) Q_(x)\n#include Q(in/a.h)\n#include Q(FAR/c.h)"
      return snapshot.new():build(text, { include = folder .. "/near", defines = { FAR = folder .. "/far" } }).key
    end
    for path, matters in pairs { ["near/in/b.h"] = true, ["far/c.h"] = true, ["near/journal.jsonl"] = false } do
      local before = key()
      support.write(folder .. "/" .. path, "int edited;")
      assert.equal(matters, key() ~= before, path)
    end
  end)

  it("covers each header that conditionals choose among, whatever its ending", function()
    local folder = helpers.folder { ["x/y/z/a.txt"] = "", ["x/y/z/b.txt"] = '#include "c"', c = "", ["other.h"] = "" }
    local text = "#define Q_(x) #x\n#define Q(x) Q_(x)\n#if A\n#define S a\n#else\n#define S b\n#endif\n"
    local function key()
      local planned = snapshot.new():build(text .. "#include Q(x/y/z/S.txt)", { include = folder })
      assert.is_nil(planned.unknown)
      return planned.key
    end
    for path, matters in pairs { ["x/y/z/a.txt"] = true, c = true, ["other.h"] = false } do
      local before = key()
      support.write(folder .. "/" .. path, "int edited;")
      assert.equal(matters, key() ~= before, path)
    end
  end)

  it("is not to be trusted where the driver may read other headers", function()
    assert.matches("#include_next", snapshot.new():build("#include_next <a.h>", {}).unknown)
    assert.is_nil(snapshot.new():build("#ifdef OPTIONAL\n#include OPTIONAL\n#endif", {}).unknown)
    assert.matches("computes", snapshot.new():build("#define Q(x) #x\n#include Q(a.h)", {}).unknown)
    assert.matches("%-isystem", snapshot.new():build("", { options = "-isystem /opt" }).unknown)
  end)
end)

describe("a build from a snapshot", function()
  local function findings_of(text, defines)
    local findings
    local builds = helpers.count_builds(function()
      findings =
        sweep_builds.findings(sweep_builds.build(support.queue(), snapshot.new():build(text, { defines = defines })))
    end)
    assert.equal(1, builds)
    return findings
  end

  it("tells which defines the source replaces, with no second build", function()
    local text = [[
      #define ALWAYS 1
      #ifndef DEFAULT
      #define DEFAULT 1
      #endif
      #if 0
      #define DEAD 1
      #endif
      #if CLAMPED > 4
      #undef CLAMPED
      #define CLAMPED 4
      #endif
      #undef SHADOWED
      enum { SHADOWED = 3 };
      kernel void k(global int *x) { *x = ALWAYS + DEFAULT + DEAD + CLAMPED + SHADOWED + TIDIED; }
      #undef TIDIED]]
    for clamped, expected in pairs { [4] = { "ALWAYS", "SHADOWED" }, [8] = { "ALWAYS", "CLAMPED", "SHADOWED" } } do
      local defines = { ALWAYS = 1, DEFAULT = 2, DEAD = 2, CLAMPED = clamped, SHADOWED = 1, TIDIED = 1 }
      assert.same(expected, findings_of(text, defines).redefined)
    end
  end)

  it("tells of a define that is replaced in a header which the driver reads", function()
    local text =
      "#if __INCLUDE_LEVEL__ < 2\n#include __FILE__\n#else\n#undef TILE\n#define TILE 4\n#define STEP 2\n#endif\n"
    local header = support.write(support.tempdir() .. "/self.h", text)
    local defines = { TILE = 8, SPAN = "(STEP * 3)", ["HALF(x)"] = "x / 2" }
    local planned = snapshot.new():build(
      ('#include "%s"\nkernel void k(int n) {}'):format(header),
      { defines = defines, options = "-w" }
    )
    assert.same({ "TILE" }, sweep_builds.findings(sweep_builds.build(support.queue(), planned)).redefined)
  end)

  it("reads the header that macros name as it is now, with its types and its defines", function()
    local text = "#define Q_(x) #x\n#define Q(x) Q_(x)\n#include Q(STEM.h)\nkernel void k(S s) {}"
    local folder = support.tempdir()
    local planned = snapshot.new():build(text, { include = folder, defines = { STEM = "a", N = 3 } })
    for size, line in pairs { [3] = "", [5] = "#undef N\n#define N 5\n" } do
      support.write(folder .. "/a.h", line .. "typedef struct { char c[N]; } S;")
      local program = sweep_builds.build(support.queue(), planned)
      assert.equal(size, program:kernel().args[1].element.size)
      assert.same({ size == 5 and "N" or nil }, sweep_builds.findings(program).redefined)
    end
  end)

  it("tells of a header that has changed since the planner read it", function()
    local folder = helpers.folder { ["a.h"] = "typedef int T;", ["b.h"] = "typedef short T;" }
    local text = '#if A\n#define H "a.h"\n#else\n#define H "b.h"\n#endif\n#include H\nkernel void k(T t) {}'
    local planned = snapshot.new():build(text, { include = folder, defines = { A = 0 } })
    for _, element in ipairs { "short", "char" } do
      support.write(folder .. "/b.h", ("typedef %s T;"):format(element))
      local program = sweep_builds.build(support.queue(), planned)
      assert.equal(element, program:kernel().args[1].element)
      assert.equal(element == "char", sweep_builds.findings(program).unseen_header)
    end
  end)

  it("has each configuration's own types and lines, though they share their questions", function()
    local text = "#if BITS == 8\ntypedef char T;\n#else\ntypedef short T;\n#endif\n"
      .. "typedef struct { T v[N]; char line[__LINE__]; } S; kernel void k(S s) {}"
    local taken = snapshot.new()
    for _, case in ipairs { { 8, 100, 106 }, { 16, 2, 10 }, { 8, "3 + 4", 13 }, { 8, 1, 7 } } do
      local program =
        sweep_builds.build(support.queue(), taken:build(text, { defines = { BITS = case[1], N = case[2] } }))
      assert.equal(case[3], program:kernel().args[1].element.size)
    end
  end)
end)
