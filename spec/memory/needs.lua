-- Skipping specs of what the device lacks.
local support = require "spec.support"

-- Unless `present`, checks that `action` says what is lacking, and then marks the spec as skipped with `pending`.
return function(pending, present, feature, action)
  if present then return end
  local err = support.fails(action, "has no ", feature)
  assert(err.name == "CL_INVALID_OPERATION")
  pending("the device has no " .. feature)
end
