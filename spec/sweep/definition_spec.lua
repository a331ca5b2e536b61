local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

local function refuses(more, ...)
  support.fails(function()
    cl.sweep(kit.in_place({ "good" }, more))
  end, ...)
end

local function broken()
  error "on purpose"
end

describe("a mistake in a sweep table", function()
  it("is found before anything runs #driverless", function()
    refuses({ parms = {} }, "parms", "did you mean 'params'", "definition_spec.lua")
    refuses({ source = false }, "needs a file or a source")
    refuses({ file = "x.cl" }, "file or source, not both")
    refuses({ source = false, file = "absent.cl" }, "absent.cl")
    refuses({ range = false }, "needs a range")
    local steps = { { range = 1 } }
    refuses({ source = false, range = false, args = false, pipeline = steps }, "step 1", "needs a file or a source")
    refuses({ timeout = 0 }, "timeout must be a positive number")
    refuses({ workers = 1.5 }, "workers must be a whole number")
    refuses({ params = { ["A B"] = { 1 } } }, "'A B' cannot be the name of a define")
    refuses({ axes = { HOW = { 1 } } }, "both a parameter and an axis")
    refuses({ axes = { n = {} } }, "in axes: n has no values")
    refuses({ where = next }, "where rules out all 1")
    refuses({ baseline = {} }, "baseline needs a value for HOW")
    refuses({ objective = "bandwith" }, "did you mean 'bandwidth'")
    refuses({ objective = "throughput" }, "needs flops")
    refuses({ energy = true, metrics = { energy = print } }, "give the metric another name")
    refuses({ objective = "item_rate" }, "needs items")
    refuses({ metrics = { m = print }, objective = "m" }, "say which way is better")
    refuses({ cache = "warm" }, '"hot" or "cold"')
    refuses({ cache = "cold", mode = "batch" }, 'needs mode = "single"')
    refuses({ precision = 5 }, "precision must be a fraction", "got 5")
    refuses({ verify = true }, "verify must be a function, or false")
    refuses({ verify = false }, "expect or verify = false, not both")
    refuses({ outputs = { "y" } }, "cannot go with expect or verify")
    refuses({ expect = false, outputs = {} }, "at least one array")
    refuses({ shard = "3/2" }, "a shard is I/N")
    support.fails(function()
      cl.sweep { run = print }
    end, "isolate = false")
  end)

  it("in one of the user's functions names the function and the point", function()
    for _, key in ipairs { "range", "args", "expect", "options", "defines", "kernel", "verify", "bytes", "flops" } do
      refuses({ [key] = broken }, "at HOW=good: " .. key .. " failed", "on purpose")
    end
    refuses({ metrics = { m = broken } }, "at HOW=good: the metric m failed")
    refuses({ range = function() end }, "at HOW=good", "range must return a number or a table")
    refuses({ verify = function() end }, "at HOW=good: verify must return true")
  end)

  it("that only the kernel shows names the point", function()
    local ints = cl.array("int", kit.N)
    refuses({ kernel = "twise" }, "at HOW=good", "twice")
    refuses({ args = { ints } }, "at HOW=good", "2 arguments")
    refuses({ args = { ints, cl.array("float", kit.N) } }, "at HOW=good", "float")
    refuses({ args = { ints, nil, 1 } }, "argument 2 is nil")
    refuses({ args = { y = ints } }, "args must be a list")
    refuses({ args = { ints, support.queue() } }, "argument 2", "host arrays")
    refuses({ expect = { z = ints } }, "expect names z", "the arrays are x, y")
    refuses({ expect = { y = { 1, 2 } } }, "y has 64 elements, but 2 are expected")
    local wide, tall = cl.array("int", kit.N):reshape { 4, 16 }, cl.array("int", kit.N):iota(2, 2):reshape { 16, 4 }
    refuses({ args = { wide, cl.array("int", kit.N):iota(1) }, expect = { y = tall } }, "y has another shape")
    refuses({ expect = {} }, "expect is empty")
    refuses({ range = { 8, localsize = 2 } }, "at HOW=good", "local_size")
  end)

  it("is reported from a worker in the same way", function()
    support.fails(function()
      cl.sweep(kit.sweep({ "good" }, { args = { 1, 2 } }))
    end, "at HOW=good", "y")
  end)
end)
