-- Times cl.load against NumPy, on cached files of 64 MiB. Both end with native floats in C order.
-- Usage: npy.lua PYTHON
local cl = require "lucl"

local NUMPY = [[
import numpy, sys, timeit
path, dtype, order = sys.argv[1:]
with open(path, "wb") as file: numpy.save(file, numpy.ones((4096, 4096), dtype, order))
print(min(timeit.repeat(lambda: numpy.ascontiguousarray(numpy.load(path), "f4"), number=1, repeat=5)))]]

local path = os.tmpname()
for _, case in ipairs { { "native", "=f4", "C" }, { "big-endian", ">f4", "C" }, { "Fortran order", "=f4", "F" } } do
  local python <close> = assert(io.popen(("%s -c '%s' %s '%s' %s"):format(arg[1], NUMPY, path, case[2], case[3])))
  local theirs, ours = assert(python:read "n"), math.huge
  for _ = 1, 5 do
    local began = cl.now()
    local array <close> = cl.load(path)
    ours = math.min(ours, cl.now() - began)
    assert(array:sum() == #array)
  end
  print(("%-14s lucl %6.1f ms, NumPy %6.1f ms, ratio %.2f"):format(case[1], ours * 1e3, theirs * 1e3, ours / theirs))
end
os.remove(path)
