-- What the specs of timing share.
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

return measure
