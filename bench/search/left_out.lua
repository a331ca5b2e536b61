-- Whether the model's settings are fitted to the recorded spaces. For each space, the variant that does best on the
-- other kernels is scored on it. Spaces whose names begin with the same word are one kernel, and are left out together.
local score = require "bench.search.score"
local text = require "lucl.text"

local VARIANTS = {
  { "as shipped", {} },
  { "no powers of two", { powers = false } },
  { "no prior for them", { prior = 0 } },
  { "8 random points", { random_start = 8 } },
  { "weight 1.7", { weight = 1.7 } },
  { "no detail", { detail = 0 } },
  { "optimism 2", { optimism = 2 } },
  { "no cooling", { cooling = 0 } },
  { "plain ranks", { exponent = 1 } },
  { "ranks to the 4th", { exponent = 4 } },
  { "a pool, as in a large space", { whole = 0 } },
}

local spaces, rows = score.spaces(), { { "variant", "mean of all spaces" } }
for _, variant in ipairs(VARIANTS) do
  variant.scores = {}
  for position, part in ipairs(spaces) do
    variant.scores[position] = score.of(part, "model", { tuning = variant[2] })
  end
  rows[#rows + 1] = { variant[1], score.show(score.mean(variant.scores)) }
end
print(text.table(rows) .. "\n")

local function merit_without(variant, kernel)
  local sum = 0
  for position, part in ipairs(spaces) do
    for _, value in ipairs(part.name:match "^%w*" ~= kernel and variant.scores[position] or {}) do
      sum = sum + value
    end
  end
  return sum
end

local left_out = {}
rows = { { "left out", "best on the others", "its score here", "as shipped" } }
for position, part in ipairs(spaces) do
  local kernel, chosen = part.name:match "^%w*", VARIANTS[1]
  for _, variant in ipairs(VARIANTS) do
    if merit_without(variant, kernel) > merit_without(chosen, kernel) then chosen = variant end
  end
  left_out[position] = chosen.scores[position]
  rows[#rows + 1] = { part.name, chosen[1], score.show(left_out[position]), score.show(VARIANTS[1].scores[position]) }
end
rows[#rows + 1] = { "mean", "", score.show(score.mean(left_out)), score.show(score.mean(VARIANTS[1].scores)) }
print(text.table(rows))
