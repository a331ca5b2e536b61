-- The public table. Upper layers load on first use, and nothing here touches a driver.
local core = require "lucl.core"
local devices = require "lucl.devices"

---@class lucl
local cl = {
  version = core.version,
  devices = devices.list,
  device = devices.choose,
  context = devices.context,
  queue = devices.queue,
  undefined = require "lucl.source.undefined",
}
for name, value in pairs(core.public) do
  cl[name] = value
end

---Sets `owner[name]` to a function that loads its module when first called.
---@param owner table
---@param name string
---@param module string
---@param field string? the module's function, unless the module is one
local function defer(owner, name, module, field)
  owner[name] = function(...)
    local loaded = require(module)
    return (field and loaded[field] or loaded)(...)
  end
end

defer(cl, "sweep", "lucl.sweep")
defer(cl, "replay", "lucl.search.replay")
defer(cl, "results", "lucl.results.readers", "open")
defer(cl, "tuned", "lucl.results.winner", "params")
defer(cl, "record", "lucl.measure.record", "record")
defer(cl, "profile", "lucl.profile", "profile")
defer(cl, "load", "lucl.array_files", "load")
defer(cl, "whole", "lucl.compute.whole", "new")
defer(cl, "show", "lucl.repl.show")
defer(cl, "help", "lucl.repl.help", "print")

local methods = core.methods
defer(methods.array, "save", "lucl.array_files", "save")
defer(methods.device, "sensors", "lucl.sensors", "sensors")
defer(methods.kernel, "inspect", "lucl.measure.inspect", "inspect")
for _, name in ipairs { "bench", "compare", "peak", "diagnostics" } do
  defer(methods.queue, name, "lucl.measure." .. name, name)
end
defer(methods.queue, "tune", "lucl.tune.job")
defer(methods.queue, "explain", "lucl.explain", "explain")
defer(methods.queue, "compute", "lucl.compute")
defer(methods.queue, "reduce", "lucl.compute.reduce", "reduce")
defer(methods.queue, "allclose", "lucl.compute.allclose")
for _, name in ipairs { "scan", "sort", "select", "histogram" } do
  defer(methods.queue, name, "lucl.algorithms." .. name)
end
for _, name in ipairs { "build", "build_file", "compile", "compile_file", "link" } do
  defer(methods.queue, name, "lucl.program.build", name)
end
for _, name in ipairs { "kernel", "kernels", "type" } do
  defer(methods.program, name, "lucl.program.signature", name)
end
defer(methods.program, "binary", "lucl.program.binary", "save")
defer(methods.queue, "load_binary", "lucl.program.binary", "load")
defer(methods.queue, "load_il", "lucl.program.spirv", "load")
defer(core, "describe_type", "lucl.program.type_names", "describe")
defer(core, "type_from", "lucl.program.type_names", "from")

-- Teaches busted's assertions about array elements, whichever of the two is loaded first.
if package.loaded["luassert.util"] then
  require "lucl.luassert"
else
  package.preload["luassert.util"] = package.preload["luassert.util"]
    or function(name)
      package.preload[name] = nil
      return require "lucl.luassert"
    end
end

local function describe()
  local names = require("lucl.tables").sorted_keys(cl)
  return ("lucl %s: %s"):format(cl.version, table.concat(names, ", "))
end

return setmetatable(cl, { __tostring = describe })
