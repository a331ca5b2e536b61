-- Host copies of the buffers among a sweep's arguments and expected outputs. Workers cannot reach the buffers.
local cl = require "lucl"
local core = require "lucl.core"
local tables = require "lucl.tables"

---A function that gives a buffer's present contents. It reads one again only if a command has been enqueued since, or
---if the host can write to it without one.
---@return fun(buffer: lucl.Buffer): lucl.Array
return function()
  local copies, commands
  return function(buffer)
    if commands ~= core.command_count() then copies = setmetatable({}, { __mode = "k" }) end
    local flags = tables.set(buffer.flags) ---@type table<string, true>
    local is_exposed = flags.use_host_ptr or buffer.map_count > 0
    if copies[buffer] and not is_exposed then return copies[buffer] end
    local context <close> = core.context_of(buffer)
    local queue <close> = cl.queue(context)
    core.finish_context(context)
    copies[buffer] = queue:read(buffer)
    commands = core.command_count()
    return copies[buffer]
  end
end
