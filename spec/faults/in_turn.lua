-- Usage: in_turn.lua calls|allocations|heap
-- Fails each driver call, or each allocation, of each step in turn. `heap` also refuses all later allocations.
local cl = require "lucl"
local core = require "lucl.core"
local faulty = require "faulty"
local steps = require "spec.faults.steps"

local mode, q = arg[1], cl.queue()
local CODES = { -5, -6, -4 }

local function describe_holdings()
  local lines = { ("%d bytes, %d events, %d deferred"):format(core.memory()) }
  -- The events of commands that a user event has failed are kept on purpose.
  local events = -select(4, core.memory())
  for call, count in pairs(faulty.held()) do
    if call:find "^clEnqueue" then
      events = events + count
    else
      lines[#lines + 1] = call .. " " .. count
    end
  end
  lines[#lines + 1] = "events of commands " .. events
  table.sort(lines)
  return table.concat(lines, ", ")
end

-- What is held once the garbage is gone and every command has ended. A step that failed may have left commands
-- running on a queue of its own, so this gives them time to come back to what is expected.
local function holdings(expected)
  local deadline = cl.now() + 60
  local held
  repeat
    collectgarbage()
    q:finish()
    cl.poll()
    collectgarbage()
    q:finish()
    held = describe_holdings()
  until select(3, core.memory()) == 0 and held == (expected or held) or cl.now() > deadline
  return held
end

-- Each returns what failed, or nil where the step ended first; and the error, where it is not a clear one.
local function fail_call(n, action)
  local code = CODES[n % #CODES + 1]
  faulty.fail(n, code)
  local ok, err = pcall(action)
  local call = faulty.failed()
  faulty.fail(0)
  local has_code = type(err) == "table" and (err.code == code or call == "clSVMAlloc")
  return call, not ok and not (has_code and tostring(err):find "steps%.lua:%d+: ") and err
end

local function fail_allocation(n, action)
  -- Lua drops a finalizer that it has no memory to call, and what that would free is lost.
  collectgarbage "stop"
  local reached, ok, err = faulty.starve(n, mode == "heap" and math.maxinteger or 2, action)
  collectgarbage "restart"
  return reached and "an allocation", not ok and not tostring(err):find "not enough memory" and err
end

-- Fails an even sample of a step's allocations, which is small where the step builds: LUCL_EVERY_FAULT=1 takes all.
local function stride_for(step, action)
  if mode == "calls" or os.getenv "LUCL_EVERY_FAULT" then return 1 end
  local count = 64
  while faulty.starve(count, 0, action) do
    count = count * 4
  end
  return math.max(1, count // (step.builds and 16 or 256))
end

local faults, problems = 0, {}
for _, step in ipairs(steps) do
  local function action()
    step.action(q)
  end
  if not step.is_possible or step.is_possible(q) then
    action()
    local stride, before = stride_for(step, action), holdings()
    for n = 1, math.maxinteger, stride do
      local failed, unclear = (mode == "calls" and fail_call or fail_allocation)(n, action)
      local function report(problem)
        problems[#problems + 1] = ("%s, failing %s (%d): %s"):format(step.name, failed, n, problem)
      end
      if unclear then report(unclear) end
      if not failed then break end
      faults = faults + 1
      local went_on, err = pcall(action)
      if not went_on then report(("it cannot go on: %s"):format(err)) end
      local after = holdings(before)
      if after ~= before then report(("held %s, and then %s"):format(before, after)) end
      before = after
    end
  end
end
problems[#problems + 1] = faulty.misuse()
print(faults .. " faults")
print(#problems == 0 and "done" or table.concat(problems, "\n"))
