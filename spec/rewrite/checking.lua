-- Runs a job with its kernel rewritten to check bounds, through nothing but the interface of rewrite/bounds.lua.
local bounds = require "lucl.rewrite.bounds"
local cl = require "lucl"
local core = require "lucl.core"

local checking = {}

function checking.build(q, program, settings)
  local checked, parts = bounds.rewrite(q, core.data(program).units, settings), {}
  for i, text in ipairs(checked.texts) do
    parts[i] = (checked.texts[2] and q.compile or q.build)(q, text, { options = checked.flags[i] })
  end
  return checked, parts[2] and q:link(parts) or parts[1]
end

-- Returns the faults, the uses and the event.
function checking.run(q, checked, program, name, range, given)
  local kernel, args = program:kernel(name), { table.unpack(given) }
  for _, position in ipairs(checked.kernels[name].sized) do
    local value = given[position]
    local is_scratch = core.class_of(value) == "scratch"
    local size = is_scratch and value.count * core.sizeof(value.type or kernel.args[position].element)
    table.insert(args, size or value == cl.null and 0 or value.size)
  end
  local report = q:buffer("ulong", checked.report_size // 8 + 1)
  table.insert(args, report)
  local event = q:run(kernel, range, table.unpack(args))
  local faults, uses = checked:decode(name, q:read(report):bytes())
  return faults, uses, event
end

return checking
