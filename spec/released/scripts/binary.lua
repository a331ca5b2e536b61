-- Saves a program's binary as shift.bin, unless that exists. Then loads it, and launches its kernel.
local cl = require "lucl"

local q = cl.queue()
if not io.open "shift.bin" then
  local program = q:build [[
    typedef float real;
    kernel void shift(global real *y, real by, int2 at) { y[at.x] += by; }]]
  assert(io.open("shift.bin", "wb")):write(program:binary()):close()
end
local shift = q:load_binary(assert(io.open("shift.bin", "rb")):read "a"):kernel()
local y = q:buffer("float", { 1, 2 })
q:run(shift, 1, y, 2, { 1, 0 })
print(shift.args[1].type, shift.args[1].element, q:read(y)[2])
