-- Identical devices, which play one contest after another together: each takes points from the same search, and the
-- first holds the finals.
local Entry = require "lucl.worker.configuration"
local Examiner = require "lucl.sweep.evaluate"
local Loop = require "lucl.pool.loop"
local copy = require "lucl.tables"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local finals = require "lucl.sweep.finals"
local journal = require "lucl.results.journal"
local results = require "lucl.results"

local DEPTH = 6 -- tasks in a station's line, for each worker that builds
local HELD_LIMIT = 1 << 30 -- bytes of arrays, past which no task is planned ahead
-- How often a run may die with one configuration in flight before that is blamed. In isolation it is seldom at fault.
local DEATHS = { [true] = 5, [false] = 2 }

---@class lucl.sweep.Team
---@field private stations lucl.sweep.Station[]
---@field private crew lucl.sweep.Crew
---@field private setting lucl.sweep.Setting
---@field private examiner lucl.sweep.Examiner
---@field private contest lucl.sweep.Contest
---@field private deadline number
---@field private exhausted boolean The search has no more to propose
---@field private baseline lucl.sweep.Task? The baseline, while it is in line
---@field private reference {expect: lucl.sweep.Expectation[], offsets: table<string, integer>}? The baseline's outputs
local Team = {}
Team.__index = Team

---@param setting lucl.sweep.Setting
---@param crew lucl.sweep.Crew
---@param stations lucl.sweep.Station[]
---@return lucl.sweep.Team
function Team.new(setting, crew, stations)
  local examiner = Examiner.new(crew, setting.definition.given)
  return setmetatable({ setting = setting, crew = crew, stations = stations, examiner = examiner }, Team)
end

---@private
---@param point lucl.Point
---@return lucl.sweep.Task
function Team:plan(point)
  local task = self.setting.planner:task(point)
  self.examiner:hold(task)
  return task
end

---Keeps the arrays that the baseline changed, or those that `outputs` names, as what all other points must give.
---@private
---@param task lucl.sweep.Task
---@param row lucl.Row
---@param outputs lucl.sweep.Outputs?
function Team:adopt_reference(task, row, outputs)
  local label = results.label(task.point)
  if row.status ~= "ok" or not outputs then
    errors.raise("the baseline %s failed, so nothing can be verified (%s): %s", label, row.status, row.message)
  end
  ---@cast outputs lucl.sweep.Outputs
  local named, places, expect, arrays = self.setting.definition.given.outputs, {}, {}, {}
  for _, place in ipairs(named or {}) do
    places[definition.at(task.point, Entry.find, outputs.slot_at, place, "outputs")] = place
  end
  for place, slot in pairs(named and {} or outputs.slot_at) do
    if type(place) == "string" and place < (places[slot] or "\255") then places[slot] = place end
  end
  for slot, array in ipairs(outputs.arrays) do
    local data = self.setting.planner:describe(array)
    if named and places[slot] or not named and data.digest ~= task.job.slots[slot].digest then
      expect[#expect + 1] = { place = places[slot], slot = not places[slot] and slot or nil, data = data }
      arrays[data.digest] = array
    end
  end
  if #expect == 0 then
    errors.raise("the baseline %s changed none of its arrays, so they verify nothing; name some in outputs", label)
  end
  self.reference = { expect = expect, offsets = self.crew.store:hold(arrays) }
  for _, expectation in ipairs(expect) do
    expectation.offset = self.reference.offsets[expectation.data.digest]
  end
end

---Puts the baseline first in line, where it lacks a row or its outputs are wanted.
---@private
---@param needs_outputs boolean
function Team:queue_baseline(needs_outputs)
  local contest = self.contest
  local needs_row = contest.owns_baseline and not contest.baseline
  needs_outputs = needs_outputs and self.setting.definition.verified == "baseline" and not self.reference
  if self.baseline or not (needs_row or needs_outputs) then return end
  local task = self:plan(contest.baseline_point)
  task.untimed, self.baseline = not needs_row, task
  table.insert(self.stations[1].line, 1, task)
end

---@private
---@return lucl.sweep.Station shortest
---@return integer waiting How many tasks are in all the lines
function Team:lines()
  local shortest, waiting = self.stations[1], 0
  for _, station in ipairs(self.stations) do
    if #station.line < #shortest.line then shortest = station end
    waiting = waiting + #station.line
  end
  return shortest, waiting
end

---Asks the search for one more point, if there is room for it.
---@private
---@return boolean added
function Team:extend()
  local contest, station, waiting = self.contest, self:lines()
  local depth = self.crew.isolated and DEPTH * math.max(station.capacity, 1) or 1
  local full = #station.line >= depth or #station.line > 0 and self.crew.store.in_use > HELD_LIMIT
  if self.exhausted or full or waiting >= contest.search.lookahead then return false end
  -- The search does not know of a baseline until that has its row, but the budget counts it.
  local planned = #contest.rows + waiting - (self.baseline and self.baseline.untimed and 1 or 0)
  self.exhausted = planned >= contest.total
  if self.exhausted then return false end
  local index, reason = contest.search:ask()
  self.exhausted = reason == "done"
  if not index then return false end
  local point = copy(contest.problem.axes, contest.search.space:point(index))
  if contest:is_baseline(point) then
    self.baseline.index = index
    return true
  end
  self:queue_baseline(true)
  local task = self:plan(point)
  task.index = index
  table.insert(station.line, task)
  station:dispatch()
  return true
end

---Makes a row of the task at the head of a station's line.
---@private
---@param station lucl.sweep.Station
---@param built lucl.sweep.Built
function Team:settle(station, built)
  local contest, setting, task = self.contest, self.setting, station.line[1]
  local given, key = setting.definition.given, contest:key(task)
  local deaths = setting.contents.unfinished[key] or 0
  local is_reference = task == self.baseline and setting.definition.verified == "baseline"
  local row, outputs, final
  if deaths >= DEATHS[given.isolate] and not task.untimed then
    local message = ("%d earlier runs of the sweep died while this configuration was running"):format(deaths)
    row = { params = task.point, status = "crash", message = message }
  else
    if not (built.failure or task.untimed) then setting.ledger:start(key, task.point) end
    task.job.expect = task.job.expect or self.reference and self.reference.expect
    local request = { par = contest:par(task.point), precision = given.precision, outputs = is_reference }
    row, outputs, final = self.examiner:examine(station, task, built, request)
  end
  if not task.untimed then
    row.key, row.device = key, contest.device
    setting.ledger:add(row)
    local value = contest:enter(row)
    local index = task.index or contest.search.space:find(task.point)
    if index then contest.search[task.index and "tell" or "known"](contest.search, index, value) end
  end
  if final then errors.raise("%s; without isolation the sweep cannot go on", row.message) end
  if is_reference then self:adopt_reference(task, row, outputs) end
  if task == self.baseline then self.baseline = nil end
  self.examiner:release(table.remove(station.line, 1))
end

---Works off a station's line until the search or the time is over. Every contest gets at least one row.
---@private
---@param station lucl.sweep.Station
function Team:serve(station)
  local function late()
    return Loop.now() > self.deadline and self.contest.rows[1] ~= nil
  end
  local function ready()
    return station.line[1] and (self.baseline or station.line[1]) == station.line[1]
  end
  local function fill()
    repeat
      self.crew:wait_for_host()
    until not self:extend()
  end
  local function advance()
    local built = station:await(late)
    if built then self:settle(station, built) end
  end
  while not late() do
    if not station.line[1] then fill() end
    if select(2, self:lines()) == 0 then return end
    if ready() then
      self.crew.loop:together { advance, fill } -- later points are planned while a worker tries this one
    else
      Loop.wait(function()
        return ready() or late() or select(2, self:lines()) == 0
      end)
    end
  end
end

---Searches until the budget is spent.
---@param contest lucl.sweep.Contest
---@param deadline number
---@return boolean in_time
function Team:search(contest, deadline)
  self.contest, self.deadline, self.exhausted = contest, deadline, false
  self:queue_baseline(false)
  local bodies = {}
  for i, station in ipairs(self.stations) do
    bodies[i] = function()
      self:serve(station)
    end
  end
  self.crew.loop:together(bodies)
  local _, waiting = self:lines()
  for _, station in ipairs(self.stations) do
    for _, task in ipairs(station.line) do
      self.examiner:release(task)
    end
    station.line, self.baseline = {}, nil
  end
  for _, station in ipairs(self.stations) do
    station:dismiss()
  end
  return waiting == 0 and (self.exhausted or #contest.rows >= contest.total)
end

---Tries each finalist again on fresh inputs, and then times them together.
---@private
---@param rows lucl.Row[]
---@return table[]? measurements
---@return lucl.Row? failure
---@return integer? culprit
function Team:measure_finalists(rows)
  local station, examiner, tasks, jobs, round = self.stations[1], self.examiner, {}, {}, 0
  for i, row in ipairs(rows) do
    tasks[i], round = self:plan(row.params), round + row.median
    tasks[i].job.expect = tasks[i].job.expect or self.reference and self.reference.expect
  end
  local leader = station:lookup(tasks[1].job)
  local worker = station:engage(tasks[1], leader and leader.worker)
  local measurements, failure, culprit
  for i, task in ipairs(tasks) do
    failure, jobs[i] = examiner:trial(station, worker, task), task.job
    if failure then
      culprit = not Examiner.deserves_retry(failure, station, worker) and i or nil
      break
    end
  end
  if not failure then
    local request = { jobs = jobs, round = round, precision = self.setting.definition.given.precision }
    measurements, failure = self.crew:time(worker, station.on_host, "finals", request)
  end
  worker.busy, worker.used = false, true
  for _, task in ipairs(tasks) do
    examiner:release(task)
  end
  return measurements, failure and examiner:failed(tasks[culprit or 1], failure), culprit
end

---@param contest lucl.sweep.Contest
function Team:hold_finals(contest)
  local setting, ledger, objective = self.setting, self.setting.ledger, self.setting.definition.objective
  local function score(row)
    ledger:score(row)
  end
  self.contest = contest
  local retries = 1
  while true do
    local rows = finals.choose(contest.rows, objective, contest.baseline)
    if #rows == 0 then return end
    local recalled = finals.recall(setting.contents, rows, objective)
    if recalled then
      for i, row in ipairs(rows) do
        journal.apply_final(row, recalled[i])
        score(row)
      end
      return ledger:record_finals(rows)
    end
    self:queue_baseline(true)
    if self.baseline then self:settle(self.stations[1], assert(self.stations[1]:await())) end
    local measurements, failure, culprit = self:measure_finalists(rows)
    if measurements then
      finals.judge(rows, measurements, objective, score)
      return ledger:record_finals(rows)
    end
    ---@cast failure lucl.Row
    if culprit then
      failure.message = failure.message .. "\n(it had passed once, and failed when it was tried again for the finals)"
      ledger:overrule(rows[culprit], failure)
    elseif retries == 0 then
      local note = "The finals failed (%s: %s), so the ranking rests on first measurements."
      return table.insert(ledger.notes, note:format(failure.status, failure.message:match "[^\n]*"))
    else
      retries = retries - 1
    end
  end
end

---Lets go of what the last contest held.
function Team:rest()
  if self.reference then self.crew.store:release(self.reference.offsets) end
  self.reference = nil
end

return Team
