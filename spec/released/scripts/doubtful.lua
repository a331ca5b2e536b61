-- Sweeps whose journals, as 6314df9 wrote them, hold rows that must not be trusted. Runs those that the arguments name.
local cl = require "lucl"

local SWEEPS = {
  -- EACH = 4 does a quarter of the work, and nothing checks it.
  unchecked = {
    source = "kernel void k(global int *y) { y[get_global_id(0)] = 1; }",
    params = { EACH = { 1, 4 } },
    range = function(p)
      return 64 // p.EACH
    end,
    args = { cl.array("int", 64) },
  },
  -- The output is right before the kernel runs.
  untouched = {
    source = "kernel void k(global int *y) { if (WRITE) *y = 0; }",
    params = { WRITE = { 0, 1 } },
    range = 1,
    args = { cl.array("int", 1) },
    expect = { y = { 0 } },
  },
  -- Every run but the first finds its work done.
  in_place = {
    source = "kernel void k(global volatile int *y) { while (*y > 0) *y -= STEP; }",
    params = { STEP = { 1, 2 } },
    range = 1,
    args = { cl.array("int", { 4000 }) },
    expect = { y = { 0 } },
  },
}
for _, name in ipairs(arg) do
  local sweep = SWEEPS[name]
  sweep.journal = name .. ".jsonl"
  sweep.precision = 0.5
  sweep.isolate = false
  sweep.quiet = true
  local ran, results = pcall(cl.sweep, sweep)
  local resumed = 0
  for _, row in ipairs(ran and results.rows or {}) do
    if row.resumed then resumed = resumed + 1 end
  end
  print(name .. ": " .. (ran and ("%d ok, %d resumed"):format(results.counts.ok or 0, resumed) or "refused"))
end
