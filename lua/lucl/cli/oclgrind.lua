-- Runs a command with Oclgrind as its only device, and reads what Oclgrind reports.
local errors = require "lucl.errors"
local uv = require "luv"

-- src/kernel/launch.c writes this line for each launch, since Oclgrind itself logs only faults.
local LAUNCHED = "lucl: launched\n"

---One fault, which Oclgrind reports again for every work-item that meets it.
---@class lucl.Finding
---@field report string the first
---@field count integer

---Oclgrind obeys #line in the number that it gives, but not in the line that it quotes.
---@param number string
---@param column string
---@param name string
---@return string
local function place_text(number, column, name)
  local place = ("At line %s %s of %s"):format(number, column, name == "source" and "the kernel's source" or name)
  local file <close> = name ~= "source" and io.open(name) or nil
  local line ---@type string?
  for _ = 1, tonumber(number) do
    line = file and file:read()
  end
  return line and ("%s:\n\t  %s"):format(place, line:match "^%s*(.-)%s*$") or place
end

---@param log string
---@return lucl.Finding[]
local function read_findings(log)
  local findings, by_key = {}, {}
  -- A report is an unindented line, then indented ones.
  for report in (log:gsub("\n(%S)", "\0%1")):gmatch "[^%z]+" do
    local title = report:match "^[^\n]*"
    if title:find "%S" and not title:find "^Oclgrind: %d+ errors generated" then
      local places = {}
      for place in report:gmatch "At line %d+" do
        places[#places + 1] = place
      end
      table.sort(places)
      local key = title:gsub("0x%x+", "") .. (report:match "Kernel: %S+" or "") .. table.concat(places)
      if not by_key[key] then
        local placed = report:gsub("At line (%d+) (%b()) of ([^\n]*):\n[^\n]*", place_text)
        by_key[key] = { report = placed:gsub("\n%s*\n", "\n"):match "^.*%S", count = 0 }
        findings[#findings + 1] = by_key[key]
      end
      by_key[key].count = by_key[key].count + 1
    end
  end
  return findings
end

---@param flags string[] Oclgrind's
---@param command string[]
---@return {findings: lucl.Finding[], launched: boolean, status: integer, signal: integer}
return function(flags, command)
  -- Every process of the command opens the log anew, which would empty a file. It cannot empty a pipe.
  local ends = assert(uv.pipe({ nonblock = true }, { nonblock = false }))
  local path = ("/proc/%d/fd/%d"):format(uv.os_getpid(), ends.write)
  local pipe, chunks, outcome = uv.new_pipe(), {}, {}
  uv.os_unsetenv "LUCL_DEVICE"
  uv.os_setenv("LUCL_CHECK_LOG", path)
  local words = { "--log", path, table.unpack(flags) }
  table.move(command, 1, #command, #words + 1, words)
  local process, problem = uv.spawn("oclgrind", { args = words, stdio = { 0, 1, 2 } }, function(status, signal)
    outcome.status, outcome.signal = status, signal
    uv.fs_close(ends.write)
  end)
  if not process then
    uv.run "nowait" -- luv has closed the handle, and crashes at exit unless the loop has seen that
    errors.raise("cannot run oclgrind (%s); on Debian and Ubuntu: apt install oclgrind", problem)
  end
  pipe:open(ends.read)
  pipe:read_start(function(_, chunk)
    chunks[#chunks + 1] = chunk
    if not chunk then pipe:close() end
  end)
  uv.run()
  process:close()
  uv.run()
  local log, launches = table.concat(chunks):gsub(LAUNCHED, "")
  outcome.findings, outcome.launched = read_findings(log), launches > 0
  return outcome
end
