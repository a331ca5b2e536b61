-- The process that speed.lua and search.lua time: one sweep, or one share of its builds. It reads its task from a
-- JSON file, and writes its outcome to standard output.
local cl = require "lucl"
local gemm = dofile "bench/sweep/gemm.lua"
local json = require "dkjson"
local uv = require "luv"

local task = json.decode(assert(io.open(arg[1])):read "a")
local kinds = {}

local function run(sweep)
  sweep.journal = task.cache .. "/journal.jsonl"
  os.remove(sweep.journal)
  local results = cl.sweep(sweep)
  local origin = uv.hrtime() / 1e9 - results.elapsed - task.began
  local rows = {}
  for i, row in ipairs(results.rows) do
    rows[i] = { params = row.params, median = row.median, at = origin + row.elapsed, build = row.build_time }
    for _, warning in ipairs(row.warnings or {}) do
      rows[i].disturbed = rows[i].disturbed or warning.kind == "shared"
    end
  end
  return { rows = rows, notes = results.notes }
end

function kinds.gemm()
  local matrices = {}
  for _, name in ipairs { "a", "b", "product" } do
    matrices[name] = cl.load(("%s/%s.npy"):format(task.folder, name))
  end
  local sweep = gemm.sweep(matrices, task.count)
  sweep.workers = task.workers
  sweep.strategy = task.strategy or sweep.strategy
  sweep.seed = task.seed or sweep.seed
  return run(sweep)
end

function kinds.small()
  local n = 1 << 16
  return run {
    source = [[
      kernel void scale(global float *y, global const float *x) {
        for (int i = 0; i < EACH; i++) y[get_global_id(0) * EACH + i] = 2 * x[get_global_id(0) * EACH + i];
      }]],
    params = { EACH = { 1, 2, 4, 8, 16, 32 } },
    range = function(p)
      return n // p.EACH
    end,
    args = { cl.array("float", n), cl.array("float", n):iota(1) },
    expect = { y = cl.array("float", n):iota(2, 2) },
    quiet = true,
  }
end

-- The driver's share only: no types are asked for.
function kinds.builds()
  local q = cl.queue()
  local core = require "lucl.core"
  for i = tonumber(arg[2]), #task.points, task.workers do
    local flags = "-I bench/sweep/gemm"
    for name, value in pairs(task.points[i]) do
      flags = ("%s -D%s=%d"):format(flags, name, value)
    end
    local program <close>, code = core.build_source(q.context, q.device, flags, '#include "gemm.cl"')
    assert(code == 0, program.build_log)
  end
  return {}
end

print(json.encode(kinds[task.kind]()))
