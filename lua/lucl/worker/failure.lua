-- Why a request to a worker failed, and whether the configuration or the machine is to blame.
local errors = require "lucl.errors"
local text = require "lucl.text"

local failures = {}

---@class lucl.worker.Failure
---@field status lucl.RowStatus|"mistake" A mistake is the sweep table's fault, not the configuration's
---@field message string
---@field error lucl.OutputError? Of outputs that are wrong
---@field fatal boolean? The worker cannot be trusted with anything more
---@field doubtful boolean? The configuration may not be to blame, so a fresh worker should try it
---@field transient boolean? The machine lacked something, and may have it another time
---@field final boolean? The device is lost to this process, so the sweep cannot go on

local MESSAGE_LIMIT = 4000 -- bytes

-- Compilers and linkers give no error code for a lack of disk or memory, so their messages are searched for these.
-- stylua: ignore
local SHORTAGES = {
  "no space left on device", "disk quota exceeded", "file too large", "file size limit", "read-only file system",
  "input/output error", "stale file handle", "too many open files", "resource temporarily unavailable",
  "cannot allocate memory", "out of memory", "not enough memory", "memory exhausted", "bad_alloc",
  "memory allocation failure",
  "failed to map segment", "cl_out_of_host_memory", "cl_mem_object_allocation_failure",
  "final linking of kernel", -- all that PoCL says when it cannot write a first launch's code
}

---Whether an error or a dead process's last output tells of a lack of disk, memory, threads or descriptors.
---@param message string
---@return boolean
function failures.names_shortage(message)
  if message:find ":%d+:%d+: error: " then return false end -- the compiler quotes the source, which may say anything
  message = message:lower()
  for _, words in ipairs(SHORTAGES) do
    if message:find(words, 1, true) then return true end
  end
  return false
end

---PoCL fails a build with no diagnostic where it cannot write to its cache. A compiler that refuses a source says so.
---@param err table
---@return boolean
local function is_unexplained_build(err)
  return err.name == "CL_BUILD_PROGRAM_FAILURE" and not (err.log or ""):lower():find "error"
end

---@param err any What a handler raised
---@param building boolean
---@param context_works fun(): boolean
---@return lucl.worker.Failure
function failures.of_error(err, building, context_works)
  if errors.is_interrupt(err) then error(err, 0) end
  local message = tostring(err)
  local from_driver = type(err) == "table" and err.code
  local transient = failures.names_shortage(message) or from_driver and is_unexplained_build(err)
  ---@type lucl.worker.Failure
  local failure = { status = building and "build" or "launch", message = message }
  if transient then
    failure.transient = true
    failure.doubtful = true
  elseif not from_driver then
    failure.status = "mistake"
  elseif not context_works() then -- after a kernel's fault, NVIDIA fails every later call of the process
    failure = { status = "crash", message = "the device's context was lost: " .. message, fatal = true }
  elseif err.log then
    failure.status = "build"
    -- Reports show a message's first line, so drop the one that says only that the build failed.
    failure.message = message:gsub("^cannot build [^\n]*\n", "")
  end
  if #failure.message > MESSAGE_LIMIT then failure.message = text.printable(failure.message, MESSAGE_LIMIT) end
  return failure
end

return failures
