--- What makes two values of a parameter alike, for the model: being equal, being near in size, and both being or not
--- being powers of two, which hardware tends to treat differently from the numbers around them.

---@param values lucl.Value[]
---@return number[]? places of the values in order of size, from 0 to 1; nil unless all are numbers
local function places_of(values)
  local sorted, rank, places = {}, {}, {}
  for position, value in ipairs(values) do
    if not math.type(value) then return nil end
    sorted[position] = value
  end
  table.sort(sorted)
  for position, value in ipairs(sorted) do
    rank[value] = position - 1
  end
  for position, value in ipairs(values) do
    places[position] = rank[value] / (#values - 1)
  end
  return places
end

---@param values lucl.Value[]
---@return number[]? flags 1 for a power of two; nil unless all are positive integers, and of both kinds
local function powers_of(values)
  local flags, count = {}, 0
  for position, value in ipairs(values) do
    local whole = math.type(value) and math.tointeger(value)
    if not whole or whole < 1 then return nil end
    flags[position] = whole & (whole - 1) == 0 and 1 or 0
    count = count + flags[position]
  end
  if count == 0 or count == #values then return nil end
  return flags
end

---@param space lucl.Space
---@param powers boolean
---@return lucl.Feature[] features
---@return integer varying how many parameters have more than one value
return function(space, powers)
  local features, varying = {}, 0
  for _, name in ipairs(space.names) do
    local values, identities = space.values[name], {}
    if #values > 1 then
      varying = varying + 1
      for position in ipairs(values) do
        identities[position] = position
      end
      -- Values without an order are all as far apart as the two ends of a list of numbers.
      local own = { identities, places_of(values) or identities }
      if powers then own[3] = powers_of(values) end
      for _, feature in ipairs(own) do
        feature.stride = space.strides[name]
        features[#features + 1] = feature
      end
    end
  end
  return features, varying
end
