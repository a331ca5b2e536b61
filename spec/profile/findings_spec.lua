-- The findings that rest on times, from logs whose times are chosen here.
local log = require "lucl.layer.log"
local profile = require "lucl.profile"
local support = require "spec.support"

local PROCESS, QUEUE, KERNEL, RANGE, COMMAND, OUTCOME, CALL, LIMITS, BUILD = 1, 2, 3, 4, 5, 6, 13, 17, 33
local LAUNCH, DEVICE_CLOCK, SECOND = 0x11F0, 1 << 40, 1000000000

local function record(type, numbers, ...)
  local body = ("i8"):rep(#numbers):pack(table.unpack(numbers)) .. ("s4"):rep(select("#", ...)):pack(...)
  body = body .. ("\0"):rep(-#body % 8)
  return ("I4I2I2"):pack(8 + #body, type, #numbers) .. body
end

-- The profile of a program on a GPU that launches a kernel of `duration` nanoseconds once in each `period`. `more` has
-- its `range`, the duration of its `first` launch, and a number of `builds` of a second each that come before.
local function profile_of(launches, duration, period, more)
  more = more or {}
  local builds, range = more.builds or 0, more.range or { 1024, 64 }
  local records = {
    "lucl-log\2\0\0\0\0\0\0\0",
    record(PROCESS, { 1, 0 }, "app"),
    record(QUEUE, { 1, 1, 4 }, "device", "1.0", "platform"),
    record(KERNEL, { 1, 1 }, "step"),
    record(RANGE, { 1, 1, range[1], 0, 0, 0, 0, 0, range[2], 0, 0 }),
  }
  for i = 1, builds do
    table.insert(records, record(CALL, { (i - 1) * SECOND, i * SECOND, 1, 0 }, "clBuildProgram"))
    table.insert(records, record(BUILD, { 1 + i, i, (i - 1) * SECOND, i * SECOND, 1, 0, 1 }, "clBuildProgram", "", "/"))
  end
  for i = 1, launches do
    local time = builds * SECOND + i * period
    table.insert(records, record(COMMAND, { LAUNCH, 1, 1, 0, time, 1, 1 }))
    local stamp = DEVICE_CLOCK + time
    table.insert(records, record(OUTCOME, { i, time, 0, stamp, stamp, stamp + (i == 1 and more.first or duration) }))
  end
  table.insert(records, record(LIMITS, { 1, 256, 32, 512, 0, 0, 0, 0 }))
  local folder = support.tempdir()
  support.write(folder .. "/0-0.log", table.concat(records))
  local wall = builds + (launches + 1) * period * 1e-9
  local made = profile.of_run({ log = log.read(folder, 0), name = "app", exit_code = 0, wall = wall, cpu = 2 }, 1)
  assert.same({ launches, {} }, { #made.commands, made.notes })
  return made
end

local function findings_of(...)
  local messages = {}
  for _, finding in ipairs(profile_of(...).findings) do
    messages[finding.kind] = finding.message
  end
  return messages
end

describe("#driverless a profile's findings", function()
  it("are none where long kernels keep the device busy", function()
    assert.same({}, findings_of(1000, 900000, 1000000))
  end)

  it("name wall, CPU and device time where the device idles", function()
    local message = findings_of(9, 1000000, 100000000).host
    assert.matches("1.00 s of wall time and 2.00 s of CPU time, and only 9.00 ms was on the device", message)
  end)

  it("name brief launches only where they are many", function()
    assert.matches(
      "2,000 launches, most of them of step, ran for about 2.00 µs",
      findings_of(2000, 2000, 3000).overhead
    )
    assert.same({}, findings_of(499, 2000, 3000))
  end)

  it("name builds that take most of the run, and then not what they dwarf", function()
    local found = findings_of(2000, 2000, 3000, { builds = 20 })
    assert.matches("compiled for 20.0 s of the run's 20.0 s %(20 builds", found.build)
    assert.same({ build = found.build }, found)
    assert.same({}, findings_of(10, 2000, 3000, { builds = 1 }))
  end)

  it("name work-groups that leave most of a warp idle", function()
    local function groups(global, size)
      return findings_of(9, 900000, 1000000, { range = { global, size } }).groups
    end
    assert.matches("1,048,576 work%-items in work%-groups of 1, .* 97%% is wasted", groups(1 << 20, 1))
    assert.matches("groups of 33, .* 48%% is wasted", groups(33000, 33))
    assert.matches("groups of at most 2, since nothing larger divides", groups(2 * 100003, 0))
    assert.same({}, { groups(1 << 20, 32), groups(1 << 20, 0), groups(100000, 100), groups(16, 1) })
  end)
end)

describe("#driverless a profile's kernels", function()
  it("have their ranges and limits, and a first launch apart where it differs", function()
    local kernel = profile_of(3, 100000, 1000000, { first = 900000 }).by_kernel[1]
    local range = kernel.ranges[1]
    assert.same({ { 1024 }, { 64 }, 3 }, { range.global_size, range.local_size, range.count })
    assert.same({ 256, 512 }, { kernel.work_group_size, kernel.local_memory })
    assert.near(900e-6, range.first.duration, 1e-12)
    assert.near(100e-6, range.max, 1e-12)
    assert.near(1100e-6, range.total, 1e-12)
    assert.is_nil(profile_of(3, 100000, 1000000, { first = 150000 }).by_kernel[1].ranges[1].first)
  end)
end)
