local Cpu = require "lucl.sensors.cpu"
local Sysfs = require "lucl.sensors.sysfs"
local core = require "lucl.core"
local machine = require "spec.sensors.machine"
local sensors = require "lucl.sensors"
local support = require "spec.support"
local system = require "lucl.sensors.system"

-- The sensors over a stretch of time in which these files change.
local function read(source, later)
  local log = sensors.start(source)
  if later then
    core.nap(0.05)
    machine.lay_out(later, system.root)
  end
  return log:finish()
end

local function under(folder, files)
  local moved = {}
  for path, contents in pairs(files) do
    moved[folder .. "/" .. path] = contents
  end
  return moved
end

describe("device:sensors", function()
  it("gives values in range, and only documented ones", function()
    local ranges = {
      clock = { 1e7, 1e10 },
      memory_clock = { 1e7, 1e11 },
      temperature = { 0, 120 },
      power = { 0, 5000 },
      power_limit = { 1, 1e5 },
      busy = { 0, 1 },
    }
    local readings = support.queue().device:sensors()
    assert.is_number(readings.busy)
    for name, value in pairs(readings) do
      if name == "throttled" then
        assert.is_boolean(value)
      else
        assert.is_true(ranges[name][1] <= value and value <= ranges[name][2], name)
      end
    end
  end)
end)

describe("the sensors in /sys and /proc #driverless", function()
  local real_root = system.root
  after_each(function()
    system.root = real_root
  end)

  local CARD = "/sys/bus/pci/devices/0000:03:00.0"

  it("are an AMD card's, found by its address", function()
    system.root = machine.lay_out(under(CARD, {
      gpu_busy_percent = 50,
      ["hwmon/hwmon4/freq1_input"] = 2400000000,
      ["hwmon/hwmon4/freq2_input"] = 1249000000,
      ["hwmon/hwmon4/temp1_input"] = 64000,
      ["hwmon/hwmon4/temp1_crit"] = 100000,
      ["hwmon/hwmon4/power1_average"] = 128000000,
      ["hwmon/hwmon4/power1_cap"] = 256000000,
    }))
    machine.lay_out({ ["/sys/bus/pci/devices/0000:01:00.0/gpu_busy_percent"] = 99 }, system.root)
    local card = Sysfs.open "*:03:00.0"
    assert.same({
      clock = 2.4e9,
      memory_clock = 1.249e9,
      temperature = 64,
      power = 128,
      power_limit = 256,
      busy = 0.5,
      throttled = false,
    }, (read(card)))

    local meter <close> = card:meter()
    core.nap(0.01)
    local first, before = meter:next()
    core.nap(0.01)
    local last, after = meter:next()
    assert.near(128, (after - before) / (last - first), 1e-3)

    machine.lay_out({ [CARD .. "/hwmon/hwmon4/power1_average"] = 255000000 }, system.root)
    assert.equal("the power limit", select(2, read(card)).cause)
    machine.lay_out({ ["/sys/bus/pci/devices/0001:03:00.0/gpu_busy_percent"] = 1 }, system.root)
    assert.is_nil(Sysfs.open "*:03:00.0")
  end)

  for driver, files in pairs {
    i915 = { ["drm/card1/gt_act_freq_mhz"] = 2000, ["drm/card1/gt/gt0/throttle_reason_thermal"] = 1 },
    xe = { ["tile0/gt0/freq0/act_freq"] = 2000, ["tile0/gt0/freq0/throttle/reason_thermal"] = 1 },
  } do
    it("are an Intel card's under " .. driver, function()
      files["hwmon/hwmon2/energy1_input"] = 1000000
      files["hwmon/hwmon2/power1_max"] = 0
      system.root = machine.lay_out(under(CARD, files))
      local readings, totals = read(Sysfs.open "0000:03:00.0", { [CARD .. "/hwmon/hwmon2/energy1_input"] = 3000000 })
      assert.is_true(readings.power > 0 and readings.power <= 2 / 0.05)
      readings.power = nil
      assert.same({ { clock = 2e9, throttled = true }, "heat" }, { readings, totals.cause })
    end)
  end

  it("tell that a Radeon's junction is at its limit while its edge is cool", function()
    system.root = machine.lay_out(under(CARD .. "/hwmon/hwmon4", {
      temp1_input = 70000,
      temp1_crit = 100000,
      temp2_input = 100000,
      temp2_crit = 110000,
    }))
    assert.is_nil(read(Sysfs.open "0000:03:00.0").throttled)
    machine.lay_out({ [CARD .. "/hwmon/hwmon4/temp2_input"] = 109000 }, system.root)
    assert.equal("heat", select(2, read(Sysfs.open "0000:03:00.0")).cause)
  end)

  it("give a sleeping Intel card no clock, and its sustained power limit", function()
    system.root = machine.lay_out(under(CARD, {
      ["tile0/gt0/freq0/act_freq"] = 0,
      ["hwmon/hwmon2/power1_cap"] = 384000000,
      ["hwmon/hwmon2/power1_max"] = 192000000,
    }))
    assert.same({ power_limit = 192 }, (read(Sysfs.open "0000:03:00.0")))
  end)

  it("give the least memory limit of the process's cgroups", function()
    system.root = machine.lay_out {
      ["/proc/self/cgroup"] = "0::/jobs/one",
      ["/sys/fs/cgroup/jobs/memory.max"] = 1 << 30,
      ["/sys/fs/cgroup/jobs/one/memory.max"] = "max",
    }
    assert.equal(1 << 30, require("lucl.sensors.cgroup").memory_limit())
  end)

  it("are nil where files are absent, empty, damaged or folders", function()
    system.root = machine.lay_out(under(CARD, {
      gpu_busy_percent = "",
      ["hwmon/hwmon0/freq1_input"] = "N/A",
      ["hwmon/hwmon0/temp1_input"] = "12 monkeys",
      ["hwmon/hwmon0/power1_input/x"] = 1,
    }))
    assert.same({}, (read(Sysfs.open "0000:03:00.0")))
    assert.same({}, (read(Cpu.open(), {})))
    assert.same({}, { Sysfs.open "0000:04:00.0", Sysfs.open(nil), Sysfs.open("0000:03:00.0"):meter(), nil })
  end)

  it("are a CPU's, for the cores that the process may use", function()
    local first = core.get_affinity(core.thread_id())[1]
    local cpu, zone = "/sys/devices/system/cpu/cpu" .. first, "/sys/class/powercap/intel-rapl:0"
    local function stat(user, idle)
      return ("cpu  9 9 9 9 9 9 9 9\ncpu%d %d 0 0 %d 0 0 0 0 0 0\ncpu9999 %d 0 0 0 0 0 0 0"):format(
        first,
        user,
        idle,
        user
      )
    end
    system.root = machine.lay_out {
      ["/proc/stat"] = stat(100, 100),
      [cpu .. "/cpufreq/scaling_cur_freq"] = 3200000,
      [cpu .. "/thermal_throttle/core_throttle_count"] = 5,
      ["/sys/class/hwmon/hwmon0/name"] = "nvme",
      ["/sys/class/hwmon/hwmon0/temp1_input"] = 30000,
      ["/sys/class/hwmon/hwmon1/name"] = "coretemp",
      ["/sys/class/hwmon/hwmon1/temp1_input"] = 96000,
      [zone .. "/name"] = "package-0",
      [zone .. "/constraint_0_power_limit_uw"] = 64000000,
    }
    assert.same(
      { clock = 3.2e9, temperature = 96, power_limit = 64, busy = 0.75, throttled = false },
      (read(Cpu.open(), { ["/proc/stat"] = stat(103, 101) }))
    )
    assert.equal("heat", select(2, read(Cpu.open(), { [cpu .. "/thermal_throttle/core_throttle_count"] = 6 })).cause)
  end)

  for version, case in pairs {
    v1 = {
      "4:cpu,cpuacct:/jobs/one\n3:cpuset:/other",
      "/sys/fs/cgroup/cpu,cpuacct/jobs",
      { ["cpu.cfs_quota_us"] = 150000, ["cpu.cfs_period_us"] = 100000, ["cpu.stat"] = "throttled_time 5" },
      "nr_throttled 9\nthrottled_time 900000000005",
    },
    v2 = {
      "0::/jobs/one",
      "/sys/fs/cgroup/jobs",
      { ["cpu.max"] = "150000 100000", ["one/cpu.max"] = "max 100000", ["cpu.stat"] = "throttled_usec 5" },
      "nr_throttled 9\nthrottled_usec 900000005",
    },
  } do
    it("tell when the quota of a parent cgroup " .. version .. " held threads back", function()
      system.root = machine.lay_out(under(case[2], case[3]), machine.lay_out { ["/proc/self/cgroup"] = case[1] })
      assert.is_false(read(Cpu.open(), {}).throttled)
      local readings, totals = read(Cpu.open(), { [case[2] .. "/cpu.stat"] = case[4] })
      assert.same({ true, "a CPU quota of 1.5 cores" }, { readings.throttled, totals.cause })
      assert.near(900, totals.held, 1e-6)
    end)
  end
end)

describe("NVML #driverless", function()
  local folder
  setup(function()
    folder = support.tempdir()
    local words = { "-shared", "-fPIC", "-o", folder .. "/libnvidia-ml.so.1", "spec/sensors/fake_nvml.c" }
    assert.equal(0, select(3, support.spawn("cc", words)))
  end)

  local function run(reasons, script)
    local prelude = [[local Nvidia, sensors = require "lucl.sensors.nvidia", require "lucl.sensors"
      local card = Nvidia.open "0123ABCD456789EF0123456789ABCDEF" ]]
    local path = folder .. ":" .. (os.getenv "LD_LIBRARY_PATH" or "")
    local out, err, code =
      support.script(prelude .. script, { env = { LD_LIBRARY_PATH = path, FAKE_REASONS = reasons } })
    assert.equal(0, code, err)
    return out
  end

  it("finds a card by its UUID or its address, and no other", function()
    local script =
      [[print(card:poll().clock, Nvidia.open(nil, "0000:01:00.0"):poll().clock, Nvidia.open(("f"):rep(32)))]]
    assert.equal("1500000000.0\t345000000.0\tnil\n", run("0", script))
  end)

  it("gives nil for what it does not tell, and takes only power and heat for throttling", function()
    local script = [[local s, totals = sensors.start(card):finish()
      print(s.temperature, s.power_limit, s.power, s.busy, s.throttled, totals.cause)]]
    assert.equal("nil\tnil\t300.0\t0.5\tfalse\tfalse\n", run("0x3", script))
    assert.matches("true\tthe power limit\n", run("0x4", script))
    assert.matches("true\theat\n", run("0x48", script))
  end)

  it("notes the steps of the energy counter while the host does other things", function()
    local script = [[local meter <close> = card:meter()
      local core = require "lucl.core"
      local steps, last_time, last_joules = 0, 0, 0
      while steps < 3 do
        core.nap(0.25)
        for time, joules in meter.next, meter do
          assert(last_time < time and time <= core.now() and last_joules < joules and joules <= 300 * core.now())
          steps, last_time, last_joules = steps + 1, time, joules
        end
      end
      print(math.abs(last_joules / 30 - (last_joules + 15) // 30) < 1e-3) -- the counter moves by 30 J
      card:meter()]]
    assert.equal("true\n", run("0", script))
  end)
end)
