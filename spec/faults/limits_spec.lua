local support = require "spec.support"

-- Each case: Lua code that goes past a limit, and words of its refusal.
local CASES = {
  { [[cl.array("float", 1 << 50)]], "are too many" },
  { [[cl.array("uchar", 1 << 45)]], "this machine has" },
  { [[q:buffer("uchar", 1 << 45)]], "in one allocation" },
  { [[q:pinned("uchar", 1 << 45)]], "this machine has" },
  { [[q:run(kernel, { 1 << 30, 1 << 30 }, cl.scratch(1))]], "2^48 work-items" },
  { [[q:run(kernel, { 1, 1, 1, 1 }, cl.scratch(1))]], "1 to 3 numbers" },
  { [[q:run(kernel, { 1 << 30, local_size = 1 << 30 }, cl.scratch(1))]], "exceeds this device's" },
  { [[q:run(kernel, 1, cl.scratch(1 << 60))]], "local memory" },
  { [[q:marker { after = many(q:marker(), 65537) }]], "at most 65536 events" },
  { [[cl.context(many(q.device, 257))]], "1 to 256 devices" },
  { [[q:link(many(q:compile "void f(void) {}", 257))]], "1 to 256 programs" },
  { [[q:build((" "):rep((16 << 20) + 1))]], "16 MiB" },
  { [[q:build_file "/dev/zero"]], "16 MiB" },
  { [[q:build '#include "/dev/zero"']], "16 MiB" },
  { [[q:build(('#include "h"\n'):rep(40), { headers = { h = (" "):rep(1 << 19) } })]], "16 MiB" },
  { [[q:build('#include "1"', { headers = chain(200, 1) })]], "nest 100 deep" },
  { [[q:build('#include "1"', { headers = chain(60, 2) })]], "number 10000" },
  { [[q:build("", { options = "-DX=" .. ("x"):rep(1 << 24) })]], "64 KiB" },
  { [[q:build("typedef struct { char a[1 << 25]; } Huge;"):type "Huge"]], "at most 16 MiB" },
  { [[q:build("typedef char Deep" .. ("[1]"):rep(40) .. ";"):type "Deep"]], "32 deep" },
  {
    [[q:run(q:build("typedef struct { char a[40000]; } S; kernel void k(S s) {}"):kernel(), 1, {})]],
    support.driver == "nvidia" and "max 32764 bytes" or "32 KiB", -- its compiler refuses first
  },
}

local PRELUDE = [[
  local cl = require "lucl"
  local uv = require "luv"
  local q = cl.queue()
  local kernel = q:build("kernel void k(local int *room) { *room = 1; }"):kernel()
  local function many(item, count)
    local list = {}
    for i = 1, count do list[i] = item end
    return list
  end
  local function chain(length, width)
    local headers = {}
    for i = 1, length do headers[tostring(i)] = ('#include "%d"\n'):format(i + 1):rep(width) end
    return headers
  end
  -- From here on, 512 MiB more and 30 s of CPU time in all. ASan reserves terabytes, and cannot live under a cap.
  local used = io.open("/proc/self/status"):read("a"):match "VmData:%s*(%d+)" * 1024
  local cap = os.getenv "CAP" == "yes" and ("--data=%d"):format(used + (512 << 20)) or ""
  assert(os.execute(("prlimit --pid %d --cpu=30 %s"):format(uv.os_getpid(), cap)))
  local function try(action)
    print((tostring(select(2, pcall(action))):gsub("\n", " ")))
  end
]]

local function refusals(lines)
  local env = { CAP = support.sanitized and "no" or "yes" }
  local out, err, code = support.script(PRELUDE .. table.concat(lines, "\n"), { env = env })
  assert(code == 0, ("exit code %d\n%s%s"):format(code, out, err))
  return out:gmatch "[^\n]+"
end

describe("under caps on memory and CPU time", function()
  it("input past each limit of the core is refused #slow", function()
    local lines = {}
    for i, case in ipairs(CASES) do
      lines[i] = ("try(function() return %s end)"):format(case[1])
    end
    local next_refusal = refusals(lines)
    for _, case in ipairs(CASES) do
      assert.matches(case[2], next_refusal(), 1, true)
    end
  end)

  it("memory that cannot be had is an error, and the script goes on", function()
    if support.sanitized then return pending "needs a cap on memory" end
    local next_line = refusals {
      [[try(function() return cl.array("uchar", 1 << 30) end)]],
      [[try(function() return cl.array("uchar", 1 << 27):totable() end)]],
      [[print(q:read(q:buffer("int", { 7 }))[1])]],
    }
    assert.matches("not enough memory for an array of 1 GiB", next_line())
    assert.matches("not enough memory", next_line())
    assert.equal("7", next_line())
  end)

  it("long runs of one character take no quadratic time", function()
    local next_line = refusals {
      [[local resolve = require("lucl.source").resolve]],
      [[print(#resolve(("\r"):rep(1 << 19)).text > 1 << 19)]],
      [[print(#resolve('#include "' .. ("a/../"):rep(1 << 16) .. '"').headers)]],
    }
    assert.same({ "true", "0" }, { next_line(), next_line() })
  end)
end)
