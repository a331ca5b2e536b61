-- The faults that a check has found, each told once however often it happened.
local places = require "lucl.layer.places"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"

local MOST_IN_FULL = 8

---@class lucl.check.Fault
---@field title string
---@field lines string[]
---@field times integer
---@field launches integer
---@field last any The launch
---@field priority integer Higher for one that may be the cause of others

---@class lucl.check.Faults
---@field [integer] lucl.check.Fault
---@field private by_title table<string, table>
---@field private log lucl.layer.Log
---@field private names_host boolean
local Faults = {}
Faults.__index = Faults

---@param log lucl.layer.Log
---@param names_host boolean The host's lines are the user's, as they are not in a sweep
---@return lucl.check.Faults
function Faults.new(log, names_host)
  return setmetatable({ by_title = {}, log = log, names_host = names_host }, Faults)
end

---@param at {file: string, line: integer}
---@return string
function Faults.place(at)
  return ("%s:%d"):format(at.file, at.line)
end

---Which launch it was: where the host made it and its buffer, or else a sweep's configuration.
---@param step {site: lucl.layer.Site, place: lucl.layer.Place?}
---@param memory lucl.layer.Memory?
---@return string?
function Faults:launch(step, memory)
  if not self.names_host then
    local source = sources.trace(self.log, step.site.program).source:match '^#line 1 "defines"\n(.-)#line' or ""
    local defines = source:gsub("#define (%S+) ?([^\n]*)\n", " %1=%2"):gsub("#[^\n]*\n", "")
    return defines ~= "" and ("Built with%s."):format(text.printable(defines, 200)) or nil
  end
  local made = memory and (" The buffer was made%s."):format(places.phrase(memory.made.place)) or ""
  return step.place and ("Launched%s.%s"):format(places.phrase(step.place), made)
end

---@param title string The same for each time that it happens
---@param launch any Which launch it happened in, if that is known
---@param times integer
---@param describe fun(): ...string? Lines about the first time
---@return lucl.check.Fault
function Faults:add(title, launch, times, describe)
  local fault = self.by_title[title]
  if not fault then
    fault = { title = title, lines = { describe() }, times = 0, launches = 0, priority = 0 }
    self[#self + 1], self.by_title[title] = fault, fault
  end
  fault.times, fault.launches = fault.times + times, fault.launches + (launch ~= fault.last and 1 or 0)
  fault.last = launch
  return fault
end

---@return string
function Faults:__tostring()
  local blocks, sorted = {}, table.move(self, 1, #self, 1, {})
  tables.sort_falling(sorted, "priority")
  for i, fault in ipairs(sorted) do
    local lines = { fault.title, table.unpack(fault.lines) }
    local launches = text.plural(fault.launches, "launch", "launches")
    if fault.times > math.max(fault.launches, 1) then
      table.insert(lines, ("It happened %s times, in %s."):format(text.count(fault.times), launches))
    elseif fault.launches > 1 then
      table.insert(lines, ("It happened in %s."):format(launches))
    end
    blocks[i] = i <= MOST_IN_FULL and table.concat(lines, "\n  ") .. "\n" or fault.title
    if i > MOST_IN_FULL and i == #sorted then blocks[i] = blocks[i] .. "\n" end
  end
  return blocks[1] and table.concat(blocks, "\n") .. "\n" or ""
end

return Faults
