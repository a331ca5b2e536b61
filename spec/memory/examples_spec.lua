local json = require "dkjson"
local support = require "spec.support"

describe("the example", function()
  local function run(name, ...)
    local out, err, code = support.lucl { "examples/memory/" .. name .. ".lua", ... }
    assert.equal(0, code, err)
    return out
  end

  it("blur spreads a PNG file's one bright pixel as a Gaussian", function()
    local cl = require "lucl"
    local from, to = support.tempdir() .. "/dot.png", support.tempdir() .. "/blur.png"
    local dot = cl.array("uchar", 25):reshape { 5, 5 }
    dot[13] = 255
    dot:save(from)
    run("blur", from, to, "1")
    local blurred = cl.load(to)
    local centre = 255 / (1 + 2 * math.exp(-2)) ^ 2
    assert.same({ 5, 5 }, blurred.shape)
    assert.near(centre, blurred[13], 1)
    assert.near(centre * math.exp(-2), blurred[8], 1)
    assert.equal(0, blurred[11])
  end)

  it("nbody conserves momentum", function()
    assert.is_true(tonumber(run("nbody", "16", "3"):match "momentum is (%S+)") < 1e-4)
  end)

  it("reduce agrees with the host", function()
    local device, host = run("reduce", "5000"):match "device (%S+), host (%S+)"
    assert.near(2500, tonumber(host), 100)
    assert.near(tonumber(host), tonumber(device), 0.2)
  end)

  it("overlap saves a trace with every chunk's kernel #timer #slow", function()
    local path = support.tempdir() .. "/trace.json"
    assert.matches("two queues ran", run("overlap", path, "64"))
    local kernels = 0
    for _, event in ipairs(json.decode(support.read(path)).traceEvents) do
      if event.ph == "X" and event.name == "churn" then kernels = kernels + 1 end
    end
    assert.equal(8, kernels)
  end)
end)
