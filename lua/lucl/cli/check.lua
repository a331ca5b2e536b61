-- lucl check: runs a script in a new process under Oclgrind, and sums up what that finds.
local errors = require "lucl.errors"
local text = require "lucl.text"
local uv = require "luv"

local FOUND, SIGINT = 1, 2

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

---@param options table
---@param log_path string
---@return string[] arguments for Oclgrind, ending with the words that started this process and then the script
local function command_line(options, log_path)
  local words = { "--data-races", "--log", log_path }
  if options.uninitialized then words[#words + 1] = "--uninitialized" end
  if options.uniform_writes then words[#words + 1] = "--uniform-writes" end
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  words[#words + 1] = uv.exepath()
  table.move(arg, first + 1, 0, #words + 1, words)
  -- A bare name could be taken for one of lucl's commands.
  words[#words + 1] = options.script:find "/" and options.script or "./" .. options.script
  return table.move(options.arguments, 1, #options.arguments, #words + 1, words)
end

---@param options table
---@return string log, integer status, integer signal
local function run_under_oclgrind(options)
  -- Every process of the script opens the log anew, which would empty a file. It cannot empty a pipe.
  local ends = assert(uv.pipe({ nonblock = true }, { nonblock = false }))
  local log, chunks = uv.new_pipe(), {}
  local status, signal
  uv.os_unsetenv "LUCL_DEVICE"
  local words = command_line(options, ("/proc/%d/fd/%d"):format(uv.os_getpid(), ends.write))
  local process, problem = uv.spawn("oclgrind", { args = words, stdio = { 0, 1, 2 } }, function(...)
    status, signal = ...
    uv.fs_close(ends.write)
  end)
  if not process then
    uv.run "nowait" -- luv has closed the handle, and crashes at exit unless the loop has seen that
    errors.raise("cannot run oclgrind (%s); on Debian and Ubuntu: apt install oclgrind", problem)
  end
  log:open(ends.read)
  log:read_start(function(_, chunk)
    chunks[#chunks + 1] = chunk
    if not chunk then log:close() end
  end)
  uv.run()
  process:close()
  uv.run()
  return table.concat(chunks), status, signal
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:flag("--uninitialized", "Also find uses of uninitialized values (slower, and not always right)")
    parser:flag("--uniform-writes", "Also count it as a race when work-items write the same value")
    parser:argument("script", "The Lua script")
    parser:argument("arguments", "Its arguments; put -- before any that starts with a dash"):args "*"
  end,

  run = function(options)
    local script <close>, problem = io.open(options.script)
    if not script then errors.raise("cannot read %s", problem) end
    local log, status, signal = run_under_oclgrind(options)
    if signal == SIGINT then error("interrupted!", 0) end
    local findings = read_findings(log)
    for _, finding in ipairs(findings) do
      local repeats = finding.count > 1 and ("\t(reported %s times)\n"):format(text.count(finding.count)) or ""
      io.stderr:write(finding.report, "\n", repeats, "\n")
    end
    if signal ~= 0 then status = 128 + signal end
    local verdict = #findings == 0 and "no faults found" or text.plural(#findings, "fault")
    local failure = status ~= 0 and ("; the script failed with exit code %d"):format(status) or ""
    io.stderr:write("lucl check: ", verdict, failure, "\n")
    return #findings > 0 and FOUND or status
  end,
}
