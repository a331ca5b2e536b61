-- Why a call of another program failed, from the details that src/layer/causes.c logged.
local build_log = require "lucl.program.build_log"
local core = require "lucl.core"
local options = require "lucl.options"
local places = require "lucl.layer.places"
local rebuilt = require "lucl.profile.rebuilt"
local sources = require "lucl.layer.sources"
local text = require "lucl.text"

local causes = {}

local LONGEST_LOG = 2000
local HANDLES = {
  CL_INVALID_EVENT = "event",
  CL_INVALID_KERNEL = "kernel",
  CL_INVALID_PROGRAM = "program",
  CL_INVALID_MEM_OBJECT = "buffer",
}

---@alias lucl.profile.Cause fun(failure: lucl.layer.Span, log: lucl.layer.Log): string?

---@type lucl.profile.Cause
local function of_build(failure, log)
  local failed
  for _, build in ipairs(log.builds) do
    local is_later = build.thread == failure.thread and build.ended >= failure.started
    failed = failed or is_later and build or nil
  end
  if failure.error:find "OPTIONS$" and failed then
    return ("the driver does not take the options %q\n%s"):format(failed.options, failure.words or "")
  end
  if not failure.words then return nil end
  -- PoCL names the source after a temporary file.
  local raw = failure.words:gsub("/[^%s:]*/tempfile[^%s:]*%.cl", "<source>")
  local whole, diagnostics = build_log.read(raw, failed and failed.program.source)
  return "the compiler said:\n" .. text.printable(build_log.explain(whole, diagnostics, function() end), LONGEST_LOG)
end

---@type lucl.profile.Cause
local function of_argument(failure, log)
  local kernel, index, size = failure.kernel, (failure.details[2] or 0) & 0xFFFFFFFF, failure.details[3]
  if not kernel then return nil end
  local site = { name = kernel.name, program = kernel.program, queue = log.queues[1] }
  local parameters, argument = rebuilt.parameters(log, site), rebuilt.argument(log, site, index + 1)
  local parameter = parameters and parameters[index + 1]
  if failure.error == "CL_INVALID_ARG_INDEX" then
    return "it has no " .. argument .. (parameters and (": it takes %d, numbered from 0"):format(#parameters) or "")
  end
  if parameter and parameter.kind == "local" then return argument .. " needs a size above 0 and a NULL value" end
  local wanted = parameter and (parameter.kind == "value" and parameter.size or parameter.kind ~= "value" and 8)
  if wanted and wanted ~= size then return ("%s takes %d bytes, and was given %d"):format(argument, wanted, size) end
  return ("the driver refused the %s given for %s"):format(text.plural(size, "byte"), argument)
end

---@type lucl.profile.Cause
local function of_launch(failure, log)
  local site, limits, unset = assert(failure.site), failure.limits, {}
  for i, index in ipairs(failure.details) do
    unset[i] = rebuilt.argument(log, site, index + 1)
  end
  if failure.error == "CL_INVALID_KERNEL_ARGS" and unset[1] then
    return ("%s %s never set"):format(table.concat(unset, " and "), unset[2] and "were" or "was")
  end
  local global, group, device = site.range.global_size, site.range.local_size, site.queue.limits
  if not global[1] then return "a range needs 1, 2 or 3 dimensions" end
  -- stylua: ignore
  return limits and core.why_refused(failure.code, global, group, limits.required, device.sizes, device.group,
    limits.work_group_size, device.local_memory, limits.local_memory)
end

---@type lucl.profile.Cause
local function of_transfer(failure)
  for _, use in ipairs(failure.uses) do
    local size, offset = use.memory.size, use.offset or 0
    if failure.error:find "MISALIGNED" and failure.call == "clCreateSubBuffer" then
      return ("its origin, %d, is no multiple of CL_DEVICE_MEM_BASE_ADDR_ALIGN, which is in bits"):format(offset)
    elseif failure.error == "CL_INVALID_VALUE" and (use.size > size - offset or use.size == 0) then
      return ("it asks for %s%s, and the %s made%s has %s"):format(
        text.plural(use.size, "byte"),
        offset > 0 and " from offset " .. text.count(offset) or "",
        use.memory.is_buffer and "buffer" or "image",
        places.phrase(use.memory.made.place),
        text.count(size)
      )
    end
  end
end

---@type lucl.profile.Cause
local function of_buffer(failure, log)
  local size, host = table.unpack(failure.details, failure.call == "clCreateBuffer" and 3 or 4)
  if failure.error == "CL_INVALID_HOST_PTR" then
    return host == 0 and "its flags ask for host memory, and the pointer is NULL"
      or "a host pointer needs CL_MEM_COPY_HOST_PTR or CL_MEM_USE_HOST_PTR"
  end
  local most = log.queues[1] and log.queues[1].limits.allocation
  if failure.error ~= "CL_INVALID_BUFFER_SIZE" then return nil end
  local limit = most and size ~= 0 and ", and the device's largest buffer has " .. text.count(most) or ""
  return ("it asks for %s%s"):format(text.plural(size, "byte"), limit)
end

---@type lucl.profile.Cause
local function of_kernel(failure)
  if failure.error == "CL_INVALID_PROGRAM_EXECUTABLE" then return "its program has not been built with success" end
  local name, listed = (failure.words or ""):match "^(.*)\n(.*)$"
  if not name then return nil end
  local names = {}
  for other in listed:gmatch "[^;]+" do
    table.insert(names, other)
  end
  local hint = options.suggest(name, names)
  return ("there is no kernel %s%s; the program has %s"):format(name, hint, table.concat(names, ", "))
end

---@type lucl.profile.Cause
local function of_times(failure)
  return failure.error == "CL_PROFILING_INFO_NOT_AVAILABLE"
      and "make the queue with CL_QUEUE_PROFILING_ENABLE, and wait for an event before reading its times"
    or nil
end

-- stylua: ignore
local BY_CALL = {
  clBuildProgram = of_build, clCompileProgram = of_build, clLinkProgram = of_build, clSetKernelArg = of_argument,
  clEnqueueNDRangeKernel = of_launch, clEnqueueTask = of_launch, clCreateKernel = of_kernel,
  clCreateBuffer = of_buffer, clCreateBufferWithProperties = of_buffer, clGetEventProfilingInfo = of_times,
}

---It may build the kernel again, to name its arguments.
---@type lucl.profile.Cause
function causes.of(failure, log)
  local explain = BY_CALL[failure.call] or failure.uses and of_transfer
  local takes_handle = not failure.call:find "^clEnqueue" and failure.call ~= "clWaitForEvents"
  local null = takes_handle and failure.details[1] == 0 and HANDLES[failure.error]
  if null then return ("its %s is NULL: it was never made, or the call that makes it failed"):format(null) end
  return explain and sources.try(explain, failure, log) or core.code_meaning(failure.code)
end

return causes
