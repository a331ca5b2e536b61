-- A worker's device memory. Each argument lies between two guard zones, and is put back as it was before every trial.
local cl = require "lucl"
local core = require "lucl.core"
local fingerprint = require "lucl.sweep.fingerprint"

local GUARD = 16384 -- bytes on each side
local HOST_SPARE = 256 << 20 -- bytes of arguments above which a device that shares the host's memory keeps no copies

---@class lucl.sweep.Place One argument's memory
---@field memory any The buffer or image that kernels get
---@field data lucl.sweep.Data
---@field offset integer In the store
---@field whole lucl.Buffer? The guards and the data, as bytes
---@field zones {first: integer, pattern: lucl.Array}[]
---@field pristine lucl.Buffer? A copy of `whole`, where there is room
---@field host lucl.Array? For reading back

---@class lucl.sweep.Bed
---@field private queue lucl.Queue
---@field private store integer
---@field private places table<string, lucl.sweep.Place>
---@field private arrays table<string, lucl.Array> Expected outputs
---@field private wanted table<string, true> The keys asked for since the last `tidy`
---@field private serial integer
local Bed = {}
Bed.__index = Bed

---@param queue lucl.Queue
---@param store integer The descriptor of the arrays' store
---@return lucl.sweep.Bed
function Bed.new(queue, store)
  return setmetatable({ queue = queue, store = store, places = {}, arrays = {}, wanted = {}, serial = 0 }, Bed)
end

---@param data lucl.sweep.Data
---@return lucl.Array
function Bed.blank(data)
  local array = cl.array(core.type_from(data.type), data.count)
  core.data(array).shape = data.shape
  return array
end

---@param store integer
---@param data lucl.sweep.Data
---@param offset integer
---@return lucl.Array
function Bed.fetch(store, data, offset)
  local array = Bed.blank(data)
  core.store_read(store, offset, array)
  return array
end

---@private
---@param place lucl.sweep.Place
function Bed:upload(place)
  local array <close> = Bed.fetch(self.store, place.data, place.offset)
  for _, zone in ipairs(place.zones) do
    self.queue:write(place.whole, zone.pattern, { first = zone.first })
  end
  self.queue:write(place.memory, array)
end

---Bytes that read as ordinary numbers of every type, so that arithmetic changes them as a store does. Each zone's
---differ, so that copying one to another shows too.
---@private
---@param size integer
---@return lucl.Array
function Bed:pattern(size)
  self.serial = self.serial + 1
  return cl.frombytes("uchar", cl.array("ushort", size // 2):random(self.serial, 0x3f81, 0x3ffe):bytes())
end

---@private
---@param data lucl.sweep.Data
---@param offset integer
---@param roomy boolean
---@return lucl.sweep.Place
function Bed:make(data, offset, roomy)
  local queue, place = self.queue, { data = data, offset = offset, zones = {} }
  local guard = math.max(GUARD, queue.device.mem_base_addr_align // 8)
  if data.image or data.size + 2 * guard > queue.device.max_mem_alloc_size then
    local array <close> = Bed.fetch(self.store, data, offset)
    place.memory = data.image and queue:image(array, data.image) or queue:buffer(array)
    return place
  end
  place.whole = queue:buffer("uchar", data.size + 2 * guard)
  place.memory = place.whole:sub(guard + 1, data.size):view(core.type_from(data.type))
  place.zones = { { first = 1 }, { first = guard + data.size + 1 } }
  for _, zone in ipairs(place.zones) do
    zone.pattern = self:pattern(guard)
  end
  if roomy then
    self:upload(place)
    place.pristine = queue:buffer("uchar", #place.whole)
    queue:copy(place.pristine, place.whole)
  end
  return place
end

---@param slots lucl.sweep.Data[]
---@return boolean
function Bed:has_room_for_copies(slots)
  local device, total = self.queue.device, 0
  for _, data in ipairs(slots) do
    total = total + data.size
  end
  return total <= math.min(device.global_mem_size // 4, device.type == "cpu" and HOST_SPARE or math.huge)
end

---Frees whatever was not asked for since the last call.
function Bed:tidy()
  for key, place in pairs(self.places) do
    if not self.wanted[key] then
      for _, field in ipairs { "memory", "whole", "pristine", "host" } do
        if place[field] then place[field]:release() end
      end
      self.places[key] = nil
    end
  end
  for key in pairs(self.arrays) do
    if not self.wanted[key] then self.arrays[key] = nil end
  end
  self.wanted = {}
end

function Bed:clear()
  self.wanted = {}
  self:tidy()
end

---Gives each slot of each job its place, and frees all others. Jobs share the places of equal slots.
---@param jobs lucl.sweep.Job[]
---@return lucl.sweep.Place[][]
function Bed:arrange(jobs)
  local keys, places = {}, {}
  for i, job in ipairs(jobs) do
    local taken = {}
    keys[i] = {}
    for slot, data in ipairs(job.slots) do
      local key = fingerprint.value(data)
      taken[key] = (taken[key] or 0) + 1
      keys[i][slot] = key .. taken[key]
      self.wanted[keys[i][slot]] = true
    end
  end
  self:tidy()
  for i, job in ipairs(jobs) do
    places[i] = {}
    for slot, data in ipairs(job.slots) do
      local key, offset = keys[i][slot], job.offsets[data.digest]
      self.places[key] = self.places[key] or self:make(data, offset, self:has_room_for_copies(job.slots))
      places[i][slot], self.places[key].offset = self.places[key], offset
    end
  end
  return places
end

---@param places lucl.sweep.Place[]
function Bed:restore(places)
  for _, place in ipairs(places) do
    if place.pristine then
      self.queue:copy(place.whole, place.pristine)
    else
      self:upload(place)
    end
  end
end

---What the place holds now, in an array that the next call reuses.
---@param place lucl.sweep.Place
---@return lucl.Array
function Bed:read(place)
  place.host = place.host or Bed.blank(place.data)
  return (self.queue:read(place.memory, { into = place.host }))
end

---@param expectation lucl.sweep.Expectation
---@param place lucl.sweep.Place
---@param offsets table<string, integer>
---@return lucl.Array
function Bed:expected(expectation, place, offsets)
  local data, element = expectation.data, core.type_from(place.data.type)
  if not data then return cl.array(element, expectation.values) end
  local key = fingerprint.value { data, expectation.convert and place.data.type }
  if not self.arrays[key] then
    local array = Bed.fetch(self.store, data, expectation.offset or offsets[data.digest])
    self.arrays[key] = expectation.convert and cl.array(element, array:totable()) or array
  end
  self.wanted[key] = true
  return self.arrays[key]
end

---Looks at a place's guard zones.
---@param place lucl.sweep.Place
---@return integer? element The nearest one outside the data that was written, counted like a kernel's index
---@return boolean? beyond The writes reach a zone's far edge, and may have gone further
function Bed:overrun(place)
  local element_size = place.data.size // place.data.count
  for side, zone in ipairs(place.zones) do
    local size = #zone.pattern
    local found, wanted =
      self.queue:read(place.whole, { first = zone.first, count = size }):bytes(), zone.pattern:bytes()
    if found ~= wanted then
      if side == 1 then
        found, wanted = found:reverse(), wanted:reverse()
      end
      local distance = 0
      while found:byte(distance + 1) == wanted:byte(distance + 1) do
        distance = distance + 1
      end
      distance = distance // element_size
      return side == 1 and -1 - distance or place.data.count + distance, found:sub(-size // 4) ~= wanted:sub(-size // 4)
    end
  end
end

---Whether the copies that trials start from are still what they were. A write far outside a buffer can reach them.
---@param places lucl.sweep.Place[]
---@return boolean
function Bed:intact(places)
  self:restore(places)
  for _, place in ipairs(places) do
    if place.pristine and (self:overrun(place) or core.digest(self:read(place)) ~= place.data.digest) then
      return false
    end
  end
  return true
end

return Bed
