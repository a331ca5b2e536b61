-- Options with which a driver finds the headers itself, for a source whose includes lucl cannot follow. Drivers misread
-- a folder with a space in it and take no header as text, so those are reached through a temporary folder.
local errors = require "lucl.errors"
local files = require "lucl.files"
local flags = require "lucl.source.flags"

local driver_headers = {}

---@param ... string
local function run(...)
  if not os.execute(files.quote { ... }) then
    errors.raise("cannot lay out the headers for the driver: %s failed", ...)
  end
end

---@class lucl.HeaderOptions Close it after the build
---@field flags string
---@field private root string?
local HeaderOptions = {}
HeaderOptions.__index = HeaderOptions

---@private
---@param name string
---@return string path
function HeaderOptions:temporary(name)
  if not self.root then
    self.root = os.tmpname()
    run("mkdir", "-m", "700", self.root .. ".d")
  end
  return self.root .. ".d/" .. name
end

function HeaderOptions:__close()
  if self.root then run("rm", "-rf", self.root .. ".d", self.root) end
end

---@param folders string[]
---@param given table<string, string> headers as text
function HeaderOptions:add(folders, given)
  for name, text in pairs(given) do
    if name:find "^/" or ("/" .. name .. "/"):find("/../", 1, true) then
      errors.raise("the driver must read this source's headers, so '%s' cannot be given as text", name)
    end
    local path = self:temporary("given/" .. name)
    run("mkdir", "-p", path:match "^.*/")
    files.replace(path, text)
  end
  if next(given) then self.flags = " -I " .. self:temporary "given" end
  for i, folder in ipairs(folders) do
    local _, path = files.kind(folder)
    if path and not flags.is_plain(path) then
      run("ln", "-s", path, self:temporary(tostring(i)))
      path = self:temporary(tostring(i))
    end
    if path then self.flags = self.flags .. " -I " .. path end
  end
end

---@return lucl.HeaderOptions
function driver_headers.options()
  return setmetatable({ flags = "" }, HeaderOptions)
end

return driver_headers
