-- Reads the report of a rewritten kernel, whose layout device.cl describes.
local pointers = require "lucl.rewrite.pointers"

local report = {}

---An access out of bounds. One work-item stands for all that did the same at that site.
---@class lucl.rewrite.Fault
---@field file string
---@field line integer
---@field kind "read"|"write"
---@field space "global"|"constant"|"local"|"private"
---@field text string the expression, with its macros expanded
---@field name string? of the argument or array; nil if the pointer is null, or lies below them all
---@field argument integer? its position, if it is an argument
---@field item integer[] the global id
---@field index integer from 0, in elements of the accessed type; flat, in an array of several dimensions
---@field length integer the whole elements that it has
---@field offset integer in bytes, as are the next two
---@field bytes integer
---@field size integer
---@field count integer how often, up to 2^30

---How a launch used a global or constant argument. Each field is a site that did so, or nil.
---@class lucl.rewrite.Use
---@field name string
---@field read lucl.rewrite.Site?
---@field written lucl.rewrite.Site? of class "uncounted" where a function that is not followed was given the pointer
---@field read_first lucl.rewrite.Site? a read, if every work-item that wrote to it had read from it before

---@param plan lucl.rewrite.Plan
---@return integer bytes
function report.size(plan)
  return (3 * plan.most_parameters + 8 * #plan.sites + 16) * 8 + 2 * ((plan.room.global or 0) + 128)
end

---@param plan lucl.rewrite.Plan
---@param kernel string
---@param bytes string
---@return lucl.rewrite.Fault[] faults in the order of the sites
function report.faults(plan, kernel, bytes)
  local faults, names = {}, plan.entries[kernel].names
  for i, site in ipairs(plan.sites) do
    local count, id, offset, size, x, y, z = ("I4xxxxi8i8i8i8i8i8"):unpack(
      bytes,
      24 * plan.most_parameters + 64 * i - 63
    )
    if count > 0 then
      local stride = site.stride or site.whole or site.bytes
      local fault = { file = site.file, line = site.line, kind = site.kind, space = site.space, text = site.text }
      fault.name, fault.argument = names[id] or plan.variables[id - pointers.FIRST_VARIABLE], names[id] and id
      fault.item, fault.count, fault.offset, fault.bytes, fault.size = { x, y, z }, count, offset, site.bytes, size
      -- An access that starts inside is named by its first element that does not fit.
      fault.index, fault.length = (offset >= 0 and math.max(offset, size) or offset) // stride, size // stride
      table.insert(faults, fault)
    end
  end
  return faults
end

---@param plan lucl.rewrite.Plan
---@param kernel string
---@param bytes string
---@return table<integer, lucl.rewrite.Use> uses by the position of each argument that is a pointer
function report.uses(plan, kernel, bytes)
  local uses, entry, sites = {}, plan.entries[kernel], plan.sites
  for _, position in ipairs(entry.sized) do
    local read, written, written_first = ("i8i8i8"):unpack(bytes, 24 * position - 23)
    uses[position] = { name = entry.names[position], read = sites[read], written = sites[written] }
    uses[position].read_first = written_first == 0 and sites[read] or nil
  end
  return uses
end

return report
