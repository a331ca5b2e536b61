-- cl.sweep
local Pool = require "lucl.pool"
local definition = require "lucl.sweep.definition"
local run = require "lucl.sweep.run"

---Tries a kernel's configurations, and names the best. Unless `quiet` is set, shows progress and then the ranking.
---@param sweep lucl.Sweep
---@return lucl.Results
return function(sweep)
  local pool <close> = Pool.new(sweep)
  local results = assert(run(definition.new(sweep), { pool = pool }))
  if not sweep.quiet then print(results) end
  return results
end
