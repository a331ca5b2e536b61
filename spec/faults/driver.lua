-- The faulty driver, for child processes. It forwards to whichever real driver the specs run on.
local support = require "spec.support"

local faults = {}

-- The variables that put it in front of the real driver. Settings:
--   fail     "clFinish:3" for that call's third time, "clFinish" for every time
--   code     what it fails with; CL_OUT_OF_RESOURCES unless given
--   stamps   "zero", "reversed", "counted" for 0, 1, 2, 3, or a number by which the timer runs fast
--   only     distorts only the launches of this many work-items
--   version  the device's OpenCL version, such as "1.1"
--   disguise the platform to pass for: "AMD" has one name for two boards, and runs groups above its stated 256;
--            "Clover" makes the first device a GPU with OpenCL 1.1; "rusticl" blocks in a query of an event;
--            "NVIDIA CUDA" crashes on the names of no kernels, and when a sub-buffer goes before a newer one over it
function faults.env(settings)
  local env = { OPENCL_LAYERS = support.build .. "/lib/faulty.so" }
  for name, value in pairs(settings or {}) do
    env["FAULTY_" .. name:upper()] = tostring(value)
  end
  return env
end

-- Runs a script that steers the driver through `require "faulty"`. Returns its output, which must end in "done", and
-- its standard error.
function faults.run(path, ...)
  local env = faults.env()
  env.LUA_PATH_5_4 = ("%s/?.lua;%s"):format(support.root, package.path)
  -- Or PoCL would compile a kernel again for each size of group.
  env.POCL_WORK_GROUP_SPECIALIZATION = "0"
  for name, value in pairs(support.POISON) do
    env[name] = value
  end
  -- A transfer between a buffer and its own mapping has no defined result, but does no harm. ASan goes on after a
  -- report from the driver's memcpy, and any other kind fails below.
  env.ASAN_OPTIONS = "halt_on_error=0:handle_abort=1"
  local options = { env = env, cwd = support.tempdir(), timeout = os.getenv "LUCL_RANDOM_CALLS" and 36000 }
  local out, err, code = support.spawn(support.build .. "/with-lucl", { support.root .. "/" .. path, ... }, options)
  local report = err:gsub("AddressSanitizer: memcpy%-param%-overlap", ""):match "ERROR: AddressSanitizer.*"
  local shown = report and report:sub(1, 6000) or err:sub(-3000)
  assert(code == 0 and out:find "done\n$" and not report, ("exit code %d\n%s\n%s"):format(code, out:sub(-3000), shown))
  return out, err
end

return faults
