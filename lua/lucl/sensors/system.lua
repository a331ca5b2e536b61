-- Reading the Linux kernel's files. What is absent or unreadable is nil.
local core = require "lucl.core"

local system = {}

---The folder that holds `sys` and `proc`.
system.root = os.getenv "LUCL_SYSTEM_ROOT" or ""

---@param path string? from the root
---@param bytes? integer 64 KiB by default
---@return string?
function system.read(path, bytes)
  local file <close> = path and io.open(system.root .. path, "rb")
  return file and file:read(bytes or (1 << 16))
end

---@param path string?
---@param unit? number in which the file counts
---@return number?
function system.number(path, unit)
  local value = tonumber((system.read(path, 32) or ""):match "^%s*(%-?%d+)%s*$")
  return value and value * (unit or 1)
end

---The number after a word at the start of a line.
---@param text string?
---@param word string
---@return number?
function system.field(text, word)
  return tonumber(("\n" .. (text or "")):match("\n" .. word .. "%s+(%d+)"))
end

---@param pattern string as a shell's, from the root
---@return string[] paths from the root, sorted
function system.list(pattern)
  local paths = core.glob(system.root:gsub("[%*%?%[\\]", "\\%0") .. pattern)
  for i, path in ipairs(paths) do
    paths[i] = path:sub(#system.root + 1)
  end
  return paths
end

---The first file that holds a number, of those that the patterns match in turn.
---@param folder string
---@param ... string patterns
---@return string? path
function system.find(folder, ...)
  for _, pattern in ipairs { ... } do
    for _, path in ipairs(system.list(folder .. "/" .. pattern)) do
      if system.number(path) then return path end
    end
  end
end

return system
