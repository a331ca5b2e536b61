-- Runs tuners in fresh processes on the same matrices, each with a compile cache of its own, and times them from
-- start to exit.
local cl = require "lucl"
local files = require "lucl.files"
local gemm = dofile "bench/sweep/gemm.lua"
local json = require "dkjson"
local tables = require "lucl.tables"
local uv = require "luv"

local Runner = {}
Runner.__index = Runner

-- The matrices are made in a process of their own, so that this one holds no context while others are timed.
local MAKE_MATRICES = [[
  local cl, gemm = require "lucl", dofile "bench/sweep/gemm.lua"
  for name, array in pairs(gemm.matrices(cl.queue(), %d)) do array:save(%q .. "/" .. name .. ".npy") end]]

function Runner.new(size)
  local folder = uv.fs_realpath(assert(uv.fs_mkdtemp "build/sweep-XXXXXX"))
  assert(os.execute(files.quote { uv.exepath(), "-e", MAKE_MATRICES:format(size, folder) }))
  return setmetatable({ folder = folder }, Runner)
end

-- Runs `copies` of a command side by side. Tasks with the same `cache` share one.
function Runner:run(words, task, copies)
  local path = self.folder .. "/task.json"
  task = tables.copy(task, { folder = self.folder, cache = self.folder .. "/" .. task.cache })
  uv.fs_mkdir(task.cache, tonumber("700", 8))
  local variables = {}
  for i, name in ipairs { "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME" } do
    variables[i] = name .. "=" .. task.cache
  end
  task.began = uv.hrtime() / 1e9
  files.replace(path, json.encode(task))
  local pipes = {}
  for i = 1, copies or 1 do
    pipes[i] =
      assert(io.popen(("env %s %s %s"):format(files.quote(variables), files.quote(words), files.quote { path, i })))
  end
  local outcome
  for _, pipe in ipairs(pipes) do
    outcome = json.decode(pipe:read("a"):match "([^\n]*)\n$" or "")
    assert(pipe:close() and outcome, words[1] .. " failed")
  end
  outcome.seconds = uv.hrtime() / 1e9 - task.began
  return outcome
end

function Runner:lucl(task, copies)
  return self:run({ "build/with-lucl", "bench/sweep/timed.lua" }, task, copies)
end

function Runner:kernel_tuner(python, task)
  local facts =
    { file = gemm.FILE, atol = gemm.ATOL, params = gemm.PARAMS, rules = gemm.RULES, device = cl.device().name }
  return self:run({ python, "bench/sweep/kernel_tuner_gemm.py" }, tables.copy(task, facts))
end

function Runner:__close()
  os.execute(files.quote { "rm", "-rf", self.folder })
end

return Runner
