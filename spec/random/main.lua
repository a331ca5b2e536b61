-- Usage: main.lua SEED CALLS [trace]
-- Two Lua states take turns at random calls, and are closed with their commands in flight. With `trace`, or with
-- LUCL_RANDOM_TRACE set, each call is written to stderr first.
local faulty = require "faulty"

local seed, wanted = math.tointeger(arg[1]), math.tointeger(arg[2])
local trace = (arg[3] or os.getenv "LUCL_RANDOM_TRACE") ~= nil
local TURN, LIFETIME = 100, 10000

local made, successes, problems = 0, {}, {}
while made < wanted do
  local states, stop = { faulty.state(), faulty.state() }, math.min(wanted, made + LIFETIME)
  io.stderr:write("seed ", seed, "\n")
  for i, state in ipairs(states) do
    state:run(("math.randomseed(%d)"):format(2 * seed + i))
    state:run(("session = require 'spec.random.session' session.begin(%s)"):format(trace))
  end
  while made < stop do
    for _, state in ipairs(states) do
      made = made + state:run(("return session.go(%d)"):format(TURN))
    end
  end
  for _, state in ipairs(states) do
    for kind, rest in state:run("return session.report()"):gmatch "(%a+) ([^\n]*)" do
      local count, name = rest:match "^(%d+) (.*)"
      if kind == "problem" then problems[#problems + 1] = ("seed %d: %s"):format(seed, rest) end
      if kind == "succeeded" then successes[name] = (successes[name] or 0) + count end
    end
    state:close()
  end
  -- Sub-devices last as long as the process, and so do the events of commands that a user event has failed.
  local events = -select(4, require("lucl.core").memory())
  for call, count in pairs(faulty.held()) do
    if call:find "^clEnqueue" then
      events = events + count
    elseif call ~= "clCreateSubDevices" then
      problems[#problems + 1] = ("seed %d: %d of %s leaked"):format(seed, count, call)
    end
  end
  if events ~= 0 then problems[#problems + 1] = ("seed %d: %d events leaked"):format(seed, events) end
  seed = seed + 1
end

local total, functions, never = 0, 0, {}
for name, count in pairs(successes) do
  total, functions = total + count, functions + 1
  if count == 0 and not name:find "%.__" then never[#never + 1] = name end
end
table.sort(never)
problems[#problems + 1] = faulty.misuse()
print(
  ("%d calls of %d functions, %d succeeded; always refused: %s"):format(
    made,
    functions,
    total,
    table.concat(never, " ")
  )
)
print(#problems == 0 and "done" or table.concat(problems, "\n"))
