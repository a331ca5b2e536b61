local support = require "spec.support"

-- Each case is part of the expected message, a method of the queue, and its arguments.
return function(q, cases)
  for _, case in ipairs(cases) do
    support.fails(function()
      case[2](q, table.unpack(case, 3))
    end, case[1])
  end
end
