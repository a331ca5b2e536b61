-- Options with which a driver finds the headers itself, for a source whose includes lucl cannot follow. Drivers misread
-- a folder with a space in it and take no header as text, so those are reached through a temporary folder.
local errors = require "lucl.errors"
local files = require "lucl.files"
local flags = require "lucl.source.flags"

---@param ... string
local function run(...)
  if not os.execute(files.quote { ... }) then
    errors.raise("cannot lay out the headers for the driver: %s failed", ...)
  end
end

---Calls `build` with the options, and then removes the temporary folder.
---@param folders string[]
---@param given table<string, string> headers as text
---@param build fun(options: string): ...
---@return any ... its results
return function(folders, given, build)
  local root, options = nil, ""
  local function temporary(name)
    if not root then
      root = os.tmpname()
      run("mkdir", "-m", "700", root .. ".d")
    end
    return root .. ".d/" .. name
  end
  local function clean_up()
    if root then run("rm", "-rf", root .. ".d", root) end
  end
  local _ <close> = setmetatable({}, { __close = clean_up })
  for name, text in pairs(given) do
    if name:find "^/" or ("/" .. name .. "/"):find("/../", 1, true) then
      errors.raise("the driver must read this source's headers, so '%s' cannot be given as text", name)
    end
    options = " -I " .. temporary "given"
    run("mkdir", "-p", temporary("given/" .. name):match "^.*/")
    files.replace(temporary("given/" .. name), text)
  end
  for i, folder in ipairs(folders) do
    local _, path = files.kind(folder)
    if path and not flags.is_plain(path) then
      run("ln", "-s", path, temporary(i))
      path = temporary(i)
    end
    if path then options = options .. " -I " .. path end
  end
  return build(options)
end
