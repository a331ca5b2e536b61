-- q:explain beside Nsight Compute, on the same kernels as OpenCL C and as CUDA: their figures, and the time that each
-- takes to give them. It needs nvcc and ncu. With a kernel's name, it only explains that one and prints its seconds.
local cl = require "lucl"
local files = require "lucl.files"
local text = require "lucl.text"
local uv = require "luv"

local N = 1024
local TIMED = { saxpy = true, tiled_transpose = true, naive_product = true, bodies = true }
local FIGURES = { "global read", "global write", "local read", "local write", "flops" }

local launches = dofile(arg[0]:gsub("[^/]*$", "launches.lua", 1))(N)
local q = cl.queue()
local args = { q:buffer("float", #launches.x), q:buffer(launches.x), q:buffer(launches.index) }
local program = q:build(launches.source, { defines = { N = N } })

local function explain(launch)
  local job, began = { kernel = program:kernel(launch.name), range = launch.range, args = args }, cl.now()
  return q:explain(job), cl.now() - began
end

for _, launch in ipairs(launches) do
  if launch.name == arg[1] then return print(select(2, explain(launch))) end
end
if not (q.device.warp_size_nv and os.execute "command -v nvcc ncu > /dev/null") then
  return print "This needs an NVIDIA GPU, nvcc and ncu."
end

-- What the hardware's counters give: sectors as a mean over all requests of a kind, and passes as a total.
local function figures_of(e)
  local figures, requests = { flops = e.flops }, {}
  for _, access in ipairs(e.accesses) do
    local name = access.space .. " " .. access.kind
    figures[name] = (figures[name] or 0) + access.requests * (access.cost or 0)
    requests[name] = (requests[name] or 0) + access.requests
  end
  for name, count in pairs(requests) do
    if name:find "global" then figures[name] = figures[name] / count end
  end
  return figures
end

local ncu = dofile(launches.folder .. "ncu.lua")
local folder = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-bench-XXXXXX"))
ncu.prepare(launches, N, folder)
local theirs, their_seconds = ncu.profile(launches, folder)
local rows, agreeing, our_seconds = { { "lucl / ncu", table.unpack(FIGURES) } }, 0, 0
for i, launch in ipairs(launches) do
  local e, seconds = explain(launch)
  local ours, agrees = figures_of(e), true
  our_seconds, rows[i + 1] = our_seconds + seconds, { launch.name }
  for column, name in ipairs(FIGURES) do
    local a, b = ours[name] or 0, theirs[launch.name][name] or 0
    local is_near = math.abs(a - b) <= 0.05 * b
    rows[i + 1][column + 1] = a + b == 0 and "" or ("%.4g / %.4g%s"):format(a, b, is_near and "" or " !")
    agrees = agrees and is_near
  end
  agreeing = agreeing + (agrees and 1 or 0)
end
print(q.device.name .. "\n" .. text.table(rows))
print(("%d of %d kernels agree within 5%% in every figure."):format(agreeing, #launches))
print(("All of them in one process: lucl %.3g s, ncu %.3g s.\n"):format(our_seconds, their_seconds))

-- What each tool adds to a process that runs the kernel once. lucl starts with an empty compile cache.
rows = { { "one kernel", "q:explain", "ncu's process", "lucl / that", "less the program's own", "lucl / that" } }
for _, launch in ipairs(launches) do
  if TIMED[launch.name] then
    local command = { "env", ("CUDA_CACHE_PATH=%s/%s"):format(folder, launch.name), arg[-1], arg[0], launch.name }
    local pipe <close> = assert(io.popen(files.quote(command)))
    local ours, _, whole = assert(pipe:read "n"), ncu.profile({ launch }, folder)
    local added = whole - ncu.run_alone(launch, folder)
    local row = { launch.name, text.seconds(ours), text.seconds(whole), ("%.2f"):format(ours / whole) }
    table.insert(rows, table.move({ text.seconds(added), ("%.2f"):format(ours / added) }, 1, 2, 5, row))
  end
end
print(text.table(rows, "lrrrrr"))
os.execute(files.quote { "rm", "-r", folder })
