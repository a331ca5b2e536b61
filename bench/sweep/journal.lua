-- CPU time to write and open a journal, and to save and open its results as JSON.
-- Usage: journal.lua [ROWS [OTHER]], where OTHER is the `with-lucl` of a checkout to compare with, in turns.
local ROUNDS = 3
local STEPS = { "write the journal", "open it", "save as JSON", "open that" }

-- Prints the seconds of each step, then the peak memory once the journal is open. It runs in 31d8043 too.
local function measure(count)
  local cl, uv = require "lucl", require "luv"
  local Writer = require(cl.results and "lucl.results.journal_writer" or "lucl.sweep.recorder")
  local open = cl.results or require("lucl.sweep.saved").load
  local path = os.tmpname()
  local function time(action, ...)
    collectgarbage()
    local began = os.clock()
    local result = action(...)
    print(os.clock() - began)
    return result
  end
  math.randomseed(1)
  time(function()
    local writer <close> = Writer.open(path)
    writer:write("sweep", { params = { "A", "B", "C" }, axes = {}, devices = { { name = "device" } } })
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
  local results = time(open, path)
  local peak = uv.getrusage().maxrss * 1024
  time(results.save, results, path .. ".json")
  assert(#results.rows == count and #time(open, path .. ".json").rows == count)
  os.remove(path)
  os.remove(path .. ".json")
  print(peak)
end

if arg[1] == "--measure" then return measure(math.tointeger(tonumber(arg[2]))) end

local files = require "lucl.files"
local text = require "lucl.text"

local count = math.tointeger(tonumber(arg[1])) or 100000
local interpreters, least = { "build/with-lucl", arg[2] }, { {}, {} }
for _ = 1, tonumber(os.getenv "ROUNDS") or ROUNDS do
  for side, interpreter in ipairs(interpreters) do
    local pipe <close> = assert(io.popen(files.quote { interpreter, arg[0], "--measure", count }))
    for i = 1, #STEPS + 1 do
      least[side][i] = math.min(least[side][i] or math.huge, (assert(pipe:read "n", "the measurement failed")))
    end
  end
end

local rows = { { text.plural(count, "row"), "lucl", arg[2] and "the other", arg[2] and "ratio" } }
local function add(title, show, ours, theirs)
  table.insert(rows, { title, show(ours), theirs and show(theirs), theirs and ("%.1f×"):format(theirs / ours) })
end
for i, step in ipairs(STEPS) do
  add(step, text.seconds, least[1][i], least[2][i])
end
add("write and open the journal", text.seconds, least[1][1] + least[1][2], arg[2] and least[2][1] + least[2][2])
add("memory, with the journal open", text.bytes, least[1][#STEPS + 1], least[2][#STEPS + 1])
print(text.table(rows, "lrrr"))
