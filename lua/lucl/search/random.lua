--- Points drawn without replacement. The order depends on the seed alone, so a resumed search goes on where it was.

---@param context lucl.SearchContext
---@return lucl.Strategy
return function(context)
  return { propose = context.draw }
end
