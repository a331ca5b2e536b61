-- The cost of loading lucl, for bench/core/run.lua. Fails if that loaded a driver.
local uv = require "luv"

local start = uv.hrtime()
require "lucl"
print("require", (uv.hrtime() - start) * 1e-9)

for line in io.lines "/proc/self/maps" do
  assert(not (line:find "libpocl" or line:find "libnvidia" or line:find "oclgrind"), "a driver was loaded: " .. line)
end
