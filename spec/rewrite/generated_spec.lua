-- Random kernels, counted here and by Oclgrind, which interprets them one instruction at a time.
local checking = require "spec.rewrite.checking"
local cl = require "lucl"
local rewrite = require "lucl.rewrite"
local support = require "spec.support"

local KERNELS = 3 * tonumber(os.getenv "LUCL_FUZZ" or 1)
local RANGE = { 32, local_size = 8 }

-- stylua: ignore
local GRAMMAR = {
  index = { "i", "(i * 3 + n) % 32", "picks[i] % 32", "n % 32", "picks[picks[(i + n) % 32] % 32] % 32" },
  test = { "(i + n) % 3", "picks[$index] > 40", "i < 20", "($test && $test)", "($test || $test)" },
  value = {
    "x[$index]", "tile[$index % 8]", "*(x + $index)", "(s + $value)", "($value * s)", "($value - s / 3)",
    "($test ? $value : s * 0.5f)", "fetch(x, $index)", "pairs[$index].b", "($test ? x : x + 1)[$index % 31]",
  },
  statement = {
    "s += $value;", "y[i] = $value;", "y[i] -= $value;", "n++;", "if ($test) $statement", "{ $statement $statement }",
    "if ($test) { $statement } else $statement", "{ Pair p = pairs[$index]; n += p.a & 1; }",
    "for (int j = 0; j < i % 4; j++) { if ($test) continue; $statement if ($test) break; $statement }",
    "{ int j = i % 3; while (j--) $statement }", "{ int j = 2; do $statement while (--j && $test); }",
    "switch ($index % 4) { case 0: $statement case 1: case 2: $statement break; default: $statement }",
  },
}

local function generate(seed)
  local function expand(text, depth)
    return (
      text:gsub("%$(%l+)", function(rule)
        seed = seed * 6364136223846793005 + 1442695040888963407
        local choices = GRAMMAR[rule]
        return expand(choices[(seed >> 33) % (depth > 2 and 3 or #choices) + 1], depth + 1)
      end)
    )
  end
  -- PoCL 3 miscompiles the original if it has both returns.
  return ("#define RETURNS_EARLY %d\n"):format(seed % 2)
    .. expand(
      [[
typedef struct { int a; float b; } Pair;
float fetch(__global const float *p, int i) { if (i % 5 == 0) return p[0]; return p[i] + 1; }
__kernel void k(__global float *y, __global const float *x, __global const int *picks, __global const Pair *pairs) {
  __local float tile[8];
  int i = get_global_id(0), n = 0;
  Pair first = pairs[0]; // Oclgrind crashes if a function is first called in a later group.
  float s = fetch(x, i) * 2 + first.b;
  if (RETURNS_EARLY && get_group_id(0) == 1) return;
  tile[i % 8] = s;
  barrier(CLK_LOCAL_MEM_FENCE);
  $statement $statement
  for (int turn = 0; turn < 2; turn++) { $statement barrier(CLK_LOCAL_MEM_FENCE); }
  if (!RETURNS_EARLY && get_group_id(0) != 2) {
    for (int turn = 0; turn < picks[0] % 3 + 1; turn++) { $statement barrier(CLK_LOCAL_MEM_FENCE); }
    $statement
  }
  if (!RETURNS_EARLY && $test) return;
  $statement
  if ($test) y[i] = s;
}]],
      0
    )
end

-- Both this process and the one under Oclgrind make the job with it.
local JOB = [[
local cl, q, source, options = require "lucl", ...
local program = q:build(source, { options = options })
local x, picks = q:buffer(cl.array("float", 32):iota()), q:buffer(cl.array("int", 32):random(1, 0, 99))
return { kernel = program:kernel(), args = { q:buffer("float", 32), x, picks, q:buffer(program:type "Pair", 32) } }]]

local function by_oclgrind(source)
  local script = ([[
    local q = require("lucl").queue()
    local job = load(%q)(q, %q, "-cl-opt-disable")
    q:run(job.kernel, { 32, local_size = 8 }, table.unpack(job.args)):wait()]]):format(JOB, source)
  local words =
    { "--inst-counts", support.build .. "/with-lucl", support.write(support.tempdir() .. "/run.lua", script) }
  local listing, complaints = support.spawn("oclgrind", words, { env = { LUCL_DEVICE = false } })
  assert.matches("Instructions executed", listing, complaints)
  local function number(pattern)
    return tonumber(((listing:match(pattern) or "0"):gsub(",", "")))
  end
  local totals = { flops = 2 * number "([%d,]+) %- call llvm.fmuladd" }
  for name in ("fadd fsub fmul fdiv"):gmatch "%S+" do
    totals.flops = totals.flops + number("([%d,]+) %- " .. name)
  end
  for space in ("global local"):gmatch "%S+" do
    totals["read " .. space] = number("load " .. space .. " %(([%d,]+)")
    totals["write " .. space] = number("store " .. space .. " %(([%d,]+)")
  end
  totals["read global"] = totals["read global"] + 8 * number "([%d,]+) %- call llvm.memcpy" -- a Pair
  return totals
end

describe("a generated kernel #slow", function()
  local q = support.queue()
  for seed = 1, KERNELS do
    local source = generate(seed)

    it(("has Oclgrind's counts, with seed %d"):format(seed), function()
      if support.sanitized or not os.execute "command -v oclgrind > /dev/null" then return pending "needs Oclgrind" end
      local job = load(JOB)(q, source)
      job.range = RANGE
      local counted <close> = rewrite.count(q, job)
      local totals = { flops = counted.flops.total, ["read local"] = 0, ["write global"] = 0 }
      for _, site in ipairs(counted.sites) do
        local key = site.class == "access" and site.kind .. " " .. site.space
        if key then totals[key] = (totals[key] or 0) + site.count * site.bytes end
      end
      assert.same(by_oclgrind(source), totals, source)
    end)

    it(("passes its bounds checks with the same output, with seed %d"):format(seed), function()
      local job, other = load(JOB)(q, source), load(JOB)(q, source)
      local checked, program = checking.build(q, job.kernel.program)
      assert.same({}, (checking.run(q, checked, program, "k", RANGE, job.args)), source)
      q:run(other.kernel, RANGE, table.unpack(other.args)):wait()
      assert(cl.allclose(q:read(job.args[1]), q:read(other.args[1])))
    end)
  end
end)
