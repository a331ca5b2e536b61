-- One device's builds by key, under way or done. The oldest are forgotten when they take too much memory.

local SIZE_LIMIT = 256 << 20 -- bytes
local NEWEST_WEIGHT = 0.2 -- of the latest build, in the moving average of their times
local RECORD_SIZE = 1024 -- bytes counted for each build, beside its binary or its log

---@class lucl.pool.Built A build, under way or done
---@field key string
---@field done boolean?
---@field worker lucl.pool.Worker? The one that builds it, or holds the program
---@field binary string?
---@field findings lucl.BuildFindings[]? For each part
---@field failure lucl.worker.Failure?
---@field seconds number? How long it took; cleared once a row has reported it
---@field size integer?

---@class lucl.pool.BuildCache
---@field count integer How many have been finished
---@field private by_key table<string, lucl.pool.Built>
---@field private history lucl.pool.Built[] Those that are remembered, in the order finished
---@field private size integer Bytes
---@field seconds number? That the latest builds took, on average
local BuildCache = {}
BuildCache.__index = BuildCache

---@return lucl.pool.BuildCache
function BuildCache.new()
  return setmetatable({ count = 0, by_key = {}, history = {}, size = 0 }, BuildCache)
end

---A finished program is lost with the worker that holds it.
---@param key string
---@return lucl.pool.Built?
function BuildCache:find(key)
  local built = self.by_key[key]
  if built and built.done and built.worker and not built.worker.alive then return nil end
  return built
end

---@param key string
---@param worker lucl.pool.Worker
---@return lucl.pool.Built
function BuildCache:begin(key, worker)
  self.by_key[key] = { key = key, worker = worker }
  return self.by_key[key]
end

---@param built lucl.pool.Built
function BuildCache:forget(built)
  if self.by_key[built.key] == built then self.by_key[built.key] = nil end
end

---@param built lucl.pool.Built
---@param answer {seconds: number, binary: string?, findings: lucl.BuildFindings[]}?
---@param failure lucl.worker.Failure?
---@param keep integer How many of the latest builds are remembered whatever their size
function BuildCache:finish(built, answer, failure, keep)
  built.done = true
  built.failure = failure
  built.binary = answer and answer.binary
  built.findings = answer and answer.findings
  built.seconds = answer and answer.seconds
  if answer then
    self.seconds = NEWEST_WEIGHT * answer.seconds + (1 - NEWEST_WEIGHT) * (self.seconds or answer.seconds)
  end
  if failure or built.binary then built.worker = nil end
  built.size = RECORD_SIZE + #(built.binary or failure and failure.message or "")
  self.count = self.count + 1
  self.size = self.size + built.size
  table.insert(self.history, built)
  while self.size > SIZE_LIMIT and #self.history > keep + 1 do
    local old = table.remove(self.history, 1)
    self.size = self.size - old.size
    self:forget(old)
  end
end

return BuildCache
