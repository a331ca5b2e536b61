-- Prints the median time of an action, for each of `count` things that it does.
local cl = require "lucl"

local REPEATS = 9

return function(name, action, count)
  action()
  local times = {}
  for i = 1, REPEATS do
    collectgarbage()
    local start = cl.now()
    action()
    times[i] = cl.now() - start
  end
  table.sort(times)
  print(name, times[REPEATS // 2 + 1] / (count or 1))
end
