-- CPU time to write and open a journal, and to save a JSON report.
-- Usage: journal.lua [RELEASED [ROWS [ROUNDS]]], where RELEASED is a built checkout to compare with, in turns.
-- The JSON report has twice the journal's rows. Each figure is the least of the rounds.
local STEPS = { "write the journal", "open it", "save the JSON report" }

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
    collectgarbage "step" -- what the action has put off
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
  assert(#time(open, path).rows == count)
  local peak = uv.getrusage().maxrss * 1024
  local results = require("spec.report.samples").large(2 * count)
  time(results.save, results, path .. ".json")
  os.remove(path)
  os.remove(path .. ".json")
  print(peak)
end

if arg[1] == "--measure" then return measure(math.tointeger(tonumber(arg[2]))) end

local files = require "lucl.files"
local text = require "lucl.text"

local released, count = arg[1], math.tointeger(tonumber(arg[2])) or 100000
local script = require("luv").fs_realpath(arg[0])
local least = { {}, {} }
for _ = 1, tonumber(arg[3]) or 3 do
  for side, checkout in ipairs { ".", released } do
    local command = files.quote { "build/with-lucl", script, "--measure", count }
    local pipe <close> = assert(io.popen(("cd %s && %s"):format(files.quote { checkout }, command)))
    for i = 1, #STEPS + 1 do
      least[side][i] = math.min(least[side][i] or math.huge, (assert(pipe:read "n", "the measurement failed")))
    end
  end
end

local rows = { { "", "lucl", released and "released", released and "ratio" } }
local function add(title, show, ours, theirs)
  table.insert(rows, { title, show(ours), theirs and show(theirs), theirs and ("%.1f×"):format(theirs / ours) })
end
for i, step in ipairs(STEPS) do
  add(step, text.seconds, least[1][i], least[2][i])
end
add("write and open the journal", text.seconds, least[1][1] + least[1][2], released and least[2][1] + least[2][2])
add("memory, with the journal open", text.bytes, least[1][#STEPS + 1], least[2][#STEPS + 1])
print(("A journal of %s rows, and a report of %s"):format(text.count(count), text.count(2 * count)))
print(text.table(rows, "lrrr"))
