local programs = require "spec.layer.programs"
local support = require "spec.support"

local FOLDER = support.root .. "/spec/check"
local has_oclgrind = require("lucl.check.oclgrind").is_installed()

describe("lucl check -- PROGRAM", function()
  local holds = programs.holds

  -- Returns stdout and stderr. Oclgrind runs only where `options` has `seconds`.
  local function check(modes, code, options)
    options = options or {}
    local command = { programs.compile(FOLDER .. "/faults.c"), "faults.cl", table.unpack(modes) }
    local settings = { cwd = FOLDER, code = code, env = options.env }
    return programs.lucl("check --seconds " .. (options.seconds or 0), command, settings)
  end

  local function at(words)
    return programs.line("spec/check/faults.cl", words)
  end

  it("names an access out of bounds, does not make it, and outlasts a crash", function()
    local out, err = check({ "far", "abort" }, 1)
    assert.equal("", out)
    holds(err, at "y[i + by]" .. ": shift writes out of bounds in global memory: y[i + by]", "died of SIGABRT")
    holds(err, programs.line("spec/check/faults.c", "1 << 28"), "It happened 256 times, in 1 launch.", "2 faults")
    local item, index = err:match "Work%-item %((%d+)%) writes index (%d+) of y %(argument 0%), which has 256 elements"
    assert.equal(1 << 28, index - item)
  end)

  it("passes a sound program, and says what it left out", function()
    local out, err = check({ "null" }, 0)
    assert.equal("1\n", out)
    assert.matches("shift +2  all +none\n.*Races and barriers of shift: %-%-seconds is 0", err)
    holds(err, "Not counted as faults:\n  clReleaseMemObject", "lucl check: no faults found in what was checked\n")
  end)

  it("is no success where the program fails, or nothing was checked", function()
    holds(select(2, check({ "fail" }, 7)), "lucl check: the program failed with exit code 7\n")
    holds(select(2, check({ "idle" }, 2)), "nothing was checked: the program launched no kernel")
    holds(select(2, programs.lucl("check", { "true" }, { code = 2 })), "no OpenCL call was seen in true")
    local out, err = check({}, 2, { env = { LUCL_CLANG = "no-such-clang" } })
    assert.equal("1\n", out)
    holds(err, "Accesses of shift: LUCL_CLANG names 'no-such-clang'", "lucl check: nothing was checked\n")
  end)

  it("finds late launches among thousands, and counts repeats #slow", function()
    local _, err = check({ "late" }, 1)
    holds(err, "It happened 118 times, in 59 launches.", programs.line("spec/check/faults.c", "i % 100"))
    assert.matches("shift +12,002  all", err)
  end)

  it("keeps the report of a launch behind a user event, when the program leaves at once #slow", function()
    for _, queue in ipairs { "in order", "unordered" } do
      holds(select(2, check({ "gated", queue }, 1)), "Work-item (0) writes index -1 of y")
    end
  end)

  it("finds each misuse of a buffer, and the host's mistakes #slow", function()
    local _, err = check({ "misuse", "tile" }, 1)
    holds(
      err,
      at "y[i + by]" .. ": shift reads a buffer that nothing wrote: x[i]",
      "shift writes to a read-only buffer: y[i + by]\n  y (argument 0) was made with CL_MEM_READ_ONLY",
      programs.line("spec/check/faults.c", "the input"),
      "shift reads a write-only buffer: x[i]",
      "of x (argument 1), which is NULL.",
      "The host reads a buffer that nothing wrote",
      at ".mass;" .. ": weigh has a buffer that is not a whole number of its structs",
      "bodies (argument 0) has 268 bytes, and the kernel's body has 16.",
      at "tile[i] =" .. ": reverse writes out of bounds in local memory: tile[i]",
      "writes index 15 of tile (argument 1), which has 15 elements (60 bytes).",
      "CL_INVALID_WORK_GROUP_SIZE",
      "lucl check: 9 faults\n"
    )
  end)

  it("takes no sound use of memory or barriers for a fault #slow", function()
    local out, err = check({ "contents", "synced" }, 0, { seconds = 0.3 })
    assert.equal("3\n", out)
    if support.sanitized then return holds(err, "no faults found in what was checked") end
    holds(err, has_oclgrind and "lucl check: no faults found\n" or "apt install oclgrind")
  end)

  it("finds races and a divergent barrier in some groups of large launches, with their real ids #slow", function()
    if not has_oclgrind then return pending "Oclgrind is not installed" end
    if support.sanitized then return pending "ASan refuses to start behind Oclgrind's library" end
    if support.driver == "oclgrind" then return pending "Oclgrind would interpret the whole of each launch" end
    local _, err = check({ "races" }, 1, { seconds = 2 })
    holds(
      err,
      ("%s and %s: reverse has a read-write race in local memory"):format(at "tile[i] =", at "= tile["),
      at "if (meets" .. ": corner has a write-write race in global memory",
      "Work-item (400, 499) at",
      "Work-item (404, 499) at",
      at "of early" .. ": early has a divergent barrier",
      "Only 4 out of 16 work-items",
      " of 524,288 groups of 1 launch",
      "lucl check: 3 faults\n"
    )
  end)
end)
