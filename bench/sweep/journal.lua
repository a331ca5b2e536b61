-- CPU time to write and open a journal, and to save a JSON report of twice as many rows.
-- Usage: journal.lua [ROWS]
local JournalWriter = require "lucl.results.journal_writer"
local cl = require "lucl"
local text = require "lucl.text"
local uv = require "luv"

local count = math.tointeger(tonumber(arg[1])) or 100000
local path = os.tmpname()
local lines = {}

local function time(title, action, ...)
  collectgarbage()
  local began = os.clock()
  local result = action(...)
  collectgarbage "step" -- what the action has put off
  table.insert(lines, { title, text.seconds(os.clock() - began) })
  return result
end

math.randomseed(1)
time("write the journal", function()
  local writer <close> = JournalWriter.open(path)
  local devices = { { name = "device" } }
  writer:write("sweep", { params = { "A", "B", "C" }, axes = {}, devices = devices, release = cl.version })
  for i = 1, count do
    local key, median = ("%032x"):format(i), 1e-3 + math.random()
    local params = { A = i % 100, B = i // 100 % 100, C = i // 10000 }
    writer:write("start", { key = key, params = params })
    -- stylua: ignore
    writer:write("row", {
      key = key, params = params, status = "ok", median = median, ci = { 0.99 * median, 1.01 * median },
      min = 0.98 * median, samples = 7, device = 1, elapsed = i / 20,
    })
  end
end)
assert(#time("open it", cl.results, path).rows == count)
table.insert(lines, { "memory, with the journal open", text.bytes(uv.getrusage().maxrss * 1024) })
local results = require("spec.report.samples").large(2 * count)
time("save the JSON report", results.save, results, path .. ".json")
os.remove(path)
os.remove(path .. ".json")

print(("A journal of %s rows, and a report of %s"):format(text.count(count), text.count(2 * count)))
print(text.table(lines, "lr"))
