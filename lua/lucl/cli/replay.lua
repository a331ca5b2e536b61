-- `lucl replay FILE`: runs search strategies on recorded times.
local replay = require "lucl.search.replay"
local results = require "lucl.results"
local search = require "lucl.search"
local text = require "lucl.text"

local command = {}

function command.configure(parser)
  parser:argument(
    "file",
    "A journal, lucl's CSV or JSON, T4 results, a Kernel Tuner cache, or CSV with a time_ms column."
  )
  parser:option("--strategy", "One of " .. table.concat(search.strategies, ", ") .. ". Repeat it to compare."):count "*"
  parser:option("--count", "Try at most this many points."):convert(tonumber)
  parser:option("--seconds", "Stop when the recorded times add up to this."):convert(tonumber)
  parser:option("--seed", "The seed, or the first one."):convert(tonumber)
  parser:option("--seeds", "Run this many seeds, and show how near they come to the optimum."):convert(tonumber)
  parser:option("--params", "The columns of a CSV file that are parameters, with commas between them.")
  parser:option("--decimal", "The decimal mark of a CSV file."):choices { ".", "," }
  parser:option("--maximize", "Rank another tuner's file by this metric, highest first."):argname "METRIC"
  parser:option("--minimize", "The same, lowest first."):argname "METRIC"
  parser:option("--save", "Write the results as .csv, .json, .md, .t4.json or .html."):count "*"
end

--- A line for each strategy, on how near its seeds come to the optimum.
---@param recording lucl.Recording
---@param runs lucl.SearchSettings[]
---@param seeds integer
---@return integer exit_code
local function compare(recording, runs, seeds)
  local rows = { { "strategy", "mean", "worst", "optimum found" } }
  for _, settings in ipairs(runs) do
    local sum, worst, hits = 0, 1, 0
    for offset = 0, seeds - 1 do
      local seed = (settings.seed or 1) + offset
      local fraction =
        recording:replay({ strategy = settings.strategy, budget = settings.budget, seed = seed }).fraction
      if not fraction then
        print "No configuration in the file worked."
        return 1
      end
      sum = sum + fraction
      worst = math.min(worst, fraction)
      if fraction == 1 then hits = hits + 1 end
    end
    local found = ("%d of %d"):format(hits, seeds)
    rows[#rows + 1] = { settings.strategy, ("%.3f"):format(sum / seeds), ("%.3f"):format(worst), found }
  end
  print(("Fraction of the optimum reached, among %s points\n"):format(text.count(recording.size)))
  print(text.table(rows, "lrrr"))
  for _, note in ipairs(recording.recorded.notes) do
    print(note)
  end
  return 0
end

function command.run(given)
  local runs, seeds = {}, math.tointeger(given.seeds or 1)
  for position, strategy in ipairs(given.strategy[1] and given.strategy or { "auto" }) do
    runs[position] =
      { strategy = strategy, seed = given.seed, budget = { count = given.count, seconds = given.seconds } }
    search.check(runs[position])
  end
  if not seeds or seeds < 1 then error("--seeds must be a whole number from 1", 0) end
  local comparing = given.seeds or #runs > 1
  if comparing and given.save[1] then error("--save takes the results of one strategy and one seed", 0) end
  local params = given.params and {}
  for name in (given.params or ""):gmatch "[^,]+" do
    params[#params + 1] = name:match "^%s*(.-)%s*$"
  end
  given.params = params
  local recording = replay.load(given)
  for _, path in ipairs(given.save) do
    require("lucl.report").check_path(path)
  end
  results.warn_of_doubts(recording.recorded, given.file)
  if comparing then return compare(recording, runs, seeds) end
  local replayed = recording:replay(runs[1])
  for _, path in ipairs(given.save) do -- first, since printing to a closed pipe ends the process
    replayed:save(path)
  end
  print(replayed)
  return replayed.best and 0 or 1
end

return command
