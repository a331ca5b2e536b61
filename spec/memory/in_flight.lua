-- Usage: in_flight.lua KIND
-- Releases memory of that kind, and all that it lies in, while each kind of command waits to use it.
local cl = require "lucl"

local q = cl.queue()
local START = q.device.mem_base_addr_align // 32 + 1
local COUNT = 3 * START
local program = q:build [[
  kernel void of_buffer(global float *y, global float *x) { *y = *x; }
  kernel void of_row(global float *y, read_only image1d_buffer_t x) { *y = read_imagef(x, 0).x; }
  kernel void of_picture(global float *y, read_only image2d_t x, sampler_t how) {
    *y = read_imagef(x, how, (int2)0).x;
  }]]

local function sevens(count)
  return cl.array("float", count or COUNT):fill(7)
end

local function parted(buffer)
  return buffer, buffer:sub(START, 20)
end

-- Each gives a kernel's name, its arguments after the first, and then what else is to be released.
local KINDS = {
  ["a buffer with a sub-buffer"] = function()
    local whole, part = parted(q:buffer(sevens()))
    return "of_buffer", { whole }, part
  end,
  ["a buffer that has had a sub-buffer"] = function()
    local whole, part = parted(q:buffer(sevens()))
    q:fill(whole, 7):wait()
    part:release()
    return "of_buffer", { whole }
  end,
  ["a sub-buffer"] = function()
    local whole, part = parted(q:buffer(sevens()))
    return "of_buffer", { part }, whole
  end,
  ["a zero-copy buffer with a sub-buffer"] = function()
    local array = sevens()
    local whole, part = parted(q:buffer(array, { zero_copy = true }))
    return "of_buffer", { whole }, part, array
  end,
  ["an image over a buffer"] = function()
    local whole = q:buffer(sevens())
    return "of_row", { q:image(whole, { width = 8 }) }, whole
  end,
  ["an image over a buffer with a sub-buffer"] = function()
    local whole, part = parted(q:buffer(sevens()))
    return "of_row", { q:image(whole, { width = 8 }) }, whole, part
  end,
  ["an image with a sampler"] = function()
    return "of_picture", { q:image(sevens(64), { width = 8, height = 8 }), q:sampler {} }
  end,
}

-- Each gives where its first element goes, if it reads.
local COMMANDS = {
  function(gate, arguments)
    return (q:read(arguments[1], { after = gate, wait = false }))
  end,
  function(gate, arguments, name)
    local y = q:buffer("float", 1)
    q:run(program:kernel(name), { 1, after = gate }, y, table.unpack(arguments))
    return y
  end,
  function(gate, arguments)
    local y = q:buffer("float", COUNT + 64)
    q:copy(y, arguments[1], { after = gate })
    return y
  end,
  function(gate, arguments)
    q:fill(arguments[1], 3, { after = gate })
  end,
  function(gate, arguments)
    q:migrate(arguments[1], { after = gate })
  end,
}

local function enqueue_and_release(command, gate, name, arguments, ...)
  local output = command(gate, arguments, name)
  for _, object in ipairs(table.move(arguments, 1, #arguments, select("#", ...) + 1, { ... })) do
    object:release()
  end
  collectgarbage()
  return output
end

for _, command in ipairs(COMMANDS) do
  local gate = cl.user_event(q)
  local output = enqueue_and_release(command, gate, KINDS[arg[1]]())
  gate:complete()
  q:finish()
  if output then print((tostring(output):find "^buffer" and q:read(output) or output)[1]) end
end
