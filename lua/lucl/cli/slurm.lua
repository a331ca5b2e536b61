-- Runs a sweep's shards as a Slurm job array, and their merge as a job that follows it.
--
-- Nothing is remembered between runs: the journals say which shards are finished, and Slurm's queue says which are
-- on their way, since a job is known by the path of its script.
local errors = require "lucl.errors"
local files = require "lucl.files"
local uv = require "luv"

local slurm = {}

---@class lucl.slurm.Plan
---@field file string The sweep file
---@field journal string
---@field count integer Of shards
---@field unfinished integer[]
---@field still_unfinished fun(): integer[]
---@field sweep_arguments string[] Those of `lucl` for a task, but for --shard
---@field merge_arguments string[]
---@field sbatch string[]? The user's options
---@field detach boolean?
---@field quiet boolean?

---@class lucl.slurm.Job
---@field id string "12", or "12_3" for a task
---@field shard integer? Nil for the merge
---@field count integer?
---@field state string

local LONGEST_POLL = 15 -- seconds
local QUEUE_TRIES = 10 -- a busy controller times out now and then
local LOG_LINES = 8
local NOT_FOUND = 127

local quote = files.quote

---@param command string
---@return string? output Nil on failure
---@return string complaint
local function execute(command)
  local pipe = assert(io.popen(command .. " 2>&1 </dev/null"))
  local output = pipe:read "a"
  local ok, _, code = pipe:close()
  if code == NOT_FOUND then
    errors.raise "--slurm needs sbatch and squeue on the PATH; without Slurm, run each --shard I/N, then lucl merge"
  end
  return ok and output or nil, output:match "^.*%S" or ""
end

---@param seconds number
local function sleep(seconds)
  for _ = 1, math.ceil(seconds * 10) do
    uv.sleep(100) -- in slices, between which Ctrl-C is noticed
  end
end

---The waiting and running jobs whose scripts are in `folder`.
---@param folder string
---@param tries integer
---@return lucl.slurm.Job[]
local function queued(folder, tries)
  local output, complaint = execute(
    "unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES; "
      .. quote { "squeue", "--noheader", "--all", "--array", "--user=" .. uv.getuid(), "--format=%i %T %o" }
  )
  if not output then
    if tries == 1 then errors.raise("cannot read Slurm's queue: %s", complaint) end
    sleep(LONGEST_POLL)
    return queued(folder, tries - 1)
  end
  local jobs = {}
  for id, state, place, script in output:gmatch "(%d[%d_]*) (%u[%u_]*) (/[^\n]*)/([^/\n]*)" do
    local shard, count = id:match "_(%d+)", script:match "^shard%-of%-(%d+)"
    if place == folder then
      jobs[#jobs + 1] = { id = id, state = state, shard = tonumber(shard), count = tonumber(count) }
    end
  end
  return jobs
end

---@param list integer[] Ascending
---@return string ranges As "1-3,7"
local function ranges(list)
  local parts, first = {}, list[1]
  for i, index in ipairs(list) do
    if list[i + 1] ~= index + 1 then
      table.insert(parts, first == index and tostring(index) or first .. "-" .. index)
      first = list[i + 1]
    end
  end
  return table.concat(parts, ",")
end

---Takes out `--array=%N`, which limits how many tasks run at once, and refuses the options that cannot be passed on.
---@param given string[]
---@return string[] options
---@return string throttle
local function check_options(given)
  local options, throttle = {}, ""
  for _, option in ipairs(given) do
    local name = option:match "^%-%-[^=]*" or option:sub(1, 2)
    if option:find "^%-%-array=%%%d+$" then
      throttle = option:match "%%%d+"
    elseif name == "--array" or name == "-a" then
      errors.raise "lucl sets sbatch's --array itself; --array=%%4 runs at most 4 shards at once"
    elseif name == "--clusters" or name == "-M" then
      errors.raise "name the cluster in SLURM_CLUSTERS rather than in an option, so that squeue finds the jobs too"
    elseif name == "--wrap" then
      errors.raise "sbatch's --wrap would replace the sweep"
    else
      options[#options + 1] = option
    end
  end
  return options, throttle
end

---Writes a script that runs this very lucl in this folder, whatever environment Slurm gives it.
---@param path string
---@param arguments string[]
---@param template string The script's last lines, with %s for the command
local function write_script(path, arguments, template)
  local lucl = quote { os.getenv "LUCL_LUA" or uv.exepath(), uv.fs_realpath(arg[0]), table.unpack(arguments) }
  local lines = {
    "#!/bin/sh",
    "cd " .. quote { uv.cwd() } .. " || exit 2",
    "export " .. quote { "LUA_PATH_5_4=" .. package.path, "LUA_CPATH_5_4=" .. package.cpath },
    template:format(lucl),
  }
  files.replace(path, table.concat(lines, "\n") .. "\n")
end

---Of two options that disagree, sbatch takes the later.
---@param defaults string[]
---@param users string[]
---@param fixed string[]
---@return string id
local function submit(defaults, users, fixed)
  local output, complaint =
    execute(table.concat({ "sbatch --parsable", quote(defaults), quote(users), quote(fixed) }, " "))
  local id = output and ("\n" .. output):match "\n(%d+)[;\n]"
  if not id then errors.raise("sbatch submitted no job: %s", complaint) end
  return id --[[@as string]]
end

---@param plan lucl.slurm.Plan
---@param format string
---@param ... any
local function say(plan, format, ...)
  if not plan.quiet then io.stderr:write(format:format(...), "\n") end
end

---The queue, once the jobs that are ending have let go of their journals.
---@param plan lucl.slurm.Plan
---@param folder string
---@return lucl.slurm.Job[]
local function settled_queue(plan, folder)
  local jobs = queued(folder, 1)
  for _, job in ipairs(jobs) do
    if job.count and job.count ~= plan.count then
      local message = "job %s still runs this sweep in %d shards: wait for it, or scancel it, before using %d"
      errors.raise(message, job.id:match "%d+", job.count, plan.count)
    elseif job.state == "COMPLETING" then
      sleep(2)
      return settled_queue(plan, folder)
    end
  end
  return jobs
end

---Submits the shards that are neither finished nor queued, and a merge that waits for all that are not finished.
---@param plan lucl.slurm.Plan
---@param folder string
---@param options string[]
---@param throttle string
---@return string merge Its job's id
local function submit_all(plan, folder, options, throttle)
  local coming, awaited, missing = {}, {}, {}
  local merge
  for _, job in ipairs(settled_queue(plan, folder)) do
    if job.shard then
      coming[job.shard] = true
      table.insert(awaited, job.id)
    else
      merge = job
    end
  end
  for _, index in ipairs(plan.unfinished) do
    if not coming[index] then table.insert(missing, index) end
  end
  if awaited[1] then say(plan, "Already in Slurm's queue: %d of %d shards.", #awaited, plan.count) end
  if merge and not missing[1] and merge.state == "RUNNING" then return merge.id end

  local name = "--job-name=lucl-" .. plan.file:match("[^/]*$"):gsub("%.lua$", "")
  local logs = folder:gsub("%%", "%%%%")
  if missing[1] then
    local script = ("%s/shard-of-%d.sh"):format(folder, plan.count)
    write_script(script, plan.sweep_arguments, 'exec %s --shard "$SLURM_ARRAY_TASK_ID/' .. plan.count .. '"')
    local defaults = { name, "--output=" .. logs .. "/shard-%a.log" }
    awaited[#awaited + 1] = submit(defaults, options, { "--array=" .. ranges(missing) .. throttle, script })
    say(plan, "Submitted shards %s of %d as job %s.", ranges(missing), plan.count, awaited[#awaited])
  end
  if merge then execute(quote { "scancel", merge.id }) end
  local script = folder .. "/merge.sh"
  local fixed = { "--output=" .. logs .. "/merge.log", "--open-mode=truncate" }
  os.remove(folder .. "/merge.exit")
  local record = ("echo $code >%s"):format(quote { folder .. "/merge.exit" }):gsub("%%", "%%%%")
  write_script(script, plan.merge_arguments, "%s\ncode=$?\n" .. record .. "\nexit $code")
  if awaited[1] then
    table.insert(fixed, "--dependency=afterok:" .. table.concat(awaited, ":"))
    table.insert(fixed, "--kill-on-invalid-dep=yes")
  end
  fixed[#fixed + 1] = script
  local id = submit({ name .. "-merge" }, options, fixed)
  say(plan, "Submitted the merge as job %s. Logs go to %s.", id, folder)
  return id
end

---Polls ever more seldom, to spare the controller.
---@param plan lucl.slurm.Plan
---@param folder string
local function wait(plan, folder)
  local pause = 0.3
  local told
  while true do
    local jobs = queued(folder, QUEUE_TRIES)
    local running, waiting = 0, 0
    if not jobs[1] then return end
    for _, job in ipairs(jobs) do
      if job.shard and job.state == "PENDING" then waiting = waiting + 1 end
      if job.shard and job.state ~= "PENDING" then running = running + 1 end
    end
    local news = ("Shards: %d waiting, %d running, %d ended."):format(waiting, running, plan.count - waiting - running)
    if news ~= told then say(plan, "%s", news) end
    sleep(pause)
    pause = math.min(pause * 1.05, LONGEST_POLL)
    told = news
  end
end

---@param plan lucl.slurm.Plan
---@param folder string
---@param merge string
---@return integer exit_code
local function conclude(plan, folder, merge)
  local unfinished = plan.still_unfinished()
  if unfinished[1] then
    local log = ("%s/shard-%d.log"):format(folder, unfinished[1])
    local lines = {}
    for line in (files.read(log) or ""):gmatch "[^\n]+" do
      lines[#lines + 1] = line
    end
    local ending = lines[1]
      and ("\n%s ends:\n  %s"):format(log, table.concat(lines, "\n  ", math.max(1, #lines - LOG_LINES + 1)))
    local message = "%s %s of %d did not finish; the same command submits only what is left%s"
    errors.raise(message, unfinished[2] and "shards" or "shard", ranges(unfinished), plan.count, ending or "")
  end
  local code = math.tointeger(tonumber(files.read(folder .. "/merge.exit") or ""))
  if not code then errors.raise("the merge, job %s, did not finish; the same command submits it again", merge) end
  io.stdout:write(files.read(folder .. "/merge.log") or "")
  return code --[[@as integer]]
end

---@param plan lucl.slurm.Plan
---@return integer exit_code
function slurm.run(plan)
  local options, throttle = check_options(plan.sbatch or {})
  execute "sbatch --version"
  local path = plan.journal:gsub("%.[^./]*$", "") .. ".slurm"
  local _, why = uv.fs_mkdir(path, tonumber("777", 8))
  local folder = uv.fs_realpath(path .. "/.")
  if not folder then errors.raise("cannot make a folder for the jobs' scripts and logs: %s", why) end
  local merge = submit_all(plan, folder, options, throttle)
  if plan.detach then return 0 end
  say(plan, "Waiting. Ctrl-C leaves the jobs running, and the same command waits for them again.")
  wait(plan, folder)
  return conclude(plan, folder, merge)
end

return slurm
