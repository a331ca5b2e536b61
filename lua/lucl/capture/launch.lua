-- The form in which tune/ loads a captured launch.
local of_capture = require "lucl.launch.of_capture"

return {
  load = function(capture, source)
    return of_capture(capture, source, { separate = true })
  end,
}
