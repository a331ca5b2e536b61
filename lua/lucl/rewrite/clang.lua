-- Finds the clang program, and runs it on a text. It is a process of its own, since a driver may have loaded another
-- LLVM into this one.
local errors = require "lucl.errors"
local files = require "lucl.files"

local clang = {}

local OLDEST, NEWEST = 14, 40 -- the versions that are looked for by name
local COMMON = { "-x", "cl", "-w", "-fgnu-keywords", "-fno-color-diagnostics", "-fno-caret-diagnostics" }

---@param name string
---@return string? path
local function on_path(name)
  if name:find "/" then return files.kind(name) == "file" and name or nil end
  for folder in (os.getenv "PATH" or ""):gmatch "[^:]+" do
    if files.kind(folder .. "/" .. name) == "file" then return folder .. "/" .. name end
  end
end

---The program that LUCL_CLANG names, or else `clang`, or else the newest `clang-N`.
---@return string path
function clang.find()
  local chosen = os.getenv "LUCL_CLANG" or ""
  if chosen ~= "" then return on_path(chosen) or errors.raise("LUCL_CLANG names '%s', which is no program", chosen) end
  local path = on_path "clang"
  for version = NEWEST, OLDEST, -1 do
    path = path or on_path("clang-" .. version)
  end
  return path
    or errors.raise("reading a kernel needs the program clang, %d or later: install the package clang", OLDEST)
end

---Raises with clang's first errors.
---@param text string
---@param ... string[] lists of options
---@return string output
function clang.run(text, ...)
  local command, input, log = files.quote { clang.find() }, os.tmpname(), os.tmpname()
  local _ <close> = setmetatable({}, {
    __close = function()
      os.remove(input)
      os.remove(log)
    end,
  })
  local file <close> = assert(io.open(input, "wb"))
  assert(assert(file:write(text)):flush())
  for _, options in ipairs { COMMON, ... } do
    command = command .. " " .. files.quote(options)
  end
  -- clang aborts with Oclgrind's library preloaded.
  local line = ("env -u LD_PRELOAD %s -ferror-limit=3 - < %s 2> %s"):format(
    command,
    files.quote { input },
    files.quote { log }
  )
  local pipe = assert(io.popen(line))
  local output = pipe:read "a"
  local ok, how, status = pipe:close()
  if ok then return output end
  local said = (files.read(log) or ""):sub(1, 2000):match "^.*%S" or ("it ended with %s %d"):format(how, status)
  return errors.raise("%s cannot read the kernel's source:\n%s", clang.find(), said)
end

return clang
