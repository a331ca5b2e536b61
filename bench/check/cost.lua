-- What a launch costs under `lucl check`, against the same launch alone and under Oclgrind, on the kernels of
-- bench/explain. A time is the wall time of launches in a row, each with the read of its report, after a first one.
--
--   cost.lua LUCL N [oclgrind]      N is a multiple of 256
local cl = require "lucl"
local files = require "lucl.files"
local text = require "lucl.text"
local uv = require "luv"

local lucl, n, mode = arg[1], math.tointeger(arg[2]), arg[3]
local launches = dofile(arg[0]:match "^(.*)/" .. "/../explain/launches.lua")(n)

table.insert(launches, { name = "saxpy", label = "tiny", range = 64 })

local function time_all(is_simulated)
  local q = cl.queue()
  local program = q:build(launches.source, { defines = { N = n } })
  local y, x, index = q:buffer(launches.x), q:buffer(launches.x), q:buffer(launches.index)
  for _, launch in ipairs(launches) do
    local kernel = program:kernel(launch.name)
    local function time(count)
      local began = uv.hrtime()
      for _ = 1, count do
        q:run(kernel, launch.range, y, x, index)
      end
      q:finish()
      return (uv.hrtime() - began) * 1e-9 / count
    end
    local best = time(1)
    local count = is_simulated or math.min(math.ceil(0.01 / time(1)), 100)
    for _ = 1, is_simulated and 0 or 5 do
      best = math.min(best, time(count))
    end
    print(launch.label or launch.name, best)
  end
end

if mode == "time" or mode == "simulate" then return time_all(mode == "simulate") end

local function times(prefix, how)
  local pipe <close> = assert(io.popen(prefix .. files.quote { lucl, arg[0], lucl, tostring(n), how }))
  local found = {}
  for name, seconds in pipe:read("a"):gmatch "(%S+)\t(%S+)" do
    found[name] = tonumber(seconds)
  end
  return found
end

local alone = times("", "time")
local checked = times(files.quote { lucl } .. " check --seconds 0 -- ", "time")
local simulated = mode and times("env -u LUCL_DEVICE oclgrind ", "simulate") or {}
local rows = { { "kernel", "alone", "checked", "checked / alone", mode and "Oclgrind", mode and "Oclgrind / checked" } }
for _, launch in ipairs(launches) do
  local name = launch.label or launch.name
  local own, ours, theirs = alone[name], checked[name], simulated[name]
  local row = { name, text.seconds(own), text.seconds(ours), ("%.2f"):format(ours / own) }
  if theirs then table.move({ text.seconds(theirs), ("%.0f"):format(theirs / ours) }, 1, 2, 5, row) end
  table.insert(rows, row)
end
print(("%s, N = %d\n%s"):format(cl.device().name, n, text.table(rows, "lrrrrr")))
