-- Each program of examples/puzzles gets its answer in the first screen of one command.
local programs = require "spec.layer.programs"
local support = require "spec.support"

local holds = programs.holds

-- The summary's first 24 lines on a terminal of 100 columns.
local function first_screen(words, file, ...)
  local _, summary = programs.lucl(words, { programs.puzzle(file), ... })
  local lines, rows = {}, 0
  for line in summary:gmatch "(.-)\n" do
    rows = rows + math.max(1, math.ceil(utf8.len(line) / 100))
    if rows <= 24 then table.insert(lines, line) end
  end
  return table.concat(lines, "\n")
end

local function at(file, words)
  return programs.line("examples/puzzles/" .. file, words)
end

describe("the puzzle of", function()
  it("the slow first read is a finish on the wrong queue #slow", function()
    if support.driver == "oclgrind" then return pending "Oclgrind corrupts the heap of this program at its exit" end
    local file = "slow_first_read.cpp"
    local screen = first_screen("profile", file, programs.long() // (support.queue().device.type == "gpu" and 1 or 4))
    holds(screen, "[queue] clFinish at " .. at(file, "cl::finish"), "launch of settle at " .. at(file, "EnqueueArgs"))
    holds(screen, "[wait] The blocking read at " .. at(file, "ReadBuffer"), "waited for 1 kernel (settle)")
  end)

  it("the three clocks is what clock() counts", function()
    holds(first_screen("profile", "three_clocks.c", 10), "calls clock(), which counts the CPU time of all threads")
  end)

  it("the time of zero is a launch that was refused", function()
    local screen = first_screen("profile", "zero_time.c")
    holds(screen, "twice at " .. at("zero_time.c", "NDRange"), "failed 3 times", "1024 is not a multiple of 100")
    holds(screen, at("setup.h", "COMMAND_START"), "event is NULL")
  end)

  it("the idle check is its printf", function()
    holds(first_screen("profile", "idle_printf.c", 64), "[printf] root can call printf")
  end)

  it("the throughput is in the kernel's row #slow", function()
    assert.matches("\ntriad [^\n]*B/s, [%d.]+ %a?FLOP/s", first_screen("profile --count", "throughput.c", 256))
    local profile = programs.profile { programs.puzzle "throughput.c", 256, count = true }
    local range = profile.by_kernel[1].ranges[1]
    assert.same({ 12 * 256, 2 * 256 }, { range.bytes, range.flops })
    assert.near(range.bytes / range.median, profile.by_kernel[1].bandwidth, 1)
  end)
end)
