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
  it("gives a call's arguments, options and an example", function()
    local text = assert_says("bench", "q:bench(job [, options])\n", "\n  precision ", "Example:\n", "= q:bench(job")
    assert.same({ text, text }, { help.text "q:bench", help.text(core.methods.queue.bench) })
    assert_says("build", "q:build(source [, options])\n", "\n  defines ", "q:build(")
    assert_says(cl.sweep, "cl.sweep(", "\n  journal ", "\n  winners ")
  end)

  it("has the arguments and an example of every call", function()
    local owners = { cl = cl }
    for _, class in ipairs { "queue", "array", "buffer", "program", "kernel", "event", "device" } do
      owners[class] = core.methods[class]
    end
    local lacking = {}
    for owner, functions in pairs(owners) do
      for name, value in pairs(functions) do
        local _, text = pcall(help.text, owner .. ":" .. name)
        local is_complete = text:find("^%l+[.:]" .. name .. " ?[({]") and text:find "\nExample:\n"
        if type(value) == "function" and not is_complete then table.insert(lacking, owner .. ":" .. name) end
      end
    end
    assert.same({}, lacking)
  end)

  it("tells calls of one name apart", function()
    assert_says("fill", "a:fill(value)", "q:fill(buffer", "q:fill(image")
    assert.not_matches("q:fill(", assert_says("array:fill", "a:fill(value)"), 1, true)
  end)

  it("finds an option, a heading, a page and any other word", function()
    assert_says("round_up", "reference.md#launches", "multiple of the local size")
    assert_says("Verification", "guard zones")
    assert_says("tour", "cl.sweep")
    assert_says("Perfetto", "formats.md#traces")
    assert_says(nil, 'help "bench"')
  end)

  it("lists the module's functions", function()
    assert_says(cl, "\n  cl.array(type, ", "\n  cl.sweep(", "version")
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
    assert.matches("^cl.now%(%)\n  Monotonic", (support.script 'require("lucl").help "now"'))
  end)
end)

describe("cl.help of an object", function()
  it("lists its methods and fields", function()
    assert_says(support.queue(), "\n  q:run(kernel, range, ...)", "\n  q:release()", "out_of_order")
  end)

  it("explains the fields of a result", function()
    assert_says(cl.record(os.clock), "\n  timeline:save", "\n  idle ")
  end)
end)
