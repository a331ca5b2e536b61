local assemble = require "spec.program.spirv"
local cl = require "lucl"
local support = require "spec.support"

describe("q:load_il", function()
  local q

  local function need_spirv()
    q = support.queue()
    local versions = q.device.il_version or ""
    if (type(versions) == "table" and table.concat(versions) or versions):find "SPIR%-V" then return end
    support.fails(function()
      q:load_il(assemble())
    end, "SPIR-V")
    pending "the device takes no SPIR-V"
  end

  it("runs a SPIR-V kernel", function()
    need_spirv()
    local y = q:buffer("float", { 1, 2, 3 })
    q:run(q:load_il(assemble()):kernel "scale", 3, y, cl.as("float", 1.5))
    assert.same({ 1.5, 3, 4.5 }, q:read(y):totable())
  end)

  it("refuses other bytes, and a module cut short at any word", function()
    need_spirv()
    local module = assemble()
    support.fails(function()
      q:load_il "kernel void scale(void) {}"
    end, "SPIR-V")
    for length = 0, #module - 4, 4 do
      support.fails(function()
        q:load_il(module:sub(1, length)):kernel "scale"
      end)
    end
  end)
end)
