-- lucl beside plain C and PyOpenCL: run.lua PYTHON [ROUNDS]
-- Each round starts each side afresh, in a turning order. A ratio is the median of the rounds' ratios.
local cl = require "lucl"
local text = require "lucl.text"

local device, rounds = cl.device(), tonumber(arg[2]) or 7
local quoted = "'" .. device.name:gsub("'", "'\\''") .. "'"
local SIDES = {
  { "lucl", "build/with-lucl bench/core/ours.lua && build/with-lucl bench/core/require.lua" },
  { "C", "build/bench/plain " .. quoted },
  { "Python", arg[1] .. " bench/core/peer.py " .. quoted },
}

local times = { lucl = {}, C = {}, Python = {} }
for round = 1, rounds do
  for turn = 1, #SIDES do
    local side, command = table.unpack(SIDES[(round + turn) % #SIDES + 1])
    local process = assert(io.popen(command))
    for name, seconds in process:read("a"):gmatch "(%S+)%s+(%S+)" do
      times[side][name] = times[side][name] or {}
      times[side][name][round] = tonumber(seconds)
    end
    assert(process:close(), command)
  end
end

local function median(values)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  return sorted[#sorted // 2 + 1], sorted[1], sorted[#sorted]
end

local function ratio(name, side)
  if not times[side][name] then return "" end
  local ratios = {}
  for round, ours in ipairs(times.lucl[name]) do
    ratios[round] = ours / times[side][name][round]
  end
  return ("%.2f (%.2f to %.2f)"):format(median(ratios))
end

local function as_rate(seconds)
  return text.rate((256 << 20) / seconds, "B/s")
end

local rows = { { "", "lucl", "plain C", "PyOpenCL", "lucl's time / C's", "lucl's time / Python's" } }
for _, measure in ipairs {
  { "run", "q:run, 4 arguments" },
  { "submit", "q:submit, 4 arguments" },
  { "wait", "q:run and wait" },
  { "from_table", "table to array, an element" },
  { "to_table", "array to table, an element" },
  { "upload", "upload, 256 MiB", as_rate },
  { "download", "download", as_rate },
  { "pinned_upload", "upload, pinned", as_rate },
  { "pinned_download", "download, pinned", as_rate },
  { "require", 'require "lucl"' },
} do
  local name, row = measure[1], { measure[2] }
  for _, side in ipairs(SIDES) do
    local values = times[side[1]][name]
    row[#row + 1] = values and (measure[3] or text.seconds)((median(values))) or ""
  end
  row[5], row[6] = ratio(name, "C"), ratio(name, "Python")
  rows[#rows + 1] = row
end
print(("%s, %d rounds\n%s"):format(device, rounds, text.table(rows, "lrrrrr")))
