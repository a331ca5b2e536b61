-- lucl sweep FILE
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local shard = require "lucl.results.shard"
local sweep_file = require "lucl.cli.sweep_file"
local sweep_flags = require "lucl.cli.sweep_flags"

local command = {}

---@param parser table
function command.configure(parser)
  parser:argument("file", "A Lua file that returns a sweep table, or a T1 job (.json).")
  parser:argument("sbatch", "With --slurm, and after --: options for sbatch."):args "*"
  sweep_flags.configure(parser)
  parser:mutex(
    parser:option("--shard", "Run one of N parts of the sweep, with a journal of its own."):argname "I/N",
    parser:option("--slurm", "Run N shards as a Slurm job array, and merge them."):argname("N"):convert(tonumber)
  )
  parser:flag("--detach", "With --slurm, submit the jobs and return at once.")
end

---@param sweep lucl.Sweep
---@param given table
---@return integer exit_code
local function hand_to_slurm(sweep, given)
  local count = math.tointeger(given.slurm) or 0
  if count < 1 or count > shard.LIMIT then
    errors.raise("--slurm takes a number of shards from 1 to %d, got %s", shard.LIMIT, given.slurm)
  end
  given.journal = sweep_file.journal(given.file, sweep)
  local plan = require("lucl.sweep.planner").new(definition.new(sweep)):plan()
  sweep_flags.check_saves(given, given.journal) -- planning has read the headers
  local function unfinished()
    return require("lucl.results.merge").unfinished(given.journal, count, plan)
  end
  local flags = sweep_flags.repeat_flags(given)
  local merge_arguments = { "merge", given.file, "--shards=" .. count, table.unpack(flags) }
  if given.strict then table.insert(merge_arguments, "--strict") end
  for _, path in ipairs(given.save) do
    merge_arguments[#merge_arguments + 1] = "--save=" .. path
  end
  return require("lucl.cli.slurm").run {
    file = given.file,
    journal = given.journal,
    count = count,
    unfinished = unfinished(),
    still_unfinished = unfinished,
    sweep_arguments = { "sweep", given.file, table.unpack(flags) },
    merge_arguments = merge_arguments,
    sbatch = given.sbatch,
    quiet = sweep.quiet,
    detach = given.detach,
  }
end

---@param given table
---@return integer exit_code
function command.run(given)
  if not given.slurm and (given.sbatch[1] or given.detach) then
    errors.raise("'%s' goes with --slurm; lucl sweep runs one file", given.sbatch[1] or "--detach")
  end
  sweep_flags.outlive_readers()
  local sweep = sweep_flags.load(given.file, given)
  if sweep_file.is_t1(given.file) and not sweep.expect and not given.quiet then
    io.stderr:write "The job has no ReferenceArguments, so its outputs are not checked.\n"
  end
  if given.slurm then return hand_to_slurm(sweep, given) end
  if given.shard then
    sweep.shard = given.shard
    sweep.journal = sweep_file.journal(given.file, sweep)
  end
  local checked = definition.new(sweep)
  sweep_flags.check_saves(given, checked.given.journal)
  local results = require "lucl.sweep.run"(checked, { terminate = true, saves = given.save })
  return sweep_flags.conclude(assert(results), given)
end

return command
