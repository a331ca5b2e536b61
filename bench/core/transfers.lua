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

-- The least that indexing through C can cost: metamethods that do next to nothing.
local hollow = setmetatable({}, { __index = rawlen, __newindex = rawlen })
for name, pair in pairs {
  element = { array, array:copy() },
  table_element = { array:totable(), array:totable() },
  hollow_element = { hollow, hollow },
} do
  local x, y = table.unpack(pair)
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
