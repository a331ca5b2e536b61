-- Another program's kernels, built again in this process, for what only the compiler can tell of them.
local clang = require "lucl.rewrite.clang"
local signature = require "lucl.program.signature"
local sources = require "lucl.layer.sources"

local rebuilt = {}

local TO_IR = { "-target", "spir64", "-O1", "-S", "-emit-llvm", "-o", "-" }

---A function of a site's program that is worked out once, and gives nil where it raises.
---@generic T
---@param make fun(log: lucl.layer.Log, site: lucl.layer.Site): T
---@return fun(log: lucl.layer.Log, site: lucl.layer.Site): T?
local function once(make)
  local by_log = setmetatable({}, { __mode = "k" })
  return function(log, site)
    local made, key = by_log[log] or {}, site.program.key or site.program
    by_log[log] = made
    if made[key] == nil then made[key] = sources.try(make, log, site) or false end
    return made[key] or nil
  end
end

local source_of = once(sources.of)

local program_of = once(function(log, site)
  return sources.build(sources.of(log, site), sources.device(site.queue.device))
end)

---The program in LLVM's text, which marks each pointer that a kernel never writes through.
local ir_of = once(function(log, site)
  local found, options = sources.of(log, site), {}
  for _, word in ipairs(found.options) do
    if word:find "^%-[DU]." or word:find "^%-cl%-std=" then table.insert(options, word) end
  end
  for width in ("2 3 4 8 16"):gmatch "%d+" do -- clang takes vload to write, unless the pointer is hidden from it
    table.insert(options, ("-Dvload%s(i,p)=vload%s(i,(__typeof__(&*(p)))0)"):format(width, width))
  end
  return clang.run(found.text, TO_IR, options)
end)

---@generic T
---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param question fun(kernel: lucl.Kernel): T
---@param word string? A source that lacks it need not be built
---@return T? answer Unless there is no source, or it does not build here
function rebuilt.ask(log, site, question, word)
  local found = source_of(log, site)
  if not found or word and not (found.text .. table.concat(found.options)):find(word, 1, true) then return nil end
  return (sources.try(function()
    return question(program_of(log, site):kernel(site.name))
  end))
end

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@return lucl.Parameter[]?
function rebuilt.parameters(log, site)
  return rebuilt.ask(log, site, function(kernel)
    return signature.metadata(kernel.program).signatures[kernel.name] or nil
  end)
end

---Whether a kernel has code that writes an argument, and whether it has atomics.
---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param index integer From 1
---@return boolean? writes Nil where neither its declaration nor clang can tell
---@return boolean? has_atomics
function rebuilt.writes(log, site, index)
  local parameter = (rebuilt.parameters(log, site) or {})[index]
  if parameter and not parameter.writes then return false end
  local pattern = "\ndefine [^\n]*@" .. site.name:gsub("%W", "%%%0") .. "(%b())(.-)\n}"
  local parameters, body = (ir_of(log, site) or ""):match(pattern)
  local marks = (parameters or ""):sub(2):gsub("%b()", ""):match(("([^,]*) %%%%%d[,)]"):format(index - 1)) or ""
  if marks:find " readonly" or marks:find " readnone" then return false end
  -- Without "nocapture" or "captures", the pointer goes to a function that clang knows nothing of.
  local is_written = marks:find "capture" or parameter and parameter.kind == "image"
  return is_written and true or nil, (body or ""):find "atom" ~= nil
end

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param index integer From 1
---@return string phrase With the index as clSetKernelArg takes it, such as "argument 0 (global float* y)"
function rebuilt.argument(log, site, index)
  local parameter = (rebuilt.parameters(log, site) or {})[index]
  return "argument " .. index - 1 .. (parameter and (" (%s %s)"):format(parameter.declared, parameter.name) or "")
end

return rebuilt
