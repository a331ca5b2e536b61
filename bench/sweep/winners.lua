-- Runs one sweep several times, without a journal, and measures all the winners that it names against each other.
local cl = require "lucl"
local gemm = dofile "bench/sweep/gemm.lua"
local label = require("lucl.results").label
local text = require "lucl.text"

local parser = require "argparse" "bench/sweep/winners.lua"
parser:option("--runs", nil, "10"):convert(tonumber)
parser:option("--count"):convert(tonumber)
parser:option("--strategy", "With random, every run tries the same configurations.", "random")
parser:flag("--close", "Try only 48 configurations that are all near the best on a GPU.")
local given = parser:parse()

local q = cl.queue()
local size, count = gemm.scale(q.device)
local sweep = gemm.sweep(gemm.matrices(q, size), given.count or count)
sweep.strategy = given.strategy
if given.close then
  -- stylua: ignore
  sweep.params = {
    PRECISION = { 32 }, TILE_M = { 128 }, TILE_N = { 128 }, TILE_K = { 16, 32 }, ITEMS_M = { 16 }, ITEMS_N = { 8, 16 },
    LOADERS_M = { 16, 32 }, LOADERS_N = { 16, 32 }, UNROLL_K = { 2, 4, 8 }, VECTOR_M = { 4 }, VECTOR_N = { 4 },
    STRIDED_M = { 1 }, STRIDED_N = { 1 }, LOCAL_A = { 1 }, LOCAL_B = { 1 },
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

local arguments = sweep.args
local jobs = { seconds = 3, precision = 0.001 }
for i, argument in ipairs(arguments) do
  if type(argument) ~= "number" then arguments[i] = q:buffer(argument) end
end
for i, point in ipairs(winners) do
  local kernel = q:build_file(sweep.file, { defines = point }):kernel()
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
