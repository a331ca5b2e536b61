-- Replays and ships the stored sweep, whose folder is the argument.
local cl = require "lucl"

local journal = arg[1] .. "/sweep.jsonl"
local params, row = cl.tuned(journal, "skylake", { n = 200 }, { nearest = true })
print(params.EACH, params.GROUP, row.params.n, row.median)

local results = cl.replay { file = journal, strategy = "grid", budget = { count = 6 }, seed = 1 }
print(results.best.params.EACH, results.best.params.GROUP, results.fraction, #results.rows, #results.winners)

local function first_two(space, evaluate)
  evaluate { 1, space:find(space:point(2)) }
end
print(#cl.replay({ file = journal, strategy = first_two }).rows, results:save "replay.md")
