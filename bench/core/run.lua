-- lucl beside plain C and PyOpenCL: run.lua PYTHON [ROUNDS]
local cl = require "lucl"
local files = require "lucl.files"
local rounds = dofile "bench/core/rounds.lua"
local text = require "lucl.text"

local device = cl.device()
local count = tonumber(arg[2]) or 7
local quoted = files.quote { device.name }
local SIDES = {
  { "lucl", "for part in launches transfers require; do build/with-lucl bench/core/$part.lua || exit; done" },
  { "C", "build/bench/plain " .. quoted },
  { "Python", arg[1] .. " bench/core/peer.py " .. quoted },
}

local times = rounds.run(SIDES, count)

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
  { "element", "y[i] = 2 * x[i] + 1, on arrays" },
  { "table_element", "the same, on tables" },
  { "hollow_element", "the same, on empty metamethods" },
  { "upload", "upload, 256 MiB", as_rate },
  { "download", "download", as_rate },
  { "pinned_upload", "upload, pinned", as_rate },
  { "pinned_download", "download, pinned", as_rate },
  { "require", 'require "lucl"' },
} do
  local name = measure[1]
  local row = { measure[2] }
  for _, side in ipairs(SIDES) do
    local values = times[side[1]][name]
    row[#row + 1] = values and (measure[3] or text.seconds)((rounds.median(values))) or ""
  end
  row[5] = rounds.ratio(times.lucl[name], times.C[name])
  row[6] = rounds.ratio(times.lucl[name], times.Python[name])
  rows[#rows + 1] = row
end
print(("%s, %d rounds\n%s"):format(device, count, text.table(rows, "lrrrrr")))
