-- Nsight Compute's figures for the kernels of kernels.cl, compiled as CUDA.
local cl = require "lucl"
local files = require "lucl.files"

local ncu = {}

local function global(what, operation)
  return ("l1tex__t_%s_pipe_lsu_mem_global_op_%s.sum"):format(what, operation)
end

-- Each figure is the first metric, over the second if there is one. Passes are totals, since the GPU's count of local
-- requests includes those in which no lane is active.
local RATIOS = {
  ["global read"] = { global("sectors", "ld"), global("requests", "ld") },
  ["global write"] = { global("sectors", "st"), global("requests", "st") },
  ["local read"] = { "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum" },
  ["local write"] = { "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum" },
}
local FLOPS = {}
for operation, flops in pairs { fadd = 1, fmul = 1, ffma = 2, dadd = 1, dmul = 1, dfma = 2 } do
  FLOPS[("smsp__sass_thread_inst_executed_op_%s_pred_on.sum"):format(operation)] = flops
end

local function run(words)
  local began = cl.now()
  local pipe = assert(io.popen(files.quote(words) .. " 2>&1"))
  local output = pipe:read "a"
  assert(pipe:close(), output)
  return output, cl.now() - began
end

-- The words that run these launches, after some of another program's.
local function command(launches, folder, ...)
  local words = table.move(
    { folder .. "/launch", folder .. "/x", folder .. "/index" },
    1,
    3,
    select("#", ...) + 1,
    { ... }
  )
  for _, launch in ipairs(launches) do
    local range = launch.range
    table.move({ launch.name, range[1], range[2], table.unpack(range.local_size) }, 1, 5, #words + 1, words)
  end
  return words
end

-- The seconds of a process that makes this launch with no profiler.
function ncu.run_alone(launch, folder)
  return select(2, run(command({ launch }, folder)))
end

-- Compiles the kernels and saves their data in a folder.
function ncu.prepare(launches, n, folder)
  local names = {}
  for i, launch in ipairs(launches) do
    names[i] = ("X(%s)"):format(launch.name)
  end
  files.replace(folder .. "/names.h", ("#define N %d\n#define KERNELS(X) %s\n"):format(n, table.concat(names, " ")))
  files.replace(folder .. "/x", launches.x:bytes())
  files.replace(folder .. "/index", launches.index:bytes())
  local source = launches.folder .. "launch.cu"
  run { "nvcc", "-O3", "-arch=native", "-include", folder .. "/names.h", source, "-o", folder .. "/launch" }
end

local function figures_of(metrics)
  local figures = { flops = 0 }
  for name, pair in pairs(RATIOS) do
    figures[name] = metrics[pair[1]] / math.max(metrics[pair[2]] or 1, 1)
  end
  for metric, flops in pairs(FLOPS) do
    figures.flops = figures.flops + flops * metrics[metric]
  end
  return figures
end

-- Profiles these launches in one process. Returns the figures by kernel, and the seconds that it took.
function ncu.profile(launches, folder)
  local metrics = {}
  for _, pair in pairs(RATIOS) do
    table.move(pair, 1, #pair, #metrics + 1, metrics)
  end
  for metric in pairs(FLOPS) do
    table.insert(metrics, metric)
  end
  local list = table.concat(metrics, ",")
  local output, seconds = run(
    command(launches, folder, "ncu", "--clock-control", "none", "--csv", "--print-units", "base", "--metrics", list)
  )
  local found = {}
  for name, metric, value in
    output:gmatch '\n"%d+","%d+","[^"]*","[^"]*","([%w_]+)[^\n]*"([%w_.]+)","[^"]*","([%d,.]+)"'
  do
    found[name] = found[name] or {}
    found[name][metric] = tonumber((value:gsub(",", "")))
  end
  assert(next(found), output)
  for name, values in pairs(found) do
    found[name] = figures_of(values)
  end
  return found, seconds
end

return ncu
