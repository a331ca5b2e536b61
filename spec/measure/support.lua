-- What the specs of timing share.
local core = require "lucl.core"
local support = require "spec.support"

local measure = {}

local churn
-- A job whose time grows with `steps`, short enough for Oclgrind.
function measure.job(steps, more)
  local q = support.queue()
  churn = churn
    or q:build([[
      kernel void churn(global float *x, int steps) {
        float value = x[0];
        for (int i = 0; i < steps; i++) value = 3.7f * value * (1 - value);
        x[0] = value;
      }]]):kernel()
  local scale = support.driver == "oclgrind" and 10 or 1000
  local job = { kernel = churn, range = 1, args = { q:buffer("float", { 0.3 }), steps * scale } }
  for key, value in pairs(more or {}) do
    job[key] = value
  end
  return job
end

function measure.launch(q, job)
  return q:run(job.kernel, job.range, table.unpack(job.args))
end

-- A buffer that takes many ticks to read. Oclgrind's timer ticks each microsecond, and a shorter read has no duration.
function measure.long_read(q)
  return q:buffer("int", 1 << 20)
end

-- The result's warnings, by kind.
function measure.warnings(result)
  local found = {}
  for _, warning in ipairs(result.warnings) do
    found[warning.kind] = warning.message
  end
  return found
end

-- A job that counts its runs, and the function that reads the count.
function measure.counter(more)
  local q = support.queue()
  measure.count = measure.count or q:build("kernel void count(global int *n) { atomic_inc(n); }"):kernel()
  local cell = q:buffer("int", 1)
  more.kernel, more.range, more.args = measure.count, 1, { cell }
  return more, function()
    return q:read(cell)[1]
  end
end

-- Each kernel spins for as many steps as its data says, and leaves 0 there. `streak` counts the runs in a row that had
-- steps to do. It is declared const, so that it is not restored.
local DRAINING = [[
  uint spin(uint steps, global const uint *streak) {
    uint value = 3;
    for (uint i = 0; i < steps; i++) value = value * value + i;
    global volatile uint *counter = (global volatile uint *)streak;
    counter[0] = steps ? counter[0] + 1 : 0;
    counter[1] = value;
    return 0;
  }
  kernel void drain(global uint *steps, global const uint *streak) { *steps = spin(*steps, streak); }
  kernel void look(global const uint *steps, global const uint *streak) { spin(*steps, streak); }
  kernel void pass_on(global uint *to, global const uint *from, global const uint *streak) {
    *to = spin(*from, streak);
  }]]

-- Oclgrind starts threads for each launch. On a busy machine those wait for a time slice, which hides shorter work.
measure.STEPS = support.driver == "oclgrind" and 50000 or 300000

-- A job that does no work after its first run, and the function that reads its `streak`.
function measure.draining(name)
  local q = support.queue()
  measure.drains = measure.drains or q:build(DRAINING)
  local steps, streak = q:buffer("uint", { measure.STEPS }), q:buffer("uint", 2)
  return { kernel = measure.drains:kernel(name or "drain"), range = 1, args = { steps, streak } }, function()
    return q:read(streak)[1]
  end
end

-- Replaces a field, until the result is closed.
function measure.replace(owner, key, value)
  local original = rawget(owner, key)
  owner[key] = value
  return setmetatable({}, {
    __close = function()
      owner[key] = original
    end,
  })
end

-- Until the result is closed, the kernel's samples read as `time_of(arguments...)`, which is asked before each launch.
-- The host's clock then moves only by being read.
function measure.simulate(kernel, time_of)
  local sample, now, time = core.sample, core.now, 0
  function core.now()
    time = time + 1e-4
    return time
  end
  function core.sample(q, launch, untimed, log, count, seconds, batch)
    if launch[1] ~= kernel then return sample(q, launch, untimed, log, math.min(count, 3), seconds, batch) end
    local simulated = time_of(table.unpack(launch, 3, launch.n))
    sample(q, launch, untimed, log, 1, seconds, batch)
    local i = #log.samples
    log.samples[i], log.walls[i], log.starts[i], log.stamps[i] = simulated, 2 * simulated, time, time
  end
  return setmetatable({}, {
    __close = function()
      core.sample, core.now = sample, now
    end,
  })
end

return measure
