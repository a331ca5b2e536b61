-- The launch overhead: what a job's time includes beyond its kernels' own work. It is measured with a job of the same
-- shape that launches the calibration kernel, whose own work is known.
local core = require "lucl.core"
local kernels = require "lucl.measure.helper_kernels"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"

local overhead = {}

local SAMPLES = 500
local SECONDS = 0.015

---A sampler with the job's mode, cache state and number of launches, and the calibration kernel in place of its own.
---@param sampled lucl.Sampler
---@param variant? integer of the calibration kernel
---@return lucl.Sampler
function overhead.calibration_for(sampled, variant)
  local launch = kernels.calibration(sampled.queue, variant)
  local launches = sampled.launches
  local function run(q)
    for _ = 1, launches do
      q:submit(launch.kernel, launch.range, table.unpack(launch.args))
    end
  end
  local calibration = sampler.new(sampled.queue, sampled.launch and launch or { run = run })
  calibration.untimed = sampled.untimed
  calibration.batch = sampled.batch
  return calibration
end

---A batch has so little noise that its time shows which address the kernel stores to, and how its end falls on the
---device's clock. The job's own kernel differs in both. So each batch runs another variant, and they are averaged.
---@param sampled lucl.Sampler
---@return number device the mean of the middle half
---@return number host
local function time_batches(sampled)
  local samples, walls = {}, {}
  local deadline = core.now() + SECONDS
  repeat
    local calibration = overhead.calibration_for(sampled, #samples)
    calibration:take(1)
    table.insert(samples, calibration.samples[1])
    table.insert(walls, calibration.walls[1])
  until #samples >= kernels.CALIBRATION_LENGTHS and core.now() >= deadline
  table.sort(samples)
  local quarter = #samples // 4
  return statistics.summary(table.move(samples, 1 + quarter, #samples - quarter, 1, {})).mean, statistics.median(walls)
end

---@param sampled lucl.Sampler
---@param calibration? lucl.Sampler where one was sampled in turn with the job
---@return number device, number host seconds a run
function overhead.measure(sampled, calibration)
  if sampled.launches == 0 then return 0, 0 end
  local device, host
  if sampled.batch then
    device, host = time_batches(sampled)
  else
    if not calibration then
      calibration = overhead.calibration_for(sampled)
      calibration:take(1)
      calibration:clear()
      calibration:take(3)
      calibration:take(SAMPLES, SECONDS)
    end
    device, host = statistics.median(calibration.samples), statistics.median(calibration.walls)
  end
  return math.max(device - sampled.launches * kernels.calibration_work(sampled.queue), 0), host
end

return overhead
