-- What a sweep shows while it runs: a bar that redraws itself on a terminal, and a line for each row anywhere else.
local core = require "lucl.core"
local results = require "lucl.results"
local text = require "lucl.text"
local uv = require "luv"

local REDRAW = 0.1 -- seconds
local BAR = 20 -- columns
local STDERR = 2

---@class lucl.sweep.Progress
---@field private total integer
---@field private done integer
---@field private failed integer
---@field private resumed integer
---@field private began number
---@field private deadline number
---@field private first number? When the first new row came
---@field private drawn number
---@field private objective lucl.Objective
---@field private terminal boolean
---@field private quiet boolean?
---@field private group lucl.sweep.Group?
---@field private phase string?
local Progress = {}
Progress.__index = Progress

---Values and messages are the user's text, which must not steer the terminal.
---@param line string
---@return string
local function printable(line)
  return text.printable((line:gsub("%c", " ")))
end

---@param sweep lucl.sweep.Definition
---@param total integer
---@param resumed integer
---@return lucl.sweep.Progress
function Progress.new(sweep, total, resumed)
  local self = { total = total, done = resumed, resumed = resumed, failed = 0, began = core.now(), drawn = 0 }
  self.objective = sweep.objective
  self.quiet = sweep.given.quiet
  self.deadline = self.began + ((sweep.given.budget or {}).seconds or math.huge)
  self.terminal = not self.quiet and uv.guess_handle(STDERR) == "tty" and os.getenv "TERM" ~= "dumb"
  return setmetatable(self, Progress)
end

---Starts counting again, once it is known how many of the journal's rows are kept.
---@param resumed integer
function Progress:restart(resumed)
  self.done = resumed
  self.resumed = resumed
end

---A line that stays.
---@param line string
function Progress:say(line)
  if self.quiet then return end
  io.stdout:flush()
  io.stderr:write((self.terminal and "\r\27[K" or "") .. printable(line) .. "\n")
  self.drawn = 0
end

---@private
---@param row lucl.Row
---@return string
function Progress:score(row)
  local name = self.objective.name
  if name == "median" or not row.score then return text.seconds(row.median) end
  if name == "energy" and row.score == row.energy then return ("%.4g J"):format(row.score) end
  if name == "bandwidth" then return text.rate(row.score, "B/s") end
  if name == "throughput" then return text.rate(row.score, "FLOP/s") end
  return ("%s %.4g"):format(name, row.score)
end

---@param row lucl.Row
function Progress:count(row)
  self.done = self.done + 1
  if row.status ~= "ok" then self.failed = self.failed + 1 end
  self.first = self.first or core.now()
  if self.terminal or self.quiet then return end
  local outcome = row.status == "ok" and self:score(row) or row.status .. ": " .. row.message:match "[^\n]*"
  local width = #tostring(self.total)
  self:say(("[%" .. width .. "d/%d] %s  %s"):format(self.done, self.total, results.label(row.params), outcome))
end

---@param group lucl.sweep.Group Whose best to show
---@param phase string? What to show instead of the time left
function Progress:watch(group, phase)
  self.group = group
  self.phase = phase
end

---@private
---@return string?
function Progress:time_left()
  local left = self.deadline - core.now()
  local fresh = self.done - self.resumed
  -- The first row also paid for starting the workers.
  if fresh > 1 then left = math.min(left, (core.now() - self.first) / (fresh - 1) * (self.total - self.done)) end
  if left == math.huge then return nil end
  local seconds = math.ceil(math.min(math.max(left, 0), 1e9))
  if seconds < 3600 then return ("%d:%02d left"):format(seconds // 60, seconds % 60) end
  return ("%d:%02d:%02d left"):format(seconds // 3600, seconds // 60 % 60, seconds % 60)
end

function Progress:draw()
  if not self.terminal or core.now() - self.drawn < REDRAW then return end
  self.drawn = core.now()
  local share = math.max(self.done / math.max(self.total, 1), (core.now() - self.began) / (self.deadline - self.began))
  local filled = math.floor(math.min(share, 1) * BAR)
  local best = self.group and self.group.best
  local parts = { ("█"):rep(filled) .. ("░"):rep(BAR - filled), ("%d/%d"):format(self.done, self.total) }
  parts[#parts + 1] = self.phase or self:time_left()
  if self.failed > 0 then table.insert(parts, self.failed .. " failed") end
  if best then table.insert(parts, ("best %s  %s"):format(self:score(best), results.label(best.params))) end
  local line = printable(table.concat(parts, "  "))
  local cut = utf8.offset(line, core.terminal_width(STDERR) or 80)
  io.stderr:write("\r" .. (cut and line:sub(1, cut - 1) or line) .. "\27[K")
end

function Progress:__close()
  if self.terminal then io.stderr:write "\r\27[K" end
end

return Progress
