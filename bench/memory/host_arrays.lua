-- Times a host array's methods and files against NumPy's, on 20 million elements, or a twentieth of that as CSV.
-- Usage: host_arrays.lua PYTHON
local cl = require "lucl"

local NUMPY = [[
import numpy, sys, timeit
path, work = sys.argv[1:]
a = numpy.load(path + ".npy")
table = a[:1000000].reshape(-1, 10)
if "npz" in work: (numpy.savez_compressed if "small" in work else numpy.savez)(path, a=table if "small" in work else a)
print(min(timeit.repeat(work, number=1, repeat=15, globals=globals())))]]
local DTYPES = { uchar = "u1", short = "i2", int = "i4", long = "i8", half = "f2", float = "f4", double = "f8" }
local path = os.tmpname()

local function compare(name, theirs, ours, ...)
  local python <close> = assert(io.popen(("%s -c '%s' %s '%s'"):format(arg[1], NUMPY, path, theirs)))
  local reference, least = assert(python:read "n"), math.huge
  for _ = 1, 15 do
    collectgarbage()
    local began = cl.now()
    ours(...)
    least = math.min(least, cl.now() - began)
  end
  print(
    ("%-22s lucl %7.1f ms, NumPy %7.1f ms, ratio %.2f"):format(name, least * 1e3, reference * 1e3, least / reference)
  )
end

for _, type in ipairs { "uchar", "short", "int", "long", "half", "double", "float" } do
  local array <close> = cl.array(type, 20000000):random(1, 0, 100)
  array:save(path .. ".npy")
  for _, method in ipairs { "min", "max", "sum" } do
    compare(type .. " " .. method, ("a.%s()"):format(method), array[method], array)
  end
  for _, target in ipairs { "uchar", "int", "half", "float", "double" } do
    if target ~= type then
      compare(type .. " to " .. target, ('a.astype("%s")'):format(DTYPES[target]), array.convert, array, target)
    end
  end
  if type == "float" then
    local rows = array:slice(1, 1000000):reshape { 100000, 10 }
    compare("save CSV", 'numpy.savetxt(path + ".csv", table, "%.9g", ",")', rows.save, rows, path .. ".csv")
    compare("load CSV", 'numpy.loadtxt(path + ".csv", delimiter=",")', cl.load, path .. ".csv")
    compare("load .npz", 'numpy.load(path + ".npz")["a"]', cl.load, path .. ".npz")
    compare("load compressed .npz", 'small = numpy.load(path + ".npz")["a"]', cl.load, path .. ".npz")
  end
end
for _, ending in ipairs { "", ".npy", ".npz", ".csv" } do
  os.remove(path .. ending)
end
