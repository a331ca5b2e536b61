local build = require "lucl.program.build"
local helpers = require "spec.program.support"
local snapshot = require "lucl.program.snapshot"
local support = require "spec.support"

describe("a snapshot's key #driverless", function()
  local TEXT = [[
    #define QUOTE_(x) #x
    #define QUOTE(x) QUOTE_(x)
    #include QUOTE(STEM.h)
    #if __has_include("extra.h")
    #endif
    kernel void k(global int *x) { *x = USED; }]]

  it("changes with every header that may be read, but not while the sweep runs", function()
    local folder = helpers.folder { ["a.h"] = "int a;", ["b.h"] = "int b;" }
    local function key(taken, stem)
      return taken:build(TEXT, { include = folder, defines = { STEM = stem } }).key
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
    local settings = { include = helpers.folder { ["a.h"] = "" }, defines = { STEM = "a", USED = 1, TYPO = 2 } }
    local taken = snapshot.new()
    local planned = taken:build(TEXT, settings)
    assert.same({ { STEM = "a", USED = 1 }, { "TYPO" } }, { planned.defines, planned.unused })
    assert.is_nil(planned.unknown)
    settings.defines.TYPO = 3
    assert.equal(planned.key, taken:build(TEXT, settings).key)
  end)

  it("is not to be trusted where the driver may read other headers", function()
    assert.matches("#include_next", snapshot.new():build("#include_next <a.h>", {}).unknown)
    assert.matches("%-isystem", snapshot.new():build("", { options = "-isystem /opt" }).unknown)
  end)
end)

describe("a build from a snapshot", function()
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
      kernel void k(global int *x) { *x = ALWAYS + DEFAULT + DEAD + CLAMPED; }]]
    for clamped, expected in pairs { [4] = { "ALWAYS" }, [8] = { "ALWAYS", "CLAMPED" } } do
      local defines = { ALWAYS = 1, DEFAULT = 2, DEAD = 2, CLAMPED = clamped }
      local builds = helpers.count_builds(function()
        local program = build.from_snapshot(support.queue(), snapshot.new():build(text, { defines = defines }))
        assert.same(expected, build.redefined(program))
      end)
      assert.equal(1, builds)
    end
  end)
end)
