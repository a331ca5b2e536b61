-- What makes two values of a parameter alike, for the model: being near in size, and having as many factors of two.
-- Hardware works in powers of two, and tends to treat 64 more like 128 than like 48 or 80.

local tables = require "lucl.tables"

local WARP = 5 -- a warp is 2^5 work-items. Factors of two are counted only in a list that has a multiple of that

--- Numbers are placed from 0 to 1, in order of size. Other values are all as far apart as the two ends of that range.
---@param values lucl.Value[]
---@return number[] places
local function places_of(values)
  local positions, places, are_numbers = {}, {}, true
  for position, value in ipairs(values) do
    positions[value], places[position] = position, position
    are_numbers = are_numbers and type(value) == "number"
  end
  for place, value in ipairs(are_numbers and tables.sorted_keys(positions) or {}) do
    places[positions[value]] = (place - 1) / (#values - 1)
  end
  return places
end

--- Gives nothing unless all values are positive integers, and some but not all are powers of two.
---@param values lucl.Value[]
---@return number[]? uneven 0 for a power of two, and 1 for any other
---@return number[]? twos how often 2 divides the value, from 0 for the fewest to 1 for the most
local function factors_of(values)
  local uneven, twos, others = {}, {}, 0
  local fewest, most = math.huge, 0.0
  for position, value in ipairs(values) do
    local whole = math.type(value) and math.tointeger(value)
    if not whole or whole < 1 then return end
    local power = whole & -whole
    uneven[position] = power == whole and 0 or 1
    others = others + uneven[position]
    twos[position] = math.log(power, 2)
    fewest, most = math.min(fewest, twos[position]), math.max(most, twos[position])
  end
  if others == 0 or others == #values then return end
  if most < WARP then return uneven end
  for position, count in ipairs(twos) do
    twos[position] = (count - fewest) / math.max(most - fewest, 1)
  end
  return uneven, twos
end

---@param space lucl.Space
---@param tuning lucl.ModelTuning
---@return lucl.Feature[] features
---@return integer varying how many parameters have more than one value
return function(space, tuning)
  local features, varying = {}, 0
  for _, name in ipairs(space.names) do
    local values = space.values[name]
    if #values > 1 then
      varying = varying + 1
      ---@type table[]
      local own = { places_of(values) }
      if tuning.powers then
        own[2], own[3] = factors_of(values)
      end
      if own[2] then own[2].prior = -tuning.prior end
      for _, feature in ipairs(own) do
        feature.stride = space.strides[name]
        features[#features + 1] = feature
      end
    end
  end
  return features, varying
end
