-- Scores a strategy on a recorded space: the optimum's time over the best time found, as the mean over seeds.
local replay = require "lucl.search.replay"
local search = require "lucl.search"

local score = { BUDGETS = { 50, 100, 200 }, SEEDS = tonumber(os.getenv "SEEDS") or 20 }

-- The spaces in the files named on the command line.
function score.spaces()
  if not arg[1] then
    print "No recorded spaces: set SPACES to files that `lucl replay` reads (see docs/search.md)."
    os.exit(0)
  end
  local spaces = {}
  for position, path in ipairs(arg) do
    spaces[position] = replay.load({ file = path }).parts[1]
    spaces[position].name = path:match "([^/.]*)[^/]*$"
  end
  return spaces
end

-- Keeps `ahead` points pending, or with true as many as a sweep does. Returns the best time.
local function run(part, description, ahead)
  local searching = search.new(description)
  local pending, best = {}, math.huge
  if ahead == true then ahead = searching.lookahead end
  while true do
    local index = #pending < (ahead or 1) and searching:ask()
    if index then
      pending[#pending + 1] = index
    elseif #pending == 0 then
      return best
    else
      index = table.remove(pending, 1)
      best = math.min(best, part.rows[index].score or math.huge)
      searching:tell(index, part.rows[index].score)
    end
  end
end

-- A score for each budget.
function score.of(part, strategy, how)
  how = how or {}
  local scores = {}
  for position, count in ipairs(score.BUDGETS) do
    scores[position] = 0
    for seed = 1, score.SEEDS do
      local description =
        { space = part.space, strategy = strategy, seed = seed, budget = { count = count }, tuning = how.tuning }
      scores[position] = scores[position] + part.optimum.score / run(part, description, how.ahead) / score.SEEDS
    end
  end
  return scores
end

function score.mean(list)
  local means = {}
  for position in ipairs(score.BUDGETS) do
    for _, scores in ipairs(list) do
      means[position] = (means[position] or 0) + scores[position] / #list
    end
  end
  return means
end

function score.show(scores)
  return ("%.3f / %.3f / %.3f"):format(table.unpack(scores))
end

return score
