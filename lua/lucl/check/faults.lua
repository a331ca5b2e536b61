-- The faults that a check has found, each told once however often it happened.
local places = require "lucl.layer.places"
local text = require "lucl.text"

---@class lucl.check.Faults
---@field [integer] {title: string, lines: string[], times: integer, launches: integer, last: any}
---@field private by_title table<string, table>
---@field private names_host boolean
local Faults = {}
Faults.__index = Faults

---@param names_host boolean The host's lines are the user's, as they are not in a sweep
---@return lucl.check.Faults
function Faults.new(names_host)
  return setmetatable({ by_title = {}, names_host = names_host }, Faults)
end

---@param at {file: string, line: integer}
---@return string
function Faults.place(at)
  return (at.file == "source" and "line %d of the source" or at.file:gsub("%%", "%%%%") .. ":%d"):format(at.line)
end

---Which launch it was: where the host made it and its buffer, or else a sweep's configuration.
---@param step {site: lucl.layer.Site, place: lucl.layer.Place?}
---@param memory lucl.layer.Memory?
---@return string?
function Faults:launch(step, memory)
  if not self.names_host then
    local source = step.site.program.source:match '^#line 1 "defines"\n(.-)#line' or ""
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
function Faults:add(title, launch, times, describe)
  local fault = self.by_title[title]
  if not fault then
    fault = { title = title, lines = { describe() }, times = 0, launches = 0 }
    self[#self + 1], self.by_title[title] = fault, fault
  end
  fault.times, fault.launches = fault.times + times, fault.launches + (launch ~= fault.last and 1 or 0)
  fault.last = launch
end

---@return string
function Faults:__tostring()
  local blocks = {}
  for i, fault in ipairs(self) do
    local lines = { fault.title, table.unpack(fault.lines) }
    local launches = text.plural(fault.launches, "launch", "launches")
    if fault.times > math.max(fault.launches, 1) then
      table.insert(lines, ("It happened %s times, in %s."):format(text.count(fault.times), launches))
    elseif fault.launches > 1 then
      table.insert(lines, ("It happened in %s."):format(launches))
    end
    blocks[i] = table.concat(lines, "\n  ") .. "\n\n"
  end
  return table.concat(blocks)
end

return Faults
