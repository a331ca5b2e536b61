local cl = require "lucl"
local json = require "dkjson"
local support = require "spec.support"

local TYPES = [[char uchar short ushort int uint long ulong half float double
  char2 uchar4 short3 ushort8 int16 uint2 long3 ulong4 half3 half8 float3 float4 double2 double16]]

describe("arithmetic on the device #python", function()
  local folder, answers

  setup(function()
    folder = support.tempdir()
    local arguments = { "spec/compute/numpy_peer.py", folder }
    for name in TYPES:gmatch "%S+" do
      table.insert(arguments, name)
    end
    local out, err, code = support.spawn(support.root .. "/build/peers/bin/python", arguments)
    assert.equal(0, code, err)
    answers = json.decode(out)
  end)

  it("gives NumPy's type and value where types mix", function()
    local q = support.queue()
    for _, case in ipairs(answers.mixed) do
      local inputs = { x = cl.array(case.x_type, case.x), y = case.y_type and cl.array(case.y_type, case.y) or case.y }
      local got = q:compute(case.text, inputs)
      assert(cl.allclose(got, case.result))
      assert.equal(case.result_type, got.type)
    end
  end)

  for name in TYPES:gmatch "%S+" do
    it("gives NumPy's values for " .. name, function()
      local q, wanted = support.queue(), answers[name]
      local function load(label)
        return q:buffer(cl.frombytes(name, support.read(("%s/%s.%s"):format(folder, name, label))))
      end
      local x, y = load "x", load "y"
      local got = q:compute(wanted.real and "x * y + x" or "x * y ^ y", { x = x, y = y }, { type = name })
      assert.is_true(cl.allclose(q:read(got), (q:read(load "result"))))
      assert.is_true(q:allclose(got, load "result"))
      assert.is_false(q:allclose(x, y))
      for _, operation in ipairs { "sum", "min", "max" } do
        local result = q:reduce(operation, x)
        for component, value in ipairs(type(result) == "table" and result or { result }) do
          assert.near(wanted[operation][component], value, operation == "sum" and wanted.real and 1e-9 or 0)
        end
      end
    end)
  end
end)
