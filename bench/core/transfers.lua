-- What conversions and transfers cost, for bench/core/run.lua.
local cl = require "lucl"
local measure = dofile "bench/core/measure.lua"

local ELEMENTS = 1000000
local BYTES = 256 << 20

local q = cl.queue()
local array = cl.array("float", ELEMENTS):iota(0.5)
do
  local values = array:totable()
  measure("from_table", function()
    return cl.array("float", values)
  end, ELEMENTS)
end
measure("to_table", function()
  return array:totable()
end, ELEMENTS)

for name, x in pairs { element = array, table_element = array:totable() } do
  local y = name == "element" and array:copy() or array:totable()
  measure(name, function()
    for i = 1, ELEMENTS do
      y[i] = 2 * x[i] + 1
    end
  end, ELEMENTS)
end

local large = q:buffer("uchar", BYTES)
for _, prefix in ipairs { "", "pinned_" } do
  local host <close> = (prefix == "" and cl.array("uchar", BYTES) or q:pinned("uchar", BYTES)):fill(1)
  measure(prefix .. "upload", function()
    q:write(large, host)
  end)
  measure(prefix .. "download", function()
    q:read(large, { into = host })
  end)
end
