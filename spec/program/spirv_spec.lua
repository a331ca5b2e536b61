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

  it("takes integers of either sign where the driver reports them as signed, and no other type", function()
    q = support.queue()
    local program
    if (q.device.il_version or ""):find "SPIR%-V" then program = q:load_il(assemble(true)) end
    if not (program and program:kernel().args) then -- the signature that Intel's GPU compiler reports for that module
      program = q:build "kernel void scale(global int *y, int a) { y[get_global_id(0)] *= a; }"
      require("lucl.core").data(program).is_signless = true
    end
    local kernel = program:kernel "scale"
    for element, factor in pairs { int = -5, uint = 3000000000 } do
      for _, given in ipairs { factor, cl.as(element, factor) } do
        local y = q:buffer(element, { 1 })
        q:run(kernel, 1, y, given)
        assert.equal(factor, q:read(y)[1])
      end
    end
    for element, factor in pairs { float = 1, ushort = 1, uint = 1 << 32 } do
      support.fails(function()
        q:run(kernel, 1, q:buffer(element, 2), factor)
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
