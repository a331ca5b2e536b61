local cl = require "lucl"
local folder = require "lucl.capture.folder"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local holds = programs.holds

describe("a faithful capture", function()
  local captured, said
  lazy_setup(function()
    local cwd = support.tempdir()
    -- Oclgrind takes neither an empty range nor a second thread.
    local command = { programs.path "faithful", support.driver ~= "oclgrind" and "harder" or nil }
    said = select(2, programs.lucl("capture", command, { cwd = cwd }))
    captured = cwd .. "/captured/"
    assert.not_matches("Cannot", said)
  end)

  local function sweep_of(name)
    return dofile(captured .. name .. "/sweep.lua")
  end

  it("keeps the bits of scalars", function()
    local bits = { 0x7f800123, 0x80000000, 0xfedcba9876543211, 0x7fc00000ffc00456, 0x7fa00001 }
    assert.equal(("i8i8i8i8i8"):pack(table.unpack(bits)), cl.load(captured .. "bits/o.expected.npy"):bytes())
    holds(said, "Captured bits")
  end)

  it("keeps each kernel of one name, with its defines as parameters and as the driver read them", function()
    holds(said, "2 kernels are called twin")
    local first, second = sweep_of "twin", sweep_of "twin-2"
    assert.same(
      { { 1 }, { "0.5f" }, 2, {} },
      { first.params.STEP, second.params.DIGIT, second.baseline.STEP, first.options }
    )
    assert.is_true(first.params.DIGIT[1] == "'7'" or cl.load(captured .. "twin/x.expected.npy")[1] == 8)
    assert.equal(64, first.range(first.baseline)[1])
  end)

  it("accepts an atomic append in any order, but not with other elements", function()
    local verify = sweep_of("append").verify
    local count, list = cl.array("uint", { 64 }), cl.array("uint", 64):iota(64, -1)
    assert.is_true(verify({}, { count, list }))
    list[1] = 1
    assert.same({ false, "list differs, in any order" }, { verify({}, { count, list }) })
  end)

  it("leaves another thread's writes out of a launch", function()
    assert.equal(cl.load(captured .. "beside/x.npy")[65], cl.load(captured .. "beside/x.expected.npy")[65])
  end)

  it("gives the original launch back after edits, or says what it lacks", function()
    local path = captured .. "bits"
    support.write(path .. "/kernel.cl", "edited")
    support.write(path .. "/sweep.lua", "edited")
    local launch = folder.original(path)
    local q = cl.queue(launch.device)
    local job, memory = launch:job(q)
    q:run(job.kernel, job.range, table.unpack(job.args))
    assert.equal(launch.data[1].after:bytes(), q:read(memory[1]):bytes())
    assert.same({ "bits", 16 }, { launch.identity.kernel, #launch.identity.program })
    cl.array("ulong", 5):save(path .. "/o.npy")
    local refusals = { [path] = "o.npy is changed", [captured] = "not a folder from lucl capture" }
    refusals[support.root .. "/spec/released/stored/captured/twice"] = "from an earlier lucl"
    for refused, why in pairs(refusals) do
      assert.error_matches(function()
        folder.original(refused)
      end, why)
    end
  end)
end)
