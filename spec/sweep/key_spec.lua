-- The digests here are those of 6314df9. If one changes, stored rows can never be resumed again.
local Planner = require "lucl.sweep.planner"
local cl = require "lucl"
local definition = require "lucl.sweep.definition"
local key = require "lucl.sweep.key"
local support = require "spec.support"

describe("a journal's key #driverless", function()
  local x, y = cl.array("int", 4):iota(), cl.array("float", 4)
  -- stylua: ignore
  local SWEEPS = {
    ["23f095336e92656e3744b018d1a1e21f"] = {},
    ["8df6f2d134537e2233450ebb5a108343"] = { reset = true },
    ["86aa4d7564085be63c7a5ae6b5235042"] = { reset = true, mode = "batch", cache = "hot" },
    ["1566810c28009e055072b2f8272574d1"] = { cache = "cold", energy = true },
    ["42384e9c7eed197e1a6079c8c6397a1f"] = { kernel = "k", range = { 8, 2, local_size = { 4, 1 }, offset = { 1, 0 } } },
    ["cbc24fa01bda18caa9017080a1f0e427"] = { args = { 1, 2.0, { 1, 2 }, cl.null, cl.scratch(4), cl.as("uint", 3) } },
    ["8381a8184f4a78d6321b47afe23d1da2"] = { args = { x:reshape { 2, 2 }, { y, width = 2, height = 2 } } },
    ["59aa071f2be38cc9a88d65b887595498"] = {
      args = { x, y }, expect = { y = x, [y] = { 1.5 }, [1] = { { 1, 2 } } }, rtol = 0.5, atol = 1,
    },
    ["90dda4e5eeb6d12b2b176d667ca45dfd"] = { defines = { B = "b" }, options = "-DC=2 -cl-mad-enable" },
    ["7408da51af567b9b0df0f45ca18ff8f7"] = { verify = function(_, outputs) return outputs.y[1] == 1 end },
    ["5fc362670144c26f43edca21f6c8dab7"] = {
      range = false, args = false,
      pipeline = { { range = 1, args = { x } }, { range = 2, args = { x }, defines = { A = 2 } } },
    },
  }

  it("stays the same for every kind of task", function()
    for digest, changes in pairs(SWEEPS) do
      local source = "kernel void k(global int *y) { *y += A; }"
      local sweep = { source = source, params = { A = { 1 } }, range = 1, args = { x } }
      for name, value in pairs(changes) do
        sweep[name] = value or nil
      end
      assert.equal(digest, Planner.new(definition.new(sweep)):task({ A = 1 }).digest)
    end
  end)

  it("stays the same for a device and a reference", function()
    assert.equal("40d1c6e94bbba42329913a05c1b2e20d", key.of_row("task", { name = "device" }))
    local device = { name = "device", added_options = "-DX" }
    assert.equal("5d94f54ae97d4eb89bc0fce41a354755", key.of_row("task", device, { "baseline", { "y" } }))
  end)

  it("refuses a field that it does not list", function()
    support.fails(function()
      key.of_task({}, { steps = { { args = { { renamed = 1 } } } } }, nil, {})
    end, "does not list the field renamed")
  end)
end)
