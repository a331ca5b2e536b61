-- Runs one sweep several times, without a journal, and measures all the winners that it names against each other.
local cl = require "lucl"
local label = require("lucl.results").label
local sgemm = dofile "bench/sweep/sgemm.lua"
local text = require "lucl.text"

local parser = require "argparse" "bench/sweep/winners.lua"
parser:option("--runs", nil, "10"):convert(tonumber)
parser:option("--count"):convert(tonumber)
parser:option("--strategy", "With random, every run tries the same configurations.", "random")
parser:flag("--close", "Try only 42 configurations that are all near the best on a GPU.")
local given = parser:parse()

local q = cl.queue()
local size, count = sgemm.scale(q.device)
local sweep = sgemm.sweep(size, given.count or count)
sweep.strategy = given.strategy
if given.close then
  -- stylua: ignore
  sweep.params = {
    TILE_M = { 64, 128 }, TILE_N = { 128, 256 }, TILE_K = { 16 }, WORK_M = { 8 }, WORK_N = { 16 }, VECTOR = { 4 },
    PAD = { 0, 4 }, STAGES = { 2 }, STRIP = { 4, 8 }, UNROLL = { 1, 4, 16 },
  }
end

local winners, wins, began, tried = {}, {}, cl.now(), 0
for _ = 1, given.runs do
  local results = cl.sweep(sweep)
  local point = results.best.params
  tried = #results.rows
  local name = label(point)
  if not wins[name] then winners[#winners + 1] = point end
  wins[name] = (wins[name] or 0) + 1
end
local each = text.seconds((cl.now() - began) / given.runs)
print(("%d sweeps of %d configurations at %d³ on %s, %s each"):format(given.runs, tried, size, q.device.name, each))

local arguments, jobs = sweep.args(winners[1]), { seconds = 3, precision = 0.001 }
for i = 1, 3 do
  arguments[i] = q:buffer(arguments[i])
end
for i, point in ipairs(winners) do
  local defines = {}
  for name in pairs(sweep.params) do
    defines[name] = point[name]
  end
  local kernel = q:build_file(sweep.file, { defines = defines }):kernel()
  jobs[i] = { name = label(point), kernel = kernel, range = sweep.range(point), args = arguments, flops = 2 * size ^ 3 }
end

local rows, fastest, slowest = { { "wins", "median", "rate", "" } }, math.huge, 0
for i, bench in ipairs(#jobs > 1 and q:compare(jobs) or { q:bench(jobs[1]) }) do
  local name = label(winners[i])
  rows[i + 1] = { wins[name], text.seconds(bench.median), text.rate(bench.throughput, "FLOP/s"), name }
  fastest, slowest = math.min(fastest, bench.median), math.max(slowest, bench.median)
end
print(text.table(rows, "rrrl"))
print(
  ("Measured again, the slowest winner takes %.2f%% longer than the fastest."):format(100 * (slowest / fastest - 1))
)
