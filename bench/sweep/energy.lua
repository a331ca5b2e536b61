-- Whether the SGEMM example's fastest configuration is also the one that takes the least energy. A search by time
-- comes first; its leaders are then swept by energy, and the two winners are measured against each other.
local cl = require "lucl"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"

local parser = require "argparse" "bench/sweep/energy.lua"
parser:option("--size", nil, "2048"):convert(tonumber)
parser:option("--count", "Configurations that the search by time tries.", "300"):convert(tonumber)
parser:option("--leaders", "How many of them are swept by energy.", "30"):convert(tonumber)
local given = parser:parse()

local example = tables.copy(dofile "examples/sweeps/sgemm.lua", { file = "examples/sweeps/sgemm.cl", quiet = true })
example.axes = { n = { given.size } }
example.baseline = nil

local function passed(swept, field)
  local rows = {}
  for _, row in ipairs(swept.rows) do
    if row.status == "ok" then table.insert(rows, row) end
  end
  table.sort(rows, function(a, b)
    return a[field] < b[field]
  end)
  return rows
end

local by_time = cl.sweep(tables.copy(example, { budget = { count = given.count } }))
local leaders = table.move(passed(by_time, "median"), 1, given.leaders, 1, {})
local function try_leaders(_, evaluate)
  local points = {}
  for i, row in ipairs(leaders) do
    points[i] = tables.copy(row.params)
    points[i].n = nil
  end
  evaluate(points)
end
local by_energy = cl.sweep(tables.copy(example, { strategy = try_leaders, objective = "energy" }))

local q = cl.queue()
local lines = { { "time", "energy", "power", "", "" } }
for _, row in ipairs(passed(by_energy, "energy")) do
  local standing = row == by_energy.best and "winner" or row.tied and "tied" or row.finalist and "finalist" or ""
  local joules, watts = ("%.4f J"):format(row.energy), ("%.0f W"):format(row.power)
  table.insert(lines, { text.seconds(row.median), joules, watts, standing, results.label(row.params) })
end
print(("SGEMM of %d³ on %s, by energy in %s"):format(given.size, q.device.name, text.seconds(by_energy.elapsed)))
print(text.table(lines, "rrrll"))
print(table.concat(by_energy.notes, "\n"))

local jobs = { energy = true }
for i, swept in ipairs { by_time, by_energy } do
  local point = swept.best.params
  local arguments = example.args(point)
  for position = 1, 3 do
    arguments[position] = q:buffer(arguments[position])
  end
  local defines = tables.copy(point)
  defines.n = nil
  local kernel = q:build_file(example.file, { defines = defines }):kernel(example.kernel)
  jobs[i] = { name = swept.objective.name, kernel = kernel, range = example.range(point), args = arguments }
  print(("The winner by %s: %s"):format(jobs[i].name, results.label(point)))
end
print(q:compare(jobs))
