-- How near each strategy comes to the optimum of recorded spaces.
local score = require "bench.search.score"
local text = require "lucl.text"

local spaces = score.spaces()
local columns = {
  { "model", ahead = true, title = "model, as in a sweep" },
  { "model", ahead = 16, title = "always 16 pending" },
  { "model", title = "one at a time" },
  { "genetic" },
  { "anneal" },
  { "random" },
}
local rows = { { "space" }, [#spaces + 2] = { "mean" } }
for _, column in ipairs(columns) do
  local all = {}
  table.insert(rows[1], column.title or column[1])
  for position, part in ipairs(spaces) do
    all[position], rows[position + 1] = score.of(part, column[1], column), rows[position + 1] or { part.name }
    table.insert(rows[position + 1], score.show(all[position]))
  end
  table.insert(rows[#spaces + 2], score.show(score.mean(all)))
end
print(("Fraction of the optimum after 50 / 100 / 200 evaluations, mean of %d seeds"):format(score.SEEDS))
print(text.table(rows))
