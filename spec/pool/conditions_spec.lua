local cl = require "lucl"
local conditions = require "lucl.measure.conditions"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local machine = require "spec.sensors.machine"
local support = require "spec.support"
local timing = require "lucl.worker.timing"

local SPIN = "kernel void spin(global volatile uint *y, int turns) { for (int i = 0; i < turns; i++) y[0] += i; }"
local UNIT = ({ oclgrind = 300, nvidia = 1000 })[support.driver] or 100000

describe("a disturbed sweep", function()
  local screen, finals = timing.screen, timing.finals
  local screened, finals_held

  -- Runs in this process. A row takes `seconds[A]`, or three times that in the screenings that `slowed` picks.
  local function sweep(seconds, slowed, disturbed_finals, path)
    local SHARED = { { kind = "shared", message = "launches waited" } }
    screened, finals_held = {}, 0
    local function measurement(configuration, factor)
      local time = seconds[configuration.job.steps[1].args[2].value] * factor
      local found = factor > 1 and SHARED or nil
      return { median = time, min = time, ci = { time, time }, samples = 3, warnings = found, series = { time, time } }
    end
    function timing.screen(_, configuration)
      table.insert(screened, configuration.job.steps[1].args[2].value)
      local made = measurement(configuration, slowed[#screened] and 3 or 1)
      made.series = nil
      return made, "any"
    end
    function timing.finals(_, configurations)
      finals_held = finals_held + 1
      local measurements = {}
      for i, configuration in ipairs(configurations) do
        measurements[i] = measurement(configuration, finals_held <= disturbed_finals and 3 or 1)
      end
      return measurements
    end
    path = path or support.tempdir() .. "/j.jsonl"
    local function args(p)
      return { cl.array("uint", 1), p.A }
    end
    local params = { A = { 1, 2, 3 } }
    return cl.sweep {
      source = SPIN,
      params = params,
      range = 1,
      args = args,
      verify = false,
      isolate = false,
      journal = path,
      quiet = true,
    },
      path
  end

  after_each(function()
    timing.screen, timing.finals = screen, finals
  end)

  it("measures a contender again, but not a hopeless row", function()
    local r, path = sweep({ 1, 1.5, 20 }, { true, false, true }, 0)
    assert.same({ 1, 2, 3, 1 }, screened)
    for _, results in ipairs { r, journal.results(path) } do
      assert.equal(3, #results.rows)
      assert.same({ 1, 1 }, { results.best.params.A, results.best.first.median })
      assert.is_nil(results.best.first.warnings)
    end
    assert.equal("shared", r.rows[3].warnings[1].kind)
  end)

  it("holds disturbed finals again, and says so only if that does not help", function()
    assert.same({}, sweep({ 1, 2, 3 }, {}, 1).notes)
    assert.equal(2, finals_held)
    assert.matches("^The finals were disturbed.*shared: launches waited", sweep({ 1, 2, 3 }, {}, 2).notes[1])
    assert.equal(2, finals_held)
  end)

  it("holds disturbed finals again when it is resumed, until they are undisturbed", function()
    local _, path = sweep({ 1, 2, 3 }, {}, 2)
    assert.equal(3, sweep({ 2, 4, 6 }, {}, 2, path).best.median)
    for _, held in ipairs { 1, 0 } do
      local r = sweep({ 1, 2, 3 }, {}, 0, path)
      assert.same({ 1, held, {} }, { r.best.median, finals_held, r.notes })
    end
  end)
end)

describe("a sweep's rows", function()
  local function spinning(more)
    local sweep = {
      source = SPIN,
      params = { A = { 1, 50 } },
      range = 1,
      verify = false,
      precision = 0.5,
      isolate = false,
      quiet = true,
    }
    function sweep.args(p)
      return { cl.array("uint", 1), p.A * UNIT }
    end
    return require("lucl.tables").copy(sweep, more)
  end

  it("carry the sensors and the warnings of their own sampling", function()
    local throttling = conditions.throttling
    finally(function()
      conditions.throttling = throttling
    end)
    function conditions.throttling()
      return "heat slowed the device"
    end
    local r = cl.sweep(spinning { params = { A = { 0, 1 } } })
    for _, row in ipairs(r.rows) do
      assert.is_number(row.sensors.clock or row.sensors.busy)
      assert.is_true(require("lucl.tables").set(kit.column(row.warnings, "kind")).throttled)
    end
    assert.matches("finals were disturbed", table.concat(r.notes))
  end)

  it("have energy where it is the objective, and its finals decide #slow", function()
    local on_host = support.queue().device.type == "cpu"
    local meter <close> = on_host and machine.with_power(20) or nil
    local folder = support.tempdir()
    local path = kit.file(
      ([[
      local cl = require "lucl"
      return { source = %q, params = { A = { 50, 1 } }, range = 1, objective = "energy", precision = 0.5,
        verify = false, args = function(p) return { cl.array("uint", 1), p.A * %d } end }]]):format(SPIN, UNIT),
      folder
    )
    local _, stderr, code = support.lucl(
      { "sweep", path, "--journal", folder .. "/j.jsonl" },
      { env = meter and meter.env }
    )
    if stderr:find "no energy or power sensor" and not on_host then return pending "the device has no energy sensor" end
    assert(code == 0, stderr)
    local r = journal.results(folder .. "/j.jsonl")
    assert.equal(1, r.best.params.A)
    assert.is_true(r.best.finalist and r.best.first.energy > 0)
    for _, row in ipairs(r.rows) do
      assert.equal(row.energy, row.score)
      assert.is_true(row.energy_ci[1] <= row.energy and row.energy <= row.energy_ci[2] and row.power > 0)
    end
  end)
end)
