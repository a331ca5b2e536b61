-- Loads a module that wraps a system library, and names the package where that is missing.
local errors = require "lucl.errors"

local LIBRARIES = {
  jansson = "JSON needs Jansson (%s): install libjansson-dev",
  libpng = "PNG files need libpng (%s): install libpng-dev",
  libzip = ".npz files need libzip (%s): install libzip-dev",
}

---@param name "jansson"|"libpng"|"libzip"
---@return any module
return function(name)
  local ok, module = pcall(require, "lucl." .. name)
  if ok then return module end
  local cause = tostring(module):match "^error loading.-\n%s*(.*)" or "lucl was built without it"
  return errors.raise(LIBRARIES[name] .. ", then build or install lucl again", cause)
end
