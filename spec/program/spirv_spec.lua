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

  it("takes integers of either sign, and no other type", function()
    need_spirv()
    local kernel = q:load_il(assemble(true)):kernel "scale"
    for element, factor in pairs { int = -5, uint = 3000000000 } do
      local y = q:buffer(element, { 1 })
      q:run(kernel, 1, y, kernel.args and factor or cl.as(element, factor))
      assert.equal(factor, q:read(y)[1])
    end
    for _, wrong in ipairs(kernel.args and { { "float", 1 }, { "ushort", 1 }, { "uint", 1 << 32 } } or {}) do
      support.fails(function()
        q:run(kernel, 1, q:buffer(wrong[1], 2), wrong[2])
      end, "argument")
    end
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
