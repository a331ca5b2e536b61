-- Another program's kernels, built again in this process, for what only the compiler can tell of them.
local signature = require "lucl.program.signature"
local sources = require "lucl.layer.sources"

local rebuilt = {}

---@type table<lucl.layer.Log, table<any, lucl.Program|false>> By a program's key
local programs = setmetatable({}, { __mode = "k" })

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param word string?
---@return lucl.Program?
local function build(log, site, word)
  local built, key = programs[log] or {}, site.program.key or assert(site.program)
  programs[log] = built
  if built[key] == nil and built[word and word .. tostring(key)] == nil then
    built[word and word .. tostring(key) or key] = false
    local found = sources.of(log, site)
    if word and not (found.text .. table.concat(found.options)):find(word, 1, true) then return nil end
    built[key] = sources.build(found, sources.device(site.queue.device))
  end
  return built[key] or nil
end

---@generic T
---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param question fun(kernel: lucl.Kernel): T
---@param word string? A source that lacks it need not be built
---@return T? answer Unless there is no source, or it does not build here
function rebuilt.ask(log, site, question, word)
  return (
    sources.try(function()
      local program = build(log, site, word)
      return program and question(program:kernel(site.name))
    end)
  )
end

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@return lucl.Parameter[]?
function rebuilt.parameters(log, site)
  return rebuilt.ask(log, site, function(kernel)
    return signature.metadata(kernel.program).signatures[kernel.name] or nil
  end)
end

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param index integer From 1
---@return string phrase With the index as clSetKernelArg takes it, such as "argument 0 (global float* y)"
function rebuilt.argument(log, site, index)
  local parameter = (rebuilt.parameters(log, site) or {})[index]
  return ("argument %d%s"):format(
    index - 1,
    parameter and (" (%s %s)"):format(parameter.declared, parameter.name) or ""
  )
end

return rebuilt
