local json = require "dkjson"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local function times(count, median, fields)
  fields.count, fields.median, fields.min, fields.ci = count, median, median, { median * 0.99, median * 1.01 }
  fields.total, fields.steady = fields.total or count * median, fields.total or count * median
  return fields
end

local function build(number, key, median, fields)
  fields = fields or {}
  fields.name, fields.device, fields.build, fields.key, fields.options = "k", { name = "d" }, number, key, key
  return times(100, median, fields)
end

local function diff(old, new, code)
  local paths = {}
  for i, kernels in ipairs { old, new } do
    local other = { format = "lucl-trace", version = 1, profile = { version = 2, by_kernel = kernels } }
    paths[i] = support.write(support.tempdir() .. "/run.json", json.encode { otherData = other, traceEvents = {} })
  end
  return (programs.lucl("diff " .. table.concat(paths, " "), nil, { code = code }):gsub(" +", " "))
end

describe("#driverless lucl diff of profiles", function()
  local old = { build(2, "b", 1), build(1, "a", 0.001) }

  it("pairs the builds of a name by their sources and options, and otherwise in order", function()
    programs.holds(diff(old, { build(1, "b", 1), build(2, "a", 0.001) }, 0), "all kernels 100 s 100 s 1.00×")
    programs.holds(diff(old, { build(2, "c", 2), build(1, "a", 0.001) }, 1), "k #2 1.00 s 2.00 s 2.00×")
  end)

  it("sees a range become slower behind a median that stays", function()
    local function kernel(large)
      local ranges = { times(10, large, { global_size = { 4096 } }), times(90, 0.001, { global_size = { 64 } }) }
      return { build(1, "a", 0.001, { total = 10 * large + 0.09, ranges = ranges }) }
    end
    programs.holds(diff(kernel(1), kernel(1.3), 1), "k at 4096 1.00 s 1.30 s 1.30× (1.27 to 1.33) slower")
  end)

  it("sees three times the launches behind a median that is unsure", function()
    local function kernel(count)
      local made = times(count, 0.5, { name = "k", device = { name = "d" }, build = 1 })
      made.ci = { 0.1, 1 }
      return { made }
    end
    programs.holds(diff(kernel(20), kernel(60), 1), "20 then 60 launches 10.0 s 30.0 s 3.00× slower")
  end)
end)
