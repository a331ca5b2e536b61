-- Runs another program with the layer in it.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local log = require "lucl.layer.log"
local plan = require "lucl.layer.plan"
local tables = require "lucl.tables"
local uv = require "luv"

---The program and its arguments, as a list.
---@class lucl.CommandLine
---@field [integer] string|number
---@field cwd string?
---@field env table<string, string|number|false>? Added to this process's environment; false removes a variable

---A finished run. Closing it removes what the layer wrote.
---@class lucl.layer.Run
---@field command string For people to read
---@field exit_code integer 128 more than the signal, for a program that one ended
---@field signal integer?
---@field interrupted boolean?
---@field wall number
---@field cpu number
---@field log lucl.layer.Log
---@field folder string
local Run = {}
Run.__index = Run

local CLOCK_TICKS = 100 -- a second, in /proc

---@param path string
---@return string
local function read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read "a" or ""
end

---The CPU time of the children that this process has waited for, and of theirs.
---@return number
local function children_cpu()
  local user, system = read("/proc/self/stat"):match(".*%)" .. (" %S+"):rep(13) .. " (%d+) (%d+)")
  return ((user or 0) + (system or 0)) / CLOCK_TICKS
end

---@param path string
---@return boolean
local function has_layers(path)
  return read(path):find("OPENCL_LAYERS", 1, true) ~= nil
end

---@return string? path
local function find_loader_with_layers()
  local listing <close> = assert(io.popen "/sbin/ldconfig -p 2> /dev/null")
  for path in listing:read("a"):gmatch "libOpenCL%.so%.1 %b() => ([^\n]+)" do
    if has_layers(path) then return path end
  end
end

---@param first string
---@param rest string|number|false|nil
---@return string
local function prepend(first, rest)
  return rest and rest ~= "" and first .. ":" .. rest or first
end

---@param command lucl.CommandLine
---@param folder string
---@return string[]
local function environment(command, folder)
  local variables = tables.copy(uv.os_environ(), command.env)
  local layer = variables.LUCL_LAYER_LIBRARY or package.searchpath("lucl.layer", package.cpath)
  layer = layer and uv.fs_realpath(layer) or errors.raise "lucl's layer.so is not installed beside its core.so"
  if not (variables.OPENCL_LAYERS or ""):find(layer, 1, true) then
    variables.OPENCL_LAYERS = prepend(layer, variables.OPENCL_LAYERS)
  end
  variables.LUCL_LAYER = folder
  -- The program will most likely get the loader that lucl got, and CUDA's has no layers.
  local loader = read("/proc/self/maps"):match "(/[^\n]*/libOpenCL%.so[%d.]*)\n"
  local better = loader and not has_layers(loader) and find_loader_with_layers()
  if better then variables.LD_PRELOAD = variables.LD_PRELOAD and variables.LD_PRELOAD .. ":" .. better or better end
  local list = {}
  for name, value in pairs(variables) do
    if value then table.insert(list, name .. "=" .. value) end
  end
  return list
end

---@param command lucl.CommandLine
---@return string[]
local function words_of(command)
  local words = {}
  for i, word in ipairs(command) do
    if type(word) ~= "number" and (type(word) ~= "string" or word:find "\0") then
      errors.raise("word %d of the command must be a string with no zero byte, got %s", i, errors.show(word))
    end
    words[i] = tostring(word)
  end
  if not words[1] then errors.raise 'name a program to run, as in { "./app", "input.dat" }' end
  for name, value in pairs(command.env or {}) do
    local is_value = value == false or type(value) == "number" or type(value) == "string" and not value:find "\0"
    if type(name) ~= "string" or not name:find "^[^=%z]+$" or not is_value then
      errors.raise("env cannot set %s to %s", errors.show(name), errors.show(value))
    end
  end
  if command.cwd and files.kind(command.cwd) ~= "folder" then errors.raise("there is no folder %s", command.cwd) end
  return words
end

---Waits for the program, and outlives the signals that end it. A terminal sends Ctrl-C to the program itself.
---@private
---@param process userdata
function Run:await(process)
  local watchers = {}
  core.catch_signals(true) -- which gives the earlier handlers back, as libuv does not
  for i, signal in ipairs { "sigint", "sigterm" } do
    watchers[i] = uv.new_signal()
    uv.signal_start(watchers[i], signal, function()
      self.interrupted = true
      local from_terminal = signal == "sigint" and (uv.guess_handle(0) == "tty" or uv.guess_handle(2) == "tty")
      if not from_terminal and not self.exit_code then uv.process_kill(process, signal) end
    end)
  end
  while not self.exit_code do
    uv.run "once"
  end
  for _, handle in ipairs { process, table.unpack(watchers) } do
    uv.close(handle)
  end
  uv.run "nowait"
  core.release_signals()
end

---@package
---@param command lucl.CommandLine
---@param stdio integer[]
function Run:execute(command, stdio)
  local words = words_of(command)
  local shown = {}
  for i, word in ipairs(words) do
    shown[i] = word:find "^[%w_./=:,+-]+$" and word or files.quote { word }
  end
  self.command = table.concat(shown, " ")
  -- libuv gives a child every signal's default action, which would undo nohup.
  if read("/proc/self/status"):find "\nSigIgn:%s*%x*[13579bdf]\n" then
    words = { "/bin/sh", "-c", 'trap "" HUP; exec "$@"', "lucl", table.unpack(words) }
  end
  local program = table.remove(words, 1)
  local settings = { args = words, cwd = command.cwd, env = environment(command, self.folder), stdio = stdio }
  io.stdout:flush()
  local cpu = children_cpu()
  local origin = math.floor(uv.hrtime())
  local process, why = uv.spawn(program, settings, function(status, signal)
    self.wall = (uv.hrtime() - origin) * 1e-9
    if signal ~= 0 then self.signal = signal end
    self.exit_code = self.signal and 128 + signal or status
  end)
  if not process then
    uv.run "nowait" -- luv has closed the handle, and crashes at exit unless the loop has seen that
    errors.raise("cannot run %s: %s", program, why:match "[^:%s][^:]*$")
  end
  self:await(process)
  self.cpu = children_cpu() - cpu
  self.log = log.read(self.folder, origin)
end

---@param command lucl.CommandLine
---@param given lucl.layer.Plan
---@param stdio integer[]? The program's three descriptors; by default this process's
---@return lucl.layer.Run
function Run.start(command, given, stdio)
  local folder, why = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
  if not folder then errors.raise("cannot make a folder for the log (%s); TMPDIR chooses where", why) end
  local self = setmetatable({ folder = uv.fs_realpath(folder) }, Run)
  local ok, problem = pcall(function()
    files.replace(self.folder .. "/plan", plan.encode(given))
    self:execute(command, stdio or { 0, 1, 2 })
  end)
  if ok then return self end
  self:__close()
  error(problem, 0)
end

---Standard input for a repeated run: the same file from its start, or else nothing.
---@return integer descriptor
function Run.input_again()
  local is_file = (uv.fs_fstat(0) or {}).type == "file"
  return is_file and uv.fs_open("/proc/self/fd/0", "r", 0) or assert(uv.fs_open("/dev/null", "r", 0))
end

---@return string? why Unless the layer saw a call
function Run:why_unseen()
  if self.log.processes[1] then return nil end
  if self.log.notes[1] then return "nothing was recorded: " .. self.log.notes[1] end
  local loader = find_loader_with_layers()
  local remedy = loader and "try LD_PRELOAD=" .. loader or "install ocl-icd 2.3.0 or later"
  return (
    "no OpenCL call was seen in %s, which exited with %d. Either it made none, or it cleared its environment or "
    .. "ran in a container, or its OpenCL loader has no layers, like CUDA's: %s"
  ):format(self.command, self.exit_code, remedy)
end

function Run:__close()
  local listing = uv.fs_scandir(self.folder)
  for name in listing and uv.fs_scandir_next or next, listing or {} do
    os.remove(self.folder .. "/" .. name)
  end
  os.remove(self.folder)
end

return Run
