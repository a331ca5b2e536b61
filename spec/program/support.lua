-- What the specs of programs share.
local core = require "lucl.core"
local support = require "spec.support"

local helpers = {}

-- How many times `action` has the driver compile something.
function helpers.count_builds(action)
  local count, build_source, compile_source = 0, core.build_source, core.compile_source
  local function counted(call)
    return function(...)
      count = count + 1
      return call(...)
    end
  end
  core.build_source, core.compile_source = counted(build_source), counted(compile_source)
  local ok, err = pcall(action)
  core.build_source, core.compile_source = build_source, compile_source
  assert(ok, tostring(err))
  return count
end

-- A new folder with these files in it.
function helpers.folder(files)
  local folder = support.tempdir()
  for name, text in pairs(files) do
    if name:find "/" then support.spawn("mkdir", { "-p", folder .. "/" .. name:match "^.*/" }) end
    support.write(folder .. "/" .. name, text)
  end
  return folder
end

return helpers
