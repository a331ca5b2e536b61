local Programs = require "lucl.worker.programs"
local snapshot = require "lucl.source.snapshot"
local support = require "spec.support"

describe("a worker's programs", function()
  local SOURCE = "#if N > 1\n#undef N\n#define N 1\n#endif\nkernel void k(global int *x) { *x = N; }"

  local function build_with(n)
    return { parts = { snapshot.new():build(SOURCE, { defines = { N = n } }) } }
  end

  it("tell what the compiler found in a part that was first loaded from another worker's binary", function()
    local build, programs = build_with(2), Programs.new(support.queue())
    programs:get(build, Programs.new(support.queue()):build(build, true).binary)
    assert.same({ "N" }, programs:build(build, true).findings[1].redefined)
  end)

  it("are each built with their own numbers, though they share a plan", function()
    local q = support.queue()
    local programs, x = Programs.new(q), q:buffer("int", 1)
    for _, n in ipairs { -7, 1 } do
      assert.same({}, programs:build(build_with(n)).findings[1].redefined)
      q:run(programs:get(build_with(n))[1]:kernel(), 1, x)
      assert.equal(n, q:read(x)[1])
    end
  end)
end)
