-- The folder in which the layer keeps the binaries of variants. src/layer/build_cache.c reads and writes its files.
local uv = require "luv"

local build_cache = {}

local MOST_BYTES, LEAST_SIZE = 256 << 20, 64 << 10 -- a small file counts as larger, which bounds their number
local PRIVATE = tonumber("700", 8)

---Whoever can write to the folder can put code into the user's programs.
---@param path string
---@return boolean
local function make_private(path)
  for slash in path:gmatch ".()/" do
    uv.fs_mkdir(path:sub(1, slash - 1), PRIVATE)
  end
  uv.fs_mkdir(path, PRIVATE)
  local status = uv.fs_lstat(path)
  local is_own = status and status.type == "directory" and status.uid == uv.getuid()
  return is_own and status.mode & tonumber("777", 8) == PRIVATE and uv.fs_access(path, "W") or false
end

---@return string? path None where no place is both private and writable
function build_cache.folder()
  local base = os.getenv "XDG_CACHE_HOME" or ""
  if not base:find "^/" then base = (uv.os_homedir() or uv.os_tmpdir()) .. "/.cache" end
  for _, path in ipairs { base .. "/lucl/builds", ("%s/lucl-builds-%d"):format(uv.os_tmpdir(), uv.getuid()) } do
    if make_private(path) then return uv.fs_realpath(path) end
  end
end

---Removes the files that were used longest ago, if any was added lately.
---@param since number A Unix time
function build_cache.trim(since)
  local folder = build_cache.folder()
  local changed = folder and uv.fs_stat(folder)
  local scan = changed and changed.mtime.sec >= since and uv.fs_scandir(folder)
  if not scan then return end
  local items, total = {}, 0
  for name in uv.fs_scandir_next, scan do
    local status = uv.fs_lstat(folder .. "/" .. name) -- another run may have removed it
    if status then table.insert(items, { name = name, size = status.size, used = status.mtime.sec }) end
  end
  table.sort(items, function(a, b)
    return a.used > b.used
  end)
  for _, item in ipairs(items) do
    total = total + math.max(item.size, LEAST_SIZE)
    if total > MOST_BYTES then os.remove(folder .. "/" .. item.name) end
  end
end

return build_cache
