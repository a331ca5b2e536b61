-- Time and memory to open and rank a journal, at a tenth of the rows and at all of them. Usage: journal.lua [ROWS]
local journal = require "lucl.results.journal"
local text = require "lucl.text"
local uv = require "luv"

local function write(path, count)
  local file <close> = assert(io.open(path, "wb"))
  local header = { type = "sweep", params = { "A", "B", "C" }, axes = {}, devices = { { name = "device" } } }
  file:write(journal.HEADER, journal.encode(header))
  local row = '{"type":"row","key":"%032x","params":%s,"status":"ok","median":%.9g,"ci":[%.9g,%.9g],"min":%.9g,'
    .. '"samples":7,"device":1,"elapsed":%.3f}\n'
  for i = 1, count do
    local point, time = ('{"A":%d,"B":%d,"C":%d}'):format(i % 100, i // 100 % 100, i // 10000), 1e-3 + math.random()
    file:write(('{"type":"start","key":"%032x","params":%s}\n'):format(i, point))
    file:write(row:format(i, point, time, 0.99 * time, 1.01 * time, 0.98 * time, i / 20))
  end
end

math.randomseed(1)
local most = math.tointeger(tonumber(arg[1])) or 1000000
local rows = { { "rows", "file", "CPU time", "for a row", "memory", "for a row" } }
for _, count in ipairs { most // 10, most } do
  local path = os.tmpname()
  write(path, count)
  collectgarbage()
  local began = os.clock()
  local results = journal.results(path)
  local seconds, peak = os.clock() - began, uv.getrusage().maxrss * 1024
  assert(#results.rows == count)
  -- stylua: ignore
  rows[#rows + 1] = {
    text.count(count), text.bytes(uv.fs_stat(path).size),
    text.seconds(seconds), text.seconds(seconds / count), text.bytes(peak), text.bytes(peak // count),
  }
  os.remove(path)
end
print(text.table(rows, "rrrrrr"))
