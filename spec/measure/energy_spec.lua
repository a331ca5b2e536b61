local machine = require "spec.sensors.machine"
local measure = require "spec.measure.support"
local sensors = require "lucl.sensors"
local support = require "spec.support"

local PRELUDE = [==[
  local q = require("lucl").queue()
  local source = [[kernel void spin(volatile global int *x, int n) { for (int i = 0; i < n; i++) *x = i; }]]
  local kernel = q:build(source):kernel()
  local x = q:buffer("int", 1)
  local function job(work, more)
    more.kernel, more.range, more.args = kernel, 1, { x, work * (q.device.name:find "Oclgrind" and 100 or 100000) }
    more.samples, more.energy = 5, true
    return more
  end
]==]

describe("energy", function()
  local on_host
  setup(function()
    on_host = sensors.is_host(support.queue().device)
  end)

  -- A GPU has its own sensor. A CPU is given one that reads 40 W.
  local function run(script)
    local powered <close> = machine.with_power(40)
    local out, err, code = support.script(PRELUDE .. script, { env = on_host and powered.env or nil })
    assert.equal(0, code, err)
    return out
  end

  it("is joules a run with an interval, and watts", function()
    local out = run [[
      local runs = 0
      local counted = job(10, {})
      local r = q:bench { energy = true, samples = 5, run = function()
        runs = runs + 1
        q:submit(kernel, 1, table.unpack(counted.args))
      end }
      assert(r.energy_ci[1] <= r.energy and r.energy < r.energy_ci[2] and #r.energy_samples >= 3)
      -- The metered second is most of the call, and so has most of its runs.
      print(r.power, r.energy * runs / (r.power * r.elapsed), r)]]
    local power, ratio = out:match "^(%S+)\t(%S+)"
    if on_host then assert.near(40, tonumber(power), 8) end
    assert.is_true(tonumber(ratio) > 0.3 and tonumber(ratio) < 3, ratio)
    assert.matches("energy +[%d.]+ .-J ±[%d.]+%% a run, at %d+ W", out)
  end)

  it("is what each job of a comparison spends, without its reset", function()
    if not on_host then return pending "NVML cannot be hidden from a process" end
    local zone = "/sys/class/powercap/intel-rapl:0"
    local root = machine.lay_out { [zone .. "/name"] = "package-0", [zone .. "/energy_uj"] = 0 }
    -- The jobs move the counter themselves, so the machine's load does not come into it.
    local script = PRELUDE
      .. [[
      local counter, spent = assert(io.open(os.getenv "COUNTER", "r+")), 0
      local function spending(joules)
        return function()
          spent = spent + joules
          counter:seek "set"
          counter:write(spent * 1000000):flush()
          q:run(kernel, 1, x, 1):wait()
        end
      end
      local c = q:compare {
        { run = spending(1), energy = true },
        { run = spending(20), energy = true },
        { run = spending(5), reset = spending(5), energy = true },
        samples = 5,
      }
      print(c[1].energy, c[2].energy, c[3].energy, c)]]
    local env = { LUCL_SYSTEM_ROOT = root, COUNTER = root .. zone .. "/energy_uj" }
    local out, err = support.script(script, { env = env })
    local found = { out:match "^(%S+)\t(%S+)\t(%S+)\tjob.*energy\n.*a run" }
    for i, joules in ipairs { 1, 20, 5 } do
      assert.near(joules, tonumber(found[i]), 0.1 * joules, out .. err)
    end
  end)

  it("grows with the work on a GPU, and leaves out a reset", function()
    if on_host then return pending "the CPU's counter is made up, and does not follow its work" end
    local out = run [[
      local long = job(100, {})
      local function reset() q:submit(kernel, 1, table.unpack(long.args)) end
      local c = q:compare { job(5, {}), long, job(5, { reset = reset }) }
      print(c[2].energy > 3 * c[1].energy, c[3].energy_ci[1] < c[2].energy / 2, c)]]
    assert.matches("^true\ttrue\tjob.*energy\n.*a run", out)
  end)

  it("is refused before any run where there is no sensor, and when the counter is stuck", function()
    if not on_host then return pending "NVML cannot be hidden from a process" end
    local script = PRELUDE .. [[print(pcall(q.bench, q, job(1, { reset = os.getenv "UNRUN" and error })))]]
    local out = support.script(script, { env = { LUCL_SYSTEM_ROOT = support.tempdir(), UNRUN = "1" } })
    assert.matches("^false.*has no energy or power sensor", out)
    local zone = "/sys/class/powercap/intel-rapl:0"
    local root = machine.lay_out { [zone .. "/name"] = "package-0", [zone .. "/energy_uj"] = 7 }
    assert.matches("^false.*has not moved", (support.script(script, { env = { LUCL_SYSTEM_ROOT = root } })))
  end)

  it("is absent unless asked for", function()
    local r = support.queue():bench(measure.job(1, { samples = 2, energy = false }))
    assert.same({}, { r.energy, r.energy_ci, r.power })
  end)
end)
