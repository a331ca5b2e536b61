-- kernel:inspect
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local printf = require "lucl.measure.printf"
local text = require "lucl.text"

local inspect = {}

local ENTRY = "(%.entry%s+([%w_$]+)%s*%b()[^{;]*)(%b{})" -- a kernel in PTX
local UNKNOWN = "not told by this driver"
local PRINTF = { [true] = "yes, which may slow it", [false] = "no" }

---@class lucl.Inspection
---@field name string
---@field device string
---@field work_group_size integer
---@field max_work_group_size integer the device's
---@field required_work_group_size? integer[]
---@field preferred_multiple integer
---@field local_memory integer
---@field local_memory_unknown? true the driver says 0 of any kernel
---@field max_local_memory integer the device's
---@field private_memory integer
---@field private_memory_unknown? true the driver says the same of any kernel, so `private_memory` is 0
---@field registers? integer
---@field spills? integer bytes stored
---@field spill_loads? integer bytes loaded
---@field stack? integer bytes
---@field printf? boolean
---@field binary string read from the driver on first use
---@field ptx? string the binary, where it is PTX

---Reads what NVIDIA's assembler says of one kernel.
---@param log string
---@param name string
---@return {registers: integer?, spills: integer?, spill_loads: integer?, stack: integer?}
function inspect.read_log(log, name)
  local _, from = log:find("Compiling entry function '" .. name .. "'", 1, true)
  if not from then return {} end
  local part = log:sub(from, log:find("Compiling entry function", from, true))
  local frame = part:match("Function properties for " .. name:gsub("%p", "%%%0") .. "%s(.*)") or ""
  return {
    registers = tonumber(part:match "Used (%d+) registers" or ""),
    spills = tonumber(frame:match "(%d+) bytes spill stores" or ""),
    spill_loads = tonumber(frame:match "(%d+) bytes spill loads" or ""),
    stack = tonumber(frame:match "(%d+) bytes stack frame" or ""),
  }
end

---@type table<lucl.Program, string>
local logs = setmetatable({}, { __mode = "k" })

---@param program lucl.Program
---@return string
local function verbose_log(program)
  if not program.text or not drivers.compiles_to_ptx(program.device) then return "" end
  if not logs[program] then
    -- A build that NVIDIA finds in its cache has no log, so this one is made unlike any other.
    local source = ("%s\nkernel void lucl_%d(int unused) {}\n"):format(program.text, math.floor(core.now() * 1e9))
    local unit = compiler.variant(core.data(program).units[1], source)
    unit.flags = program.flags .. " -cl-nv-verbose"
    logs[program] = compiler.build(program, unit).log
  end
  return logs[program]
end

---Has NVIDIA assemble the program's PTX again, with every other kernel emptied, which is quicker than a build. With
---them removed it told no registers. This kernel is put last, since the log starts there and a long one is cut.
---@param kernel lucl.Kernel
---@return string
local function assembler_log(kernel)
  local program, entries, own = kernel.program, {}, nil
  local ptx = program:driver_binary():gsub("%z+$", "")
  for head, name, body in ptx:gmatch(ENTRY) do
    own = name == kernel.function_name and head .. body or own
    if name ~= kernel.function_name then table.insert(entries, head .. "{ ret; }") end
  end
  ptx = ptx:gsub(ENTRY, function()
    return table.remove(entries, 1) or own
  end)
  -- What NVIDIA finds in its cache has no log, so this text is made unlike any other.
  ptx = ptx .. ("\n.global .u32 lucl_%d;\n"):format(math.floor(core.now() * 1e9)) .. "\0"
  local flags = (core.data(program).flags or "") .. " -cl-nv-verbose"
  local again <close> = compiler.finish({ units = {} }, core.build_binary(program.context, program.device, flags, ptx))
  return again.log
end

---A kernel's registers, spills and stack, where the driver tells them. If the assembler's log lacks them, the source is
---built again.
---@param kernel lucl.Kernel
---@return {registers: integer?, spills: integer?, spill_loads: integer?, stack: integer?}
function inspect.resources(kernel)
  if not drivers.compiles_to_ptx(kernel.program.device) then return {} end
  local ok, log = pcall(assembler_log, kernel)
  local found = inspect.read_log(ok and log or "", kernel.name)
  return found.registers and found or inspect.read_log(verbose_log(kernel.program), kernel.name)
end

---@param self lucl.Inspection
---@return string
local function describe(self)
  local rows = {}
  local function row(label, format, ...)
    rows[#rows + 1] = { "  " .. label, format:format(...) }
  end
  row("work-group limit", "%d  (the device's is %d)", self.work_group_size, self.max_work_group_size)
  if self.required_work_group_size then
    row("required size", "%s", table.concat(self.required_work_group_size, " x "))
  end
  row("preferred multiple", "%d", self.preferred_multiple)
  local declared = self.local_memory_unknown and UNKNOWN or text.bytes(self.local_memory)
  row("local memory", "%s  (the device has %s)", declared, text.bytes(self.max_local_memory))
  row("private memory", "%s", self.private_memory_unknown and UNKNOWN or text.bytes(self.private_memory))
  row("registers", "%s", self.registers or UNKNOWN)
  if self.spills then row("spills", "%s stored, %s loaded", text.bytes(self.spills), text.bytes(self.spill_loads)) end
  row("printf", "%s", PRINTF[self.printf] or "unknown")
  return ("%s  on %s\n%s"):format(self.name, self.device, text.table(rows))
end

---@param kernel lucl.Kernel
---@return lucl.Inspection
function inspect.inspect(kernel)
  errors.expect(kernel, "kernel", "inspect: the value before ':'")
  local program = kernel.program
  local device, required = program.device, kernel.compile_work_group_size
  local found = inspect.read_log(verbose_log(program), kernel.name) --[[@as lucl.Inspection]]
  found.name = kernel.name
  found.device = device.name
  found.printf = printf.can_print(kernel)
  found.work_group_size = kernel.work_group_size
  found.max_work_group_size = device.max_work_group_size
  if required and required[1] > 0 then found.required_work_group_size = required end
  found.preferred_multiple = kernel.preferred_work_group_size_multiple
  found.local_memory = kernel.local_mem_size
  if found.local_memory == 0 and drivers.hides_local_memory(device) then found.local_memory_unknown = true end
  found.max_local_memory = device.local_mem_size
  found.private_memory_unknown = drivers.hides_private_memory(device) or nil
  found.private_memory = found.private_memory_unknown and 0 or kernel.private_mem_size

  -- PoCL compiles every kernel of a program to give its binary.
  local function read_binary(_, key)
    if key == "binary" then return program:driver_binary() end
    if key == "ptx" and drivers.compiles_to_ptx(device) then return (program:driver_binary():gsub("%z+$", "")) end
  end
  return setmetatable(found, { __name = "lucl.inspection", __tostring = describe, __index = read_binary })
end

return inspect
