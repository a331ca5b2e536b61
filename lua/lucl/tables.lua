---A new table with the entries of each of these in turn.
---@param ... table
---@return table
return function(...)
  local copy = {}
  for _, part in ipairs { ... } do
    for key, value in pairs(part) do
      copy[key] = value
    end
  end
  return copy
end
