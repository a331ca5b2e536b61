local cl = require "lucl"
local core = require "lucl.core"
local help = require "lucl.repl.help"
local support = require "spec.support"

local function assert_says(subject, ...)
  local text = help.text(subject)
  for _, wanted in ipairs { ... } do
    assert.matches(wanted, text, 1, true)
  end
  return text
end

describe("cl.help #driverless", function()
  it("prints a call's section, with its arguments, options and an example", function()
    local text = assert_says("bench", "q:bench (timing.md#qbench)\n", "q:bench(job [, options])", "\n  precision ")
    assert.not_matches("q:compare(", text, 1, true)
    assert.same({ text, text }, { help.text "q:bench", help.text(core.methods.queue.bench) })
    assert_says("build", "q:build(source [, options])", "\n  defines ")
    assert_says(cl.sweep, "cl.sweep(", "\n  journal ")
    assert_says("lucl diff", "--threshold")
  end)

  it("has a heading, the arguments and an example for every call", function()
    local owners = { cl = cl }
    for class, methods in pairs(core.methods) do
      if class ~= "model" and class ~= "reachable" then owners[class] = methods end
    end
    local lacking = {}
    for owner, functions in pairs(owners) do
      for name, value in pairs(functions) do
        local _, text = pcall(help.text, owner .. ":" .. name)
        local call = "[.:]" .. name
        local has_heading = text:match("^[^\n]*"):find(call .. "[, ]")
        local has_example = text:find("\n  [^\n]*" .. call .. ' ?[({"%[]')
        local is_complete = has_heading and has_example and text:find("\n%f[%S][^\n]*" .. call .. " ?[({]")
        if type(value) == "function" and not is_complete then table.insert(lacking, owner .. ":" .. name) end
      end
    end
    assert.same({}, lacking)
  end)

  it("tells calls of one name apart", function()
    assert_says("fill", "array:fill(value", "q:fill(buffer", "q:fill(image")
    assert.not_matches("q:fill(", assert_says("array:fill", "array:fill(value"), 1, true)
  end)

  it("finds an option, a heading, a page and any other word", function()
    assert_says("round_up", "reference.md#qrun-qsubmit", "multiple of the local size")
    assert_says("Info fields", "max_compute_units")
    assert_says("tour", "cl.sweep")
    assert_says("Perfetto", "timelines.md#")
    assert_says(nil, 'help "bench"')
  end)

  it("lists the module's functions", function()
    assert_says(cl, "Functions:\n", " array,", " sweep,", "Fields:\n", "version")
  end)

  it("suggests the nearest name", function()
    support.fails(function()
      cl.help "bnech"
    end, "did you mean 'bench'")
    support.fails(function()
      cl.help "%[x("
    end, "has nothing on")
  end)

  it("prints, from a script", function()
    assert.matches("^cl.now [^\n]*\n\ncl.now%(%) is the wall time", (support.script 'require("lucl").help "now"'))
  end)
end)

describe("cl.help of an object", function()
  it("lists its methods and fields", function()
    assert_says(support.queue(), "Methods:\n", " run,", " release,", "out_of_order")
  end)

  it("lists those of a result", function()
    assert_says(cl.record(os.clock), " save", " idle")
  end)
end)
