-- Launches beside those of a built checkout of the first release: released.lua CHECKOUT [ROUNDS]
local cl = require "lucl"
local files = require "lucl.files"
local rounds = dofile "bench/core/rounds.lua"
local text = require "lucl.text"

local checkout = assert(arg[1], "usage: released.lua CHECKOUT [ROUNDS]")
local count = tonumber(arg[2]) or 11
local times = rounds.run({
  { "now", "build/with-lucl bench/core/launches.lua" },
  { "released", files.quote { checkout .. "/build/with-lucl", "bench/core/launches.lua" } },
}, count)

local rows = { { "", "now", "released", "now / released" } }
for _, measure in ipairs { { "run", "q:run" }, { "submit", "q:submit" }, { "wait", "q:run and wait" } } do
  local now, released = times.now[measure[1]], times.released[measure[1]]
  rows[#rows + 1] = {
    measure[2],
    text.seconds((rounds.median(now))),
    text.seconds((rounds.median(released))),
    rounds.ratio(now, released),
  }
end
print(("%s, %d rounds\n%s"):format(cl.device(), count, text.table(rows, "lrrr")))
