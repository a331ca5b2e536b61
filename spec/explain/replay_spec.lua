local cl = require "lucl"
local core = require "lucl.core"
local random = require "lucl.random"
local support = require "spec.support"

-- Each lane is a list of {site, value}. A site's place is its number, and site 0 comes after all others.
local function replay(sites, lanes, width, capacity, group)
  local counts, bytes = cl.array("uint", #lanes), {}
  for i, events in ipairs(lanes) do
    counts[i] = #events
  end
  capacity = capacity or math.max(counts:max(), 1)
  for _, events in ipairs(lanes) do
    for i = 1, capacity do
      local site, value = table.unpack(events[i] or { 0, 0 })
      table.insert(bytes, string.pack("I4I4i8", site == 0 and 1000 or site, site, value))
    end
  end
  local events = cl.frombytes("ulong", table.concat(bytes))
  return core.replay_warps(sites, events, counts, capacity, group or #lanes, width or 32)
end

local function each_lane(count, events_of)
  local lanes = {}
  for lane = 0, count - 1 do
    lanes[lane + 1] = events_of(lane)
  end
  return lanes
end

local function cost(class, bytes, address_of, width, writes)
  local lanes = each_lane(width or 32, function(lane)
    return { { 1, address_of(lane) } }
  end)
  local found = replay({ { class = class, bytes = bytes, writes = writes } }, lanes, width)[1]
  return { found.cost, found.ideal }
end

local function apart(stride, start)
  return function(lane)
    return (start or 4096) + stride * lane
  end
end

local function size_of(set)
  local count = 0
  for _ in pairs(set) do
    count = count + 1
  end
  return count
end

-- The plain model. `addresses` is by lane, from 0.
local MODEL = {}

function MODEL.global(addresses, site)
  local sectors, bytes = {}, {}
  for _, address in pairs(addresses) do
    for byte = address, address + site.bytes - 1 do
      sectors[byte // 32], bytes[byte] = true, true
    end
  end
  return size_of(sectors), math.ceil(size_of(bytes) / 32)
end

MODEL["local"] = function(addresses, site)
  local function in_pairs(distance)
    for lane, address in pairs(addresses) do
      if (addresses[lane ~ distance] or address) ~= address then return false end
    end
    return true
  end
  local load = math.min(site.bytes, 16)
  local together = math.min(32, 128 // load)
  if load > 4 and not site.writes and (in_pairs(1) or in_pairs(2)) then together = 2 * together end
  local phases, passes = {}, 0
  for lane, address in pairs(addresses) do
    for byte = 0, site.bytes - 1 do
      local phase, word = byte // load .. " " .. lane // together, (address + byte) // 4
      phases[phase] = phases[phase] or {}
      phases[phase][word % 32] = phases[phase][word % 32] or {}
      phases[phase][word % 32][word] = true
    end
  end
  for _, banks in pairs(phases) do
    local most = 0
    for _, words in pairs(banks) do
      most = math.max(most, size_of(words))
    end
    passes = passes + most
  end
  return passes, size_of(phases)
end

describe("the replay of warps #driverless", function()
  it("counts the sectors of a request, and the fewest that would do", function()
    assert.same({ 4, 4 }, cost("global", 4, apart(4)))
    assert.same({ 5, 4 }, cost("global", 4, apart(4, 4100)))
    assert.same({ 4, 4 }, cost("global", 4, apart(-4, 4220)))
    assert.same({ 8, 4 }, cost("global", 4, apart(8)))
    assert.same({ 32, 4 }, cost("global", 4, apart(8192)))
    assert.same({ 1, 1 }, cost("global", 4, apart(0)))
    assert.same({ 64, 64 }, cost("global", 64, apart(64)))
    assert.same({ 8, 8 }, cost("global", 4, apart(4), 64))
  end)

  it("counts bank passes, with broadcasts and wide accesses", function()
    assert.same({ 1, 1 }, cost("local", 4, apart(4)))
    assert.same({ 32, 1 }, cost("local", 4, apart(128)))
    assert.same({ 1, 1 }, cost("local", 4, apart(132)))
    assert.same({ 1, 1 }, cost("local", 4, apart(0)))
    assert.same({ 1, 1 }, cost("local", 1, apart(1)))
    assert.same({ 2, 2 }, cost("local", 8, apart(8)))
    assert.same({ 4, 2 }, cost("local", 8, apart(16)))
    assert.same({ 4, 4 }, cost("local", 16, apart(16)))
    assert.same({ 3, 3 }, cost("local", 12, apart(12)))
    assert.same({ 16, 8 }, cost("local", 32, apart(32)))
  end)

  it("joins the components of one object, and of no other", function()
    local sites = {}
    for i = 1, 5 do
      sites[i] = { class = "global", bytes = 4, object = i < 5 and 1 or 2, whole = 16 }
    end
    local found = replay(
      sites,
      each_lane(32, function(lane)
        return { { 1, 16 * lane + 12 }, { 2, 16 * lane }, { 3, 16 * lane + 4 }, { 4, 16 * lane + 8 }, { 5, 16 * lane } }
      end)
    )
    assert.same({ 16, 16, 0.25, 0 }, { found[2].cost, found[2].ideal, found[2].issued, found[1].unused })
    assert.same({ 16, 4, 1, 16 }, { found[5].cost, found[5].ideal, found[5].issued, found[5].stride })
  end)

  it("charges idle lanes to the branch that parted them", function()
    local lanes = each_lane(32, function(lane)
      return { { 1, lane % 2 }, { 2, 1 } }
    end)
    local found = replay({ { 40, 40, class = "branch", count = 64 }, { 0, 40, class = "branch", count = 64 } }, lanes)
    assert.same({ 1, 10, 0, 0 }, { found[1].divergent, found[1].idle, found[2].divergent, found[2].idle })
  end)

  it("stops a warp where a lane's trace was cut short", function()
    local lanes = each_lane(32, function(lane)
      return lane < 16 and { { 1, 0 }, { 1, 0 }, { 2, 4 * lane } } or { { 2, 4 * lane } }
    end)
    assert.equal(0, replay({ { class = "global" }, { class = "global" } }, lanes, 32, 2)[2].requests)
  end)

  it("refuses a trace that is damaged or too short", function()
    support.fails(function()
      replay({ { class = "global" } }, { { { 2, 0 } } })
    end, "damaged")
    support.fails(function()
      core.replay_warps({}, cl.array("ulong", 2), cl.array("uint", 2), 1, 2, 32)
    end, "whole groups")
  end)

  it("agrees with a plain model on random loops with a branch", function()
    for seed = 1, 150 do
      local draw = random.new(seed)
      local function pick(list)
        return list[draw(#list)]
      end
      local width, group, turns = pick { 8, 16, 32, 32, 64 }, pick { 1, 20, 32, 48, 64, 100 }, draw(3)
      local sites, lanes, wanted = { { class = "branch" } }, {}, {}
      for i = 2, 3 do
        sites[i] = { class = pick { "global", "local" }, bytes = pick { 1, 2, 4, 8, 16, 32 }, writes = draw(2) == 1 }
      end
      local function expect(site, cost_of_it, ideal)
        local sums = wanted[site] or { 0, 0, 0 }
        wanted[site] = { sums[1] + 1, sums[2] + cost_of_it, sums[3] + ideal }
      end
      -- In each turn of the loop, site 2 lies inside the branch and site 3 after it.
      for first = 0, 2 * group - 1 do
        local count = first % group % width == 0 and math.min(width, group - first % group) or 0
        for turn = 1, count > 0 and turns or 0 do
          local odds, stride, step = pick { 1, 1, 2, 5 }, pick { 0, 1, 2, 3, 32, 33 }, pick { 1, 1, 2, 7 }
          local addresses, ways = { [2] = {}, [3] = {} }, {}
          for lane = 0, count - 1 do
            local events, way = lanes[first + lane + 1] or {}, draw(odds) == 1 and 1 or 0
            lanes[first + lane + 1], ways[way] = events, true
            table.insert(events, { 1, way })
            for site = 3 - way, 3 do
              addresses[site][lane] = sites[site].bytes * (turn + (step == 7 and draw(200) or lane // step * stride))
              table.insert(events, { site, addresses[site][lane] })
            end
            table.insert(events, { 0, 0 })
          end
          expect(1, size_of(ways) - 1, 0)
          for site = 2, 3 do
            if next(addresses[site]) then expect(site, MODEL[sites[site].class](addresses[site], sites[site])) end
          end
        end
      end
      for site, found in ipairs(replay(sites, lanes, width, nil, group)) do
        local got = { found.requests, site == 1 and found.divergent or found.cost, found.ideal }
        assert.same(wanted[site] or { 0, 0, 0 }, got, ("seed %d, site %d"):format(seed, site))
      end
    end
  end)
end)
