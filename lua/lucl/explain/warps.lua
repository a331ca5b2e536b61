-- Traces some of a launch's work-groups, replays them as warps, and scales each site's figures to the whole launch.
local core = require "lucl.core"

local warps = {}

local EVENTS = 1 << 19 -- about how many are traced
local FEWEST_GROUPS, MOST_GROUPS = 4, 1024
local GOLDEN = (math.sqrt(5) - 1) / 2
local SCALED = { "requests", "issued", "cycles", "least", "unused", "repeats" }

---A site that ran, with what the replay found. Sums are estimates for the whole launch.
---@class lucl.explain.Site: lucl.rewrite.Site
---@field requests number Executions by a warp; 0 where no traced group reached it
---@field issued number The same, where joined components share one request
---@field cost number? Sectors or passes a request
---@field ideal number?
---@field cycles number Of one compute unit
---@field least number The cycles that would do
---@field unused number Bytes in its sectors that the group never used
---@field repeats number Requests at the address of the one before
---@field stride integer? Bytes between neighbouring work-items, where most have the same
---@field span integer Bytes from its lowest address to its highest
---@field object string? The vector or struct whose components are joined with it
---@field is_regular boolean Neighbours are evenly spaced, though perhaps otherwise in each request
---@field is_packed boolean Only one warp of a group diverges here, and the lanes that take one way are neighbours
---@field divergent number? A share of its requests
---@field alone number? The share in which one lane went its way alone
---@field idle number Cycles in which lanes wait because of this branch

---One group from each of several equal stretches of the launch, or all of them. The place in a stretch varies, so
---that the groups do not all lie on one edge of a grid.
---@param counted lucl.rewrite.Counted
---@return integer[] groups From 0
local function choose_groups(counted)
  local total, events = #counted.work, 8 * counted.items -- a trace leaves each work-item some room
  for _, site in ipairs(counted.sites) do
    if site.class == "access" or site.class == "branch" then events = events + site.count end
  end
  local count = math.min(math.max(math.floor(EVENTS / events * counted.group_count), FEWEST_GROUPS), MOST_GROUPS, total)
  local groups = {}
  for i = 1, count do
    local first, beyond = (i - 1) * total // count, i * total // count
    groups[i] = first + math.floor(i * GOLDEN % 1 * (beyond - first))
    if i == count and count >= 16 then groups[i] = total - 1 end -- where a guard such as `i < n` parts a warp
    local is_near = first <= counted.heaviest and counted.heaviest < beyond
    if is_near and counted.work[counted.heaviest + 1] > counted.work[groups[i] + 1] then
      groups[i] = counted.heaviest
    end
  end
  return groups
end

---Whether a compiler would join the access with others to the same vector or struct. It joins none in a large struct.
---@param site lucl.rewrite.Site
---@return boolean
local function is_component(site)
  return site.base ~= nil and site.whole <= 256
end

---@param sites lucl.rewrite.Site[]
---@return lucl.ReplaySite[]
local function describe(sites)
  local described, objects = {}, {}
  for i, site in ipairs(sites) do
    local class = (site.class == "branch" or site.class == "barrier") and site.class or "other"
    if site.class == "access" then class = site.space == "local" and "local" or "global" end
    local object = is_component(site) and ("%s %s %s"):format(class, site.kind, site.base)
    if object then objects[object] = objects[object] or i end
    local entry = { class = class, writes = site.kind == "write", bytes = site.bytes, count = site.count }
    entry.object, entry.whole = objects[object], site.whole
    described[i] = table.move(site.weights or {}, 1, #(site.weights or {}), 1, entry)
  end
  return described
end

---@param counted lucl.rewrite.Counted
---@param lanes integer
---@return lucl.explain.Site[] sites Those that ran
---@return {groups: integer, iterations: integer?} traced
function warps.replay(counted, lanes)
  local trace = counted:trace(choose_groups(counted))
  local figures =
    core.replay_warps(describe(counted.sites), trace.events, trace.counts, trace.capacity, trace.lanes, lanes)
  local sites = {}
  for i, site in ipairs(counted.sites) do
    local found = figures[i]
    local function mean(sum)
      return found.requests > 0 and sum / found.requests or nil
    end
    found.object = is_component(site) and site.base or nil
    found.cost, found.ideal = mean(found.cost), mean(found.ideal)
    found.divergent, found.alone = mean(found.divergent), mean(found.alone)
    for _, name in ipairs(SCALED) do
      found[name] = found[name] * site.count / math.max(found.traced, 1)
    end
    if site.count > 0 then table.insert(sites, setmetatable(found, { __index = site })) end
  end
  return sites, { groups = #trace.groups, iterations = trace.iterations }
end

return warps
