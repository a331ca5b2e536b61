-- Runs another program with the layer in it.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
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
---@field name string The program's, without its folder or its arguments, which may hold passwords
---@field exit_code integer 128 more than the signal, for a program that one ended
---@field signal integer?
---@field interrupted boolean lucl was sent a signal that asks a process to end
---@field wall number
---@field cpu number
---@field log lucl.layer.Log Empty unless the plan has a `sample`
---@field folder string
---@field package witness lucl.Witness
local Run = {}
Run.__index = Run

---@param path string
---@return boolean
local function has_layers(path)
  return (files.read(path) or ""):find("OPENCL_LAYERS", 1, true) ~= nil
end

---@return string? path
local function find_loader_with_layers()
  local listing <close> = assert(io.popen "/sbin/ldconfig -p 2> /dev/null")
  for path in listing:read("a"):gmatch "libOpenCL%.so%.1 %b() => ([^\n]+)" do
    if has_layers(path) then return path end
  end
end

---@param command lucl.CommandLine
---@param given lucl.layer.Plan
---@param folder string
---@return string[]
local function environment(command, given, folder)
  local variables = tables.copy(uv.os_environ(), command.env)
  local layer = variables.LUCL_LAYER_LIBRARY or package.searchpath("lucl.layer", package.cpath)
  layer = layer and uv.fs_realpath(layer) or errors.raise "lucl's layer.so is not installed beside its core.so"
  local layers = tostring(variables.OPENCL_LAYERS or "")
  if not layers:find(layer, 1, true) then layers = layers == "" and layer or layer .. ":" .. layers end
  variables.OPENCL_LAYERS, variables.LUCL_LAYER_LIST = layers, layers
  -- A run that logs nothing leaves the plan to the one around it, as in `lucl profile -- lucl run`.
  local outer = not given.sample and variables.LUCL_LAYER
  variables.LUCL_LAYER, variables.LUCL_SIGINT = outer and files.kind(outer .. "/plan") and outer or folder, nil
  if given.variants then variables.LUCL_VARIANTS = files.replace(folder .. "/variants", given.variants) end
  -- The program will most likely get the loader that lucl got, and CUDA's has no layers.
  local loader = (files.read "/proc/self/maps" or ""):match "(/[^\n]*/libOpenCL%.so[%d.]*)\n"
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

---Runs the program to its end.
---@param command lucl.CommandLine
---@param given lucl.layer.Plan
---@param stdio integer[]? The program's three descriptors; by default this process's
---@return lucl.layer.Run
function Run.start(command, given, stdio)
  local words = words_of(command)
  -- A run that logs nothing saves nothing, and `lucl run` must start quickly.
  if given.sample then files.note_program(words, command.cwd) end
  local folder, why = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
  if not folder then errors.raise("cannot make a folder for the log (%s); TMPDIR chooses where", why) end
  local self = setmetatable({ folder = uv.fs_realpath(folder), name = words[1]:match "[^/]*$" }, Run)
  self.witness = core.witness(self.folder, "signals to " .. table.concat(words, " "))
  local ok, problem = pcall(function()
    files.replace(self.folder .. "/plan", plan.encode(given))
    -- lua5.4 replaces an ignored SIGINT as it starts. A checkout's launcher says how it was.
    local interrupts, variables = os.getenv "LUCL_SIGINT", environment(command, given, self.folder)
    io.stdout:flush()
    local origin = math.floor(uv.hrtime())
    self.exit_code, self.signal, self.cpu, self.interrupted =
      self.witness:run(words, variables, command.cwd, stdio or {}, interrupts and interrupts == "ignored")
    self.wall = (uv.hrtime() - origin) * 1e-9
    self.log = given.sample and require("lucl.layer.log").read(self.folder, origin) or { processes = {}, notes = {} }
  end)
  if ok then return self end
  self:__close()
  error(problem, 0)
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
  ):format(self.name, self.exit_code, remedy)
end

function Run:__close()
  self.witness:close()
end

return Run
