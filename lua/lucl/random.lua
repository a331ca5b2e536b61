--- Seeded random numbers (SplitMix64) that leave `math.random` alone and are the same on every machine.

local errors = require "lucl.errors"

--- Called like `math.random`: `random()` is a float in [0, 1), `random(n)` is in 1..n and `random(m, n)` in m..n.
---@alias lucl.Random fun(m?: integer, n?: integer): any

local generator = {}

--- Scrambles an integer.
---@param bits integer
---@return integer
function generator.mix(bits)
  bits = (bits ~ bits >> 30) * 0xbf58476d1ce4e5b9
  bits = (bits ~ bits >> 27) * 0x94d049bb133111eb
  return bits ~ bits >> 31
end

---@param seed integer
---@return lucl.Random
function generator.new(seed)
  local mix = generator.mix
  local state = mix(seed)
  return function(low, high)
    state = state + 0x9e3779b97f4a7c15
    local bits = mix(state)
    if not low then return (bits >> 11) / 2 ^ 53 end
    if not high then
      low, high = 1, low
    end
    if high < low then errors.raise("random: there is no number from %s to %s", low, high) end
    return low + (bits >> 1) % (high - low + 1)
  end
end

--- Gives 1..count in random order, then nil. Its memory grows with the numbers drawn, not with `count`.
---@param random lucl.Random
---@param count integer
---@return fun(): integer?
function generator.shuffled(random, count)
  local moved, drawn = {}, 0
  return function()
    if drawn == count then return nil end
    drawn = drawn + 1
    local slot = random(drawn, count)
    local number = moved[slot] or slot
    moved[slot] = moved[drawn] or drawn
    moved[drawn] = nil
    return number
  end
end

return generator
