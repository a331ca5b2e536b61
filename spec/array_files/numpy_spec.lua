local cl = require "lucl"
local json = require "dkjson"
local support = require "spec.support"

describe("NumPy #python", function()
  local function python(...)
    local out, err, code = support.spawn(support.root .. "/build/peers/bin/python", { ... })
    assert.equal(0, code, err)
    return out
  end

  it("and lucl read each other's files, in every version, byte order and layout", function()
    local folder = support.tempdir()
    local cases = json.decode(python("spec/array_files/numpy_peer.py", "write", folder))
    assert.equal(186, #cases)
    for _, case in ipairs(cases) do
      local array = cl.load(case.path)
      assert.same({ case.shape, case.values }, { array.shape, array:totable() }, case.path)
      array:save(case.path .. ".copy.npy")
    end
    python("spec/array_files/numpy_peer.py", "check", folder)
  end)

  it("writes .npz files and tables that lucl reads, and reads lucl's tables", function()
    local folder = support.tempdir()
    local values = cl.array("double", 6000):normal(1, 0, 1e5):reshape { 2000, 3 }
    values:save(folder .. "/own.csv")
    python(
      "-c",
      [[
import numpy, os, sys
os.chdir(sys.argv[1])
a = numpy.loadtxt("own.csv", delimiter=",")
for save in numpy.savez, numpy.savez_compressed:
    save(save.__name__, a, weights=numpy.asfortranarray(a), none=numpy.zeros(0, "i4"))
numpy.savetxt("blanks.txt", a, header="x y z", footer="the end")
numpy.savetxt("commas.csv", a, delimiter=",", header="x,y,z", comments="")]],
      folder
    )
    for _, name in ipairs { "savez", "savez_compressed" } do
      local wanted = { arr_0 = values, weights = values, none = cl.array("int", 0) }
      assert.same(wanted, cl.load(("%s/%s.npz"):format(folder, name)))
    end
    assert.same(values, cl.load(folder .. "/blanks.txt"))
    assert.same(values, cl.load(folder .. "/commas.csv"))
  end)

  it("converts, averages and draws normal numbers as lucl does", function()
    local folder = support.tempdir()
    cl.array("double", 200000):normal(13):save(folder .. "/normal.npy")
    local answers = json.decode(python("spec/array_files/numpy_values.py", folder))
    assert.equal(121, #answers.cases)
    for _, case in ipairs(answers.cases) do
      local values = cl.load(case.path .. ".in.npy")
      assert.is_true(values:convert(case.type):bytes() == cl.load(case.path .. ".out.npy"):bytes(), case.path)
      if case.mean then assert.near(case.mean, values:mean(), 1e-9) end
      local misfits = cl.load(case.path .. ".bad.npy")
      for i = 1, #misfits do
        assert.is_false(pcall(misfits.convert, misfits:slice(i, 1), case.type), case.path)
      end
    end
    assert.is_true(answers.kolmogorov < 1.63) -- the test's 1% level
  end)

  it("reads a kernel's structs", function()
    local Body = support
      .queue()
      :build("typedef struct { char id; float3 at[2]; short mass; } Body; kernel void k(void) {}")
      :type "Body"
    local path = support.tempdir() .. "/bodies.npy"
    cl.array(Body, { { id = -1, at = { { 1, 2, 3 }, { 4, 5, 6 } }, mass = 9 } }):save(path)
    local script =
      "import numpy, sys; a = numpy.load(sys.argv[1]); print(a.itemsize, *(a[n].tolist() for n in a.dtype.names))"
    assert.equal("64 [-1] [[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]] [9]\n", python("-c", script, path))
  end)
end)
