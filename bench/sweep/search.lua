-- How long a live search of the GEMM's space takes to come within 95% of the best speed, from the process's start and
-- with an empty compile cache. The best is the shortest time that any of the runs finds.
local Runner = dofile "bench/sweep/runner.lua"
local cl = require "lucl"
local gemm = dofile "bench/sweep/gemm.lua"
local text = require "lucl.text"

local parser = require "argparse" "bench/sweep/search.lua"
parser:option("--python", "An interpreter that has kernel_tuner.")
parser:option("--strategy", "Kernel Tuner's."):count "*"
parser:option("--limit", "Seconds for each of Kernel Tuner's searches.", "120"):convert(tonumber)
parser:option("--seeds", "How many searches lucl makes.", "3"):convert(tonumber)
parser:option("--peer-seeds", "How many Kernel Tuner makes with each strategy.", "1"):convert(tonumber)
parser:option("--size"):convert(tonumber)
parser:option("--count"):convert(tonumber)
local given = parser:parse()

local size, count = gemm.scale(cl.device())
size = given.size or size
count = given.count or count
local runner <close> = Runner.new(size)

local runs = {}
for seed = 1, given.seeds do
  runs[seed] = runner:lucl { kind = "gemm", cache = "lucl" .. seed, count = count, strategy = "auto", seed = seed }
  runs[seed].name = "lucl, seed " .. seed
end
for _, strategy in ipairs(given.strategy) do
  for seed = 1, given.peer_seeds do
    local task = { cache = strategy .. seed, count = count, strategy = strategy, seed = seed, limit = given.limit }
    table.insert(runs, runner:kernel_tuner(assert(given.python, "--strategy needs --python"), task))
    runs[#runs].name = ("Kernel Tuner, %s, seed %d"):format(strategy, seed)
  end
end

local best = math.huge
for _, run in ipairs(runs) do
  run.best = math.huge
  for _, row in ipairs(run.rows) do
    run.best = math.min(run.best, row.median or math.huge)
  end
  best = math.min(best, run.best)
end

local lines = { { "", "95% after", "tries", "the whole run", "tries", "its share of the best" } }
for _, run in ipairs(runs) do
  local line = { run.name, "never", "", text.seconds(run.seconds), #run.rows, ("%.3f"):format(best / run.best) }
  for try, row in ipairs(run.rows) do
    if row.median and best / row.median >= 0.95 then
      line[2], line[3] = text.seconds(row.at), try
      break
    end
  end
  table.insert(lines, line)
end
print(("GEMM of %d³ on %s; the best is %s"):format(size, cl.device().name, text.seconds(best)))
print(text.table(lines, "lrrrrr"))
