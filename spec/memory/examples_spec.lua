local json = require "dkjson"
local support = require "spec.support"

describe("the example", function()
  local function run(name, ...)
    local out, err, code = support.lucl { "examples/memory/" .. name .. ".lua", ... }
    assert.equal(0, code, err)
    return out
  end

  it("blur writes a picture whose right half is smoother", function()
    local path = support.tempdir() .. "/blur.bmp"
    run("blur", path, "16")
    local picture = support.read(path)
    assert.same({ "BM", 54 + 32 * 16 * 4 }, { picture:sub(1, 2), #picture })
    local function contrast(left) -- Of green, between two squares of the top row.
      return math.abs(picture:byte(56 + 4 * (left + 5)) - picture:byte(56 + 4 * (left + 6)))
    end
    assert.equal(204, contrast(0))
    assert.is_true(contrast(16) > 0 and contrast(16) < 102)
  end)

  it("nbody conserves momentum", function()
    assert.is_true(tonumber(run("nbody", "16", "3"):match "momentum is (%S+)") < 1e-4)
  end)

  it("reduce agrees with the host", function()
    local device, host = run("reduce", "5000"):match "device (%S+), host (%S+)"
    assert.near(2500, tonumber(host), 100)
    assert.near(tonumber(host), tonumber(device), 0.2)
  end)

  it("overlap saves a trace with every chunk's kernel", function()
    local path = support.tempdir() .. "/trace.json"
    assert.matches("two queues ran", run("overlap", path, "64"))
    local kernels = 0
    for _, event in ipairs(json.decode(support.read(path)).traceEvents) do
      if event.ph == "X" and event.name == "churn" then kernels = kernels + 1 end
    end
    assert.equal(8, kernels)
  end)
end)
