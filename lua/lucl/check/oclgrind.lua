-- Runs a command with Oclgrind as its only device, and reads what Oclgrind reports.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local uv = require "luv"

local oclgrind = { MISSING = "cannot run oclgrind; on Debian and Ubuntu: apt install oclgrind" }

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
      for number, name in report:gmatch "At line (%d+) %b() of ([^\n]*)" do
        places[#places + 1] = name .. number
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

---@return boolean
function oclgrind.is_installed()
  return os.execute "command -v oclgrind > /dev/null" or false
end

---For the command, to tell something to the process that runs it.
---@param note string One line
function oclgrind.tell(note)
  local log <close> = assert(io.open(assert(os.getenv "LUCL_CHECK_LOG"), "a"))
  log:write("lucl: ", note, "\n")
end

---@param flags string[] Oclgrind's
---@param command string[]
---@return {findings: lucl.Finding[], notes: string[], status: integer, interrupted: boolean}
function oclgrind.run(flags, command)
  if not oclgrind.is_installed() then errors.raise("%s", oclgrind.MISSING) end
  local folder, why = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
  if not folder then errors.raise("cannot make a folder for the log (%s); TMPDIR chooses where", why) end
  local witness = core.witness(folder, "signals to oclgrind")
  -- Every process of the command opens the log anew, which would empty a file. So the log is a pipe, which cat drains.
  local pipe, descriptors = assert(uv.pipe()), ("/proc/%d/fd/"):format(uv.os_getpid())
  local drain = assert(io.popen(("cat %s%d > %s"):format(descriptors, pipe.read, files.quote { folder .. "/log" })))
  local environment = { "LUCL_CHECK_LOG=" .. descriptors .. pipe.write }
  for name, value in pairs(uv.os_environ()) do
    if name ~= "LUCL_DEVICE" and name ~= "LUCL_CHECK_LOG" then table.insert(environment, name .. "=" .. value) end
  end
  local words = { "oclgrind", "--log", descriptors .. pipe.write, table.unpack(flags) }
  local status, _, _, interrupted =
    witness:run(table.move(command, 1, #command, #words + 1, words), environment, nil, { 0, 1, 2 })
  uv.fs_close(pipe.write)
  local is_whole = drain:close()
  -- Oclgrind itself logs only faults, so src/kernel/launch.c adds the note "launched" for each launch.
  local notes = {}
  local log = (files.read(folder .. "/log") or ""):gsub("lucl: ([^\n]*)\n", function(note)
    table.insert(notes, note)
    return ""
  end)
  witness:close()
  if status == 0 and not is_whole then errors.raise("cannot keep Oclgrind's log in %s", folder) end
  return { findings = read_findings(log), notes = notes, status = status, interrupted = interrupted }
end

return oclgrind
