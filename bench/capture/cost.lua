-- What the layer adds to a launch, and how long a large profile takes.
-- Usage: cost.lua HOST [ROUNDS [LAUNCHES]], where HOST is launches.c built.
local Run = require "lucl.layer.run"
local cl = require "lucl"
local statistics = require "lucl.statistics"
local text = require "lucl.text"
local uv = require "luv"

local host = arg[1]
local rounds = tonumber(arg[2]) or 5
local launches = tonumber(arg[3]) or 1000000

local function alone(count, steps, mode, loop)
  local output <close> = assert(io.popen(("%s %d %d %s %s"):format(host, count, steps, mode, loop or "")))
  return assert(output:read "n")
end

local function watched(count, steps, sample, loop)
  local pipe = uv.pipe()
  local run <close> = Run.start({ host, count, steps, "none", loop }, { sample = sample }, { 0, pipe.write, 2 })
  assert(run.exit_code == 0 and not run:why_unseen())
  local output = uv.fs_read(pipe.read, 100)
  uv.fs_close(pipe.read)
  uv.fs_close(pipe.write)
  return assert(tonumber(output))
end

-- Each way takes its turn in every round, so that drift affects all equally.
local function compare(title, count, steps, ways, loop)
  local times = {}
  for _ = 1, rounds do
    for i, way in ipairs(ways) do
      times[i] = times[i] or {}
      table.insert(times[i], way[2](count, steps, way[3], loop))
    end
  end
  local rows = { { title, "µs a launch", "over unwatched", "over an event" } }
  for i, way in ipairs(ways) do
    rows[i + 1] = { way[1], ("%.2f"):format(statistics.median(times[i])) }
    for base = 1, 2 do
      rows[i + 1][2 + base] = ("%.3f"):format((statistics.ratio(times[i], times[base])))
    end
  end
  print(text.table(rows, "lrrr") .. "\n")
end

local UNWATCHED = { "unwatched", alone, "none" }
local EVENT = { "plain C with an event", alone, "event" }
local PROFILED = { "lucl profile", watched, 1 }
local SAMPLED = { "lucl profile --sample 20", watched, 20 }

print(("%s; medians of %d rounds\n"):format(cl.device().name, rounds))
compare("a tiny kernel", 20000, 0, {
  UNWATCHED,
  EVENT,
  { "plain C, reading the event's times", alone, "timed" },
  PROFILED,
  SAMPLED,
  { "lucl run", watched },
})
compare("the same, with no finish on the way", 20000, 0, { UNWATCHED, EVENT, PROFILED }, "unfinished")
compare("the same, setting two arguments each time", 20000, 0, { UNWATCHED, EVENT, PROFILED }, "rebinding")
local steps = math.floor(2000 * 57 / alone(1000, 2000, "none"))
steps = math.floor(steps * 57 / alone(1000, steps, "none"))
compare("a kernel of about 57 µs", 3000, steps, { UNWATCHED, EVENT, PROFILED, SAMPLED })

if launches > 0 then
  local began = cl.now()
  local profile = cl.profile { host, launches, 0, "none" }
  local summary = tostring(profile)
  assert(#profile.commands > launches and summary:find "churn")
  local after = cl.now() - began - profile.wall
  print(("The profile of %s launches was ready %.1f s after the program ended."):format(text.count(launches), after))
end
