-- The findings that rest on times, from logs whose times are chosen here.
local log = require "lucl.layer.log"
local profile = require "lucl.profile"
local support = require "spec.support"

local PROCESS, QUEUE, KERNEL, COMMAND, OUTCOME = 1, 2, 3, 5, 6
local LAUNCH, DEVICE_CLOCK = 0x11F0, 1 << 40

local function record(type, numbers, ...)
  local body = ("i8"):rep(#numbers):pack(table.unpack(numbers)) .. ("s4"):rep(select("#", ...)):pack(...)
  body = body .. ("\0"):rep(-#body % 8)
  return ("I4I2I2"):pack(8 + #body, type, #numbers) .. body
end

-- The findings of a program that launches a kernel of `duration` nanoseconds once in each `period`.
local function findings_of(launches, duration, period)
  local records = {
    "lucl-log\2\0\0\0\0\0\0\0",
    record(PROCESS, { 1, 0 }, "app"),
    record(QUEUE, { 1, 1, 4 }, "device", "1.0", "platform"),
    record(KERNEL, { 1, 1 }, "step"),
  }
  for i = 1, launches do
    local time = i * period
    table.insert(records, record(COMMAND, { LAUNCH, 1, 1, 0, time, 1, 1 }))
    local stamp = DEVICE_CLOCK + time
    table.insert(records, record(OUTCOME, { i, time, 0, stamp, stamp, stamp + duration }))
  end
  local folder = support.tempdir()
  support.write(folder .. "/0-0.log", table.concat(records))
  local run = { log = log.read(folder, 0), name = "app", exit_code = 0, wall = (launches + 1) * period * 1e-9, cpu = 2 }
  local made, messages = profile.of_run(run, 1), {}
  assert.same({ launches, {} }, { #made.commands, made.notes })
  for _, finding in ipairs(made.findings) do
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
end)
