local cl = require "lucl"
local expression = require "lucl.sweep.t1.expression"
local json = require "lucl.json"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local t1 = require "lucl.sweep.t1"

describe("an expression of a T1 job #driverless", function()
  local function value(source)
    return expression(source, "here", { "a", "on", "kind" }) { a = 6, on = true, kind = "tree" }
  end

  it("means what it does in Python", function()
    -- stylua: ignore
    for source, wanted in pairs {
      ["a / 4"] = 1.5, ["a / 3"] = 2.0, ["-7 // 2"] = -4, ["-7 % 3"] = 2, ["1 // 0.1"] = 9.0, ["2 ** 3 ** 2"] = 512,
      ["-2 ** 2"] = -4, ["2 ** -1"] = 0.5, ["1 < a <= 5"] = 0, ["3 > 2 > 1"] = 1, ["a ^ 3 | 8 & 9"] = 13,
      ["-9 >> 1"] = -5, ["1 << 2 + 1"] = 8, ["~a"] = -7, ["0 or a"] = 6, ["0 and 1 / 0"] = 0, ["not a == 5"] = 1,
      ["on + True"] = 2, ["on == 1"] = 1, ["a in range(0, 7, 3)"] = 1, ["a not in {1, 6}"] = 0, ["'re' in kind"] = 1,
      ["kind in ('tree',)"] = 1, ["1 if [] else 2 if '' else 3"] = 3, ["[4, 5][-1]"] = 5, ["round(2.5)"] = 2,
      ["int(-1.5)"] = -1, ["max([a, 9]) - min(a, 2, 3)"] = 7, ["all(a % d == 0 for d in [2, 3])"] = 1,
      ["sum([a for a in range(3)]) + a"] = 9, ["[1] * 2 + list(range(5, 0, -2))"] = { 1, 1, 5, 3, 1 },
      ["[2**i * j for i in range(3) if i != 1 for j in (1, 3)]"] = { 1, 3, 4, 12 },
    } do
      local found = value(source)
      assert.same({ source, wanted, math.type(wanted) }, { source, found, math.type(found) })
    end
  end)

  it("finds a name in its comprehensions, then among the constants, and then in the point", function()
    local evaluate = expression("[n * k + a for n in n for k in [1]] + n", "here", { "a" }, { n = { 1, 2 } })
    assert.same({ { 11, 12, 1, 2 }, { 21, 22, 1, 2 } }, { evaluate { a = 10 }, evaluate { a = 20 } })
  end)

  it("is refused by name where it is anything else, or too large", function()
    -- stylua: ignore
    for source, why in pairs {
      ["__import__('os')"] = "the function __import__", ["os.exit(1)"] = "the function os.exit",
      ["lambda: 1"] = "'lambda'", ["a; a"] = "';'", ["kynd"] = "the name kynd is not known (did you mean 'kind'?)",
      ["[i for i in [1]] + [i]"] = "the name i", ["a +"] = "ends too soon", ["a % 0"] = "divides by zero",
      ["9 ** 9 ** 9"] = "64 bits", ["99999999999999999999"] = "'99999999999999999999'", ["range(10 ** 12)"] = "limit",
      ["[0] * 10 ** 12"] = "limit", [("("):rep(999)] = "nested too deeply", [(" "):rep(1e6)] = "characters",
    } do
      support.fails(function() value(source) end, why)
    end
  end)
end)

-- Writes a job, after `edit` has had its kernel specification and the whole.
local function write_job(edit)
  local folder = support.tempdir()
  local job = json.decode [[{
    "ConfigurationSpace": {
      "TuningParameters": [
        {"Name": "EACH", "Type": "uint", "Values": "[2**i for i in range(3)]"},
        {"Name": "SLIP", "Type": "bool", "Values": "[False, True]"}],
      "Conditions": [{"Parameters": ["EACH", "SLIP"], "Expression": "1 < EACH <= 4 - 2 * SLIP"}]},
    "Search": {"Name": "Deterministic"},
    "KernelSpecification": {
      "Language": "OpenCL", "KernelName": "scale", "KernelFile": "scale.cl", "CompilerOptions": ["-DONE=1"],
      "GlobalSize": {"X": "16 // EACH"}, "LocalSize": {"X": "2"},
      "Arguments": [
        {"Name": "y", "Type": "float", "MemoryType": "Vector", "Size": 16, "FillType": "Constant", "FillValue": 0},
        {"Type": "int32", "MemoryType": "Vector", "Size": "4 * max(EACH)", "FillType": "Generator", "DataSource": "i"},
        {"Type": "float", "MemoryType": "Scalar", "FillValue": 0.5}],
      "ReferenceArguments": [
        {"Name": "r", "TargetName": "y", "FillType": "Generator", "DataSource": "i / 2", "ValidationThreshold": 0.1}]
    }}]]
  if edit then edit(job.KernelSpecification, job) end
  support.write(
    folder .. "/scale.cl",
    [[kernel void scale(global float *y, global const int *x, float by) {
      for (int i = get_global_id(0) * EACH, j = 0; j < EACH; j++) y[i + j] = by * x[i + j] + SLIP * ONE;
    }]]
  )
  return support.write(folder .. "/job.json", json.encode(job)), folder
end

describe("a T1 job", function()
  it("is taken for the sweep file by lucl merge #driverless", function()
    local _, stderr = support.lucl { "merge", (write_job()) }
    assert.matches("no shards' journals, such as job.shard-1-of-2.jsonl", stderr, 1, true)
  end)

  it("runs, and is checked against its reference arguments #slow", function()
    local path, folder = write_job()
    local code, output = kit.start({ "sweep", path, "--strict", "--save", folder .. "/r.json" }, "t1").finish()
    assert.equal(1, code, output)
    local r = cl.results(folder .. "/r.json")
    assert.same({ "ok", "wrong", "ok" }, kit.column(r.rows, "status"))
    assert.same({ 3, "expect", true }, { r.size, r.verified, r.rows[2].params.SLIP })
  end)

  it(
    "has the range of Kernel Tuner where it has a ProblemSize, and counts groups where it says so #driverless",
    function()
      local sweep = t1.load((write_job(function(kernel)
        kernel.ProblemSize, kernel.GridDivX, kernel.LocalSize.X =
          { 1000, 3 }, { "block_size_x", "EACH" }, "block_size_x"
      end)))
      assert.same({ 512, 3, 1, local_size = { 256, 1, 1 } }, sweep.range { EACH = 2 })
      assert.same({ 256, 2 }, { sweep.defines({ EACH = 2 }).block_size_x, sweep.defines({ EACH = 2 }).grid_size_x })
      sweep = t1.load((write_job(function(kernel)
        kernel.GlobalSizeType = "CUDA"
      end)))
      assert.equal(8, sweep.range({ EACH = 4 })[1])
    end
  )

  it("gives its budget, its data and its method of checking #driverless", function()
    local path, folder = write_job(function(kernel, job)
      job.Budget =
        { { Type = "ConfigurationFraction", BudgetValue = 0.5 }, { Type = "TuningDuration", BudgetValue = 9 } }
      kernel.Arguments[1].FillType, kernel.Arguments[1].FillValue = "Random", 40
      kernel.Arguments[2] = { Type = "uint8", MemoryType = "Vector", FillType = "BinaryRaw", DataSource = "x.bin" }
      kernel.ReferenceArguments[1].ValidationMethod = "AbsoluteDifference"
    end)
    support.write(folder .. "/x.bin", "\1\2\3")
    local sweep = t1.load(path)
    assert.same({ count = 2, seconds = 9 }, sweep.budget)
    assert.is_true(sweep.args[1]:max() > 1 and sweep.args[1]:max() < 40)
    assert.same({ 1, 2, 3 }, sweep.args[2]:totable())
    assert.is_true(sweep.verify({}, { cl.array("float", 16):iota(0.005, 0.5) }))
    assert.is_false((sweep.verify({}, { cl.array("float", 16):iota(0.01, 0.5) })))
  end)

  it("is refused by name where lucl cannot follow it #driverless", function()
    -- stylua: ignore
    for why, edit in pairs {
      ["KernelSpecification.Language is CUDA"] = function(kernel) kernel.Language = "CUDA" end,
      ["Arguments[1].FillType is Script"] = function(kernel) kernel.Arguments[2].FillType = "Script" end,
      ["MemoryType is Symbol"] = function(kernel) kernel.Arguments[1].MemoryType = "Symbol" end,
      ["Type is custom"] = function(kernel) kernel.Arguments[1].Type = "custom" end,
      ["and the limit is"] = function(kernel) kernel.Arguments[1].Size = "2**40" end,
      ["SimulationInput is not supported"] = function(kernel) kernel.SimulationInput = "a.json" end,
      ["names no Vector argument"] = function(kernel) kernel.ReferenceArguments[1].TargetName = "z" end,
      ["must be spelled Budget"] = function(_, job) job.budgets = {} end,
      ["LocalSize is missing"] = function(kernel) kernel.LocalSize = nil end,
      ["Search.Name is MCMC"] = function(_, job) job.Search.Name = "MCMC" end,
      ["the limit of a T1 job"] = function(_, job) job.General = ("x"):rep(1 << 20) end,
      ["no T1 job"] = function(_, job) job.ConfigurationSpace = nil end,
    } do
      support.fails(function() t1.load((write_job(edit))) end, why)
    end
  end)
end)
