-- Where a CPU kernel's arguments lie on the stack, by the rules of x86-64. PoCL before 7.0 places a struct by the
-- alignment of its fields, and the kernel looks for it by the alignment that it was declared with.
local core = require "lucl.core"

local stack = {}

local WORD = 8
local REGISTERS = { integer = 6, real = 8 }

---@param parameter lucl.Parameter
---@param answer lucl.TypeAnswer
---@return "integer"|"real"|nil registers none for a struct
local function registers_of(parameter, answer)
  if parameter.kind ~= "value" then return "integer" end
  if answer.alignment then return nil end
  local name = tostring(parameter.element)
  if name == "float" or name == "double" or name:find "%d$" then return "real" end
  return "integer"
end

---The alignment that a struct's layout suggests, with no regard to attributes.
---@param element lucl.ElementType
---@return integer
local function natural_alignment(element)
  if type(element) == "string" then return core.builtin_sizes[element] end
  if element.item then return natural_alignment(element.item) end
  local widest = 1
  for _, field in ipairs(element.fields) do
    local alignment = natural_alignment(field.type)
    if field.offset % alignment ~= 0 or element.size % alignment ~= 0 then return 1 end
    widest = math.max(widest, alignment)
  end
  return widest
end

---@param offset integer
---@param alignment integer
---@return integer
local function round_up(offset, alignment)
  alignment = math.max(alignment, WORD)
  return (offset + alignment - 1) // alignment * alignment
end

---@param parameters lucl.Parameter[]
---@param answers lucl.TypeAnswer[] for each of them
---@param text string the source
---@return integer? position of the first struct that the two rules place differently, or may if its layout is unknown
function stack.first_misplaced(parameters, answers, text)
  local taken = { integer = 0, real = 0 }
  local offset = 0
  for position, parameter in ipairs(parameters) do
    local answer = answers[position]
    local registers = registers_of(parameter, answer)
    local size = parameter.kind == "value" and parameter.size or WORD
    if not registers then
      local declared = round_up(offset, answer.alignment)
      if answer.type and declared ~= round_up(offset, natural_alignment(answer.type)) then return position end
      local widest = math.max(answer.alignment or 1, size & -size) -- no field is aligned to more than divides the size
      local is_unsure = not answer.type and round_up(offset, widest) ~= round_up(offset, WORD)
      if is_unsure and (text:find "aligned_*%s*%(" or text:find "packed" or text:find "pragma%s+pack") then
        return position
      end
      offset = declared + size
    elseif taken[registers] < REGISTERS[registers] then
      taken[registers] = taken[registers] + 1
    else
      offset = round_up(offset, size) + size
    end
  end
end

return stack
