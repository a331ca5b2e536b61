-- Folders laid out as /sys and /proc are, for sensors that the machine under test lacks.
local support = require "spec.support"

local machine = {}

-- Writes files, given by their paths from the root, and returns the root.
function machine.lay_out(files, root)
  root = root or support.tempdir()
  for path, contents in pairs(files) do
    assert(os.execute(("mkdir -p '%s%s'"):format(root, path:match "^.*/")))
    support.write(root .. path, tostring(contents) .. "\n")
  end
  return root
end

local PACKAGE = "/sys/class/powercap/intel-rapl:0"

-- It wraps every 50 J, and ends when the file `name` goes.
local COUNTER = [[
  local core = require "lucl.core"
  local folder, watts = arg[1], tonumber(arg[2])
  local began = core.now()
  print "ready"
  io.stdout:flush()
  while core.now() < began + 600 and os.rename(folder .. "/name", folder .. "/name") do
    core.nap(0.1)
    local file = assert(io.open(folder .. "/draft", "w"))
    file:write(math.floor((core.now() - began) * watts * 1e6) % 50000000):close()
    os.rename(folder .. "/draft", folder .. "/energy_uj")
  end]]

-- A CPU that draws `watts`, by a counter that steps ten times a second. Give its `env` to a child; close it afterwards.
function machine.with_power(watts)
  local root = machine.lay_out {
    [PACKAGE .. "/name"] = "package-0",
    [PACKAGE .. "/energy_uj"] = 0,
    [PACKAGE .. "/max_energy_range_uj"] = 50000000,
    ["/counter.lua"] = COUNTER,
  }
  local command = ("'%s/with-lucl' '%s/counter.lua' '%s' %d"):format(support.build, root, root .. PACKAGE, watts)
  local counter = assert(io.popen(command))
  assert(counter:read "l" == "ready")
  return setmetatable({ env = { LUCL_SYSTEM_ROOT = root } }, {
    __close = function()
      os.remove(root .. PACKAGE .. "/name")
      counter:close()
    end,
  })
end

return machine
