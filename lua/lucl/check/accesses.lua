-- Faults in what launches did with memory: accesses out of bounds, and uses of a buffer that do not fit its flags, its
-- size or what was done with it before.
local FLAGS = require("lucl.layer.history").FLAGS
local Faults = require "lucl.check.faults"
local core = require "lucl.core"
local places = require "lucl.layer.places"
local rebuilt = require "lucl.profile.rebuilt"
local signature = require "lucl.program.signature"
local text = require "lucl.text"

local LONGEST_CODE = 100

---@class lucl.check.Launch
---@field faults lucl.check.Faults
---@field step lucl.layer.Step
---@field report lucl.check.Report?

---@param launch lucl.check.Launch
---@param site {file: string, line: integer, text: string?}
---@param what string
---@return string
local function title(launch, site, what)
  local code = site.text and ": " .. text.printable(site.text, LONGEST_CODE) or ""
  return ("%s: %s %s%s"):format(Faults.place(site), launch.step.site.name, what, code)
end

---@param launch lucl.check.Launch
---@param fault lucl.rewrite.Fault
local function out_of_bounds(launch, fault)
  local what = ("%ss out of bounds in %s memory"):format(fault.kind, fault.space)
  launch.faults:add(title(launch, fault, what), launch, fault.count, function()
    local step, memory = launch.step, nil
    for _, use in ipairs(step.uses) do
      if use.argument == fault.argument then memory = use.memory end
    end
    local item = table.concat(fault.item, ", ", 1, #step.site.range.global_size)
    local access = ("Work-item (%s) %ss"):format(item, fault.kind)
    local name = fault.argument and ("%s (argument %d)"):format(fault.name, fault.argument - 1) or fault.name
    if not name then return access .. " through a pointer into none of its arguments.", launch.faults:launch(step) end
    local size = ("has %s (%s)"):format(text.plural(fault.length, "element"), text.plural(fault.size, "byte"))
    return ("%s index %d of %s, which %s."):format(access, fault.index, name, fault.size == 0 and "is NULL" or size),
      launch.faults:launch(step, memory)
  end)
end

---@param launch lucl.check.Launch
---@param use lucl.layer.Use
---@param site lucl.rewrite.Site
---@param what string
---@param advice string About the argument
local function misuse(launch, use, site, what, advice)
  launch.faults:add(title(launch, site, what), launch, 1, function()
    local name = ("%s (argument %d)"):format(launch.report.uses[use.argument].name, use.argument - 1)
    return advice:format(name), launch.faults:launch(launch.step, use.memory)
  end)
end

---@param launch lucl.check.Launch
---@param use lucl.layer.Use
---@param done lucl.rewrite.Use
local function check_flags(launch, use, done)
  local flags = use.memory.flags
  if flags & FLAGS.read_only ~= 0 and done.written and done.written.class == "access" then
    local advice = "%s was made with CL_MEM_READ_ONLY, so a driver may drop the write. Use CL_MEM_READ_WRITE."
    misuse(launch, use, done.written, "writes to a read-only buffer", advice)
  elseif flags & FLAGS.write_only ~= 0 and done.read and done.read.class == "access" then
    local advice = "%s was made with CL_MEM_WRITE_ONLY, so what is read is undefined. Use CL_MEM_READ_WRITE."
    misuse(launch, use, done.read, "reads a write-only buffer", advice)
  end
end

---Kernels read arrays of complex numbers several at a time, through a struct whose fields are all one type of vector.
---@param parameter lucl.Parameter
---@return integer bytes Of which a buffer should have a multiple
local function unit_of(parameter)
  local fields = parameter.element and parameter.element.fields or {}
  local vector = fields[1] and tostring(fields[1].type):match "^%a+%d+$"
  for _, field in ipairs(fields) do
    vector = field.type == vector and vector
  end
  return vector and core.builtin_sizes[vector] or parameter.size
end

---@param launch lucl.check.Launch
---@param use lucl.layer.Use
---@param parameter lucl.Parameter?
---@param filled integer? The bytes that the host last wrote from its start. A buffer may be larger than its contents
local function check_size(launch, use, parameter, filled)
  local size, report = parameter and type(parameter.element) ~= "string" and parameter.size, launch.report or {}
  if not (parameter and size and size > 0 and use.memory.is_buffer) then return end
  if use.memory.size % unit_of(parameter) == 0 or filled and filled % size == 0 then return end
  local done = report.uses and report.uses[use.argument] or {} ---@type table
  local site = done.read or done.written
  if report.uses and not site then return end
  local what = "has a buffer that is not a whole number of its structs"
  local heading = site and title(launch, site, what) or ("%s %s"):format(launch.step.site.name, what)
  launch.faults:add(heading, launch, 1, function()
    local advice = "%s (argument %d) has %s, and the kernel's %s has %d. Compare the host's fields and padding."
    return advice:format(parameter.name, use.argument - 1, text.plural(use.memory.size, "byte"), parameter.base, size),
      launch.faults:launch(launch.step, use.memory)
  end)
end

---The parts of each buffer that something may have written: by its root, a set of the objects that lie in it.
---@alias lucl.check.Written table<lucl.layer.Memory, table<lucl.layer.Memory, true>>

---@param written lucl.check.Written
---@param memory lucl.layer.Memory
---@return boolean
local function is_blank(written, memory)
  if memory.has_contents or memory.size == 0 then return false end
  for part in pairs(written[memory.root] or {}) do
    local meets = part.offset < memory.offset + memory.size and memory.offset < part.offset + part.size
    if meets or not part.is_buffer then return false end
  end
  return true
end

---@param written lucl.check.Written
---@param memory lucl.layer.Memory
local function mark(written, memory)
  written[memory.root] = written[memory.root] or {}
  written[memory.root][memory] = true
end

---A kernel may read what it has itself written, also through another argument.
---@param launch lucl.check.Launch
---@param written lucl.check.Written
local function check_contents(launch, written)
  local uses, done, late = launch.step.uses, launch.report and launch.report.uses or {}, {}
  for _, use in ipairs(uses) do
    local own = done[use.argument]
    if not own or own.written and not own.read_first then
      mark(written, use.memory)
    elseif own.written then
      table.insert(late, use.memory)
    end
  end
  for _, use in ipairs(launch.step.site.is_gated and {} or uses) do
    local site = (done[use.argument] or {}).read_first
    if site and site.class == "access" and is_blank(written, use.memory) then
      local advice = "%s was made without contents, and no transfer or kernel has given it any."
      misuse(launch, use, site, "reads a buffer that nothing wrote", advice)
    end
  end
  for _, memory in ipairs(late) do
    mark(written, memory)
  end
end

---@param faults lucl.check.Faults
---@param step lucl.layer.Step
---@param written lucl.check.Written
---@param given lucl.check.Written The buffers that any kernel was given
local function follow_transfer(faults, step, written, given)
  local kind, from = step.site.kind, nil
  for _, use in ipairs(step.uses) do
    if not use.writes and kind ~= "map" then
      from = use.memory
    elseif not (from and is_blank(written, from)) then
      mark(written, use.memory)
    end
  end
  -- A kernel may have nothing to write, and the host then reads a result that it does not look at.
  if kind == "read" and from and not step.site.is_gated and is_blank(written, from) and is_blank(given, from) then
    faults:add(("The host reads a buffer that nothing wrote%s"):format(places.phrase(step.place)), nil, 0, function()
      return ("It was made%s without contents, and no kernel was given it."):format(places.phrase(from.made.place))
    end)
  end
end

---@param kernel lucl.Kernel
---@return lucl.Parameter[]?
local function parameters_of(kernel)
  return signature.metadata(kernel.program).signatures[kernel.name] or nil
end

---@param faults lucl.check.Faults
---@param log lucl.layer.Log
---@param history lucl.layer.History
---@param reports table<integer, lucl.check.Report>
return function(faults, log, history, reports)
  local written, given, parameters, filled = {}, {}, {}, {}
  local sees_writes = not next(log.extensions)
  for number, step in ipairs(history.steps) do
    local site, report = step.site, reports[number]
    if site.program and not history.refused[number] then
      local launch, key = { faults = faults, step = step, report = report }, site.name .. tostring(site.program)
      parameters[key] = parameters[key] or rebuilt.ask(log, site, parameters_of, "struct") or {}
      for _, use in ipairs(step.uses) do
        check_size(launch, use, parameters[key][use.argument], filled[use.memory])
        check_flags(launch, use, report and report.uses and report.uses[use.argument] or {})
        mark(given, use.memory)
      end
      if sees_writes then check_contents(launch, written) end
      for _, fault in ipairs(report and report.faults or {}) do
        out_of_bounds(launch, fault)
      end
    elseif not history.refused[number] then
      local use = site.kind == "write" and step.uses[1]
      if use and use.offset == 0 then filled[use.memory] = use.size end
      if sees_writes then follow_transfer(faults, step, written, given) end
    end
  end
end
