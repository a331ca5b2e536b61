--- Every point, in the space's order.

---@param context lucl.SearchContext
---@return lucl.Strategy
return function(context)
  local index = 0
  return {
    propose = function()
      repeat
        index = index + 1
      until not context.taken[index]
      return index
    end,
  }
end
