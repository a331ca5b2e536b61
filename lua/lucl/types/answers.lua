-- Makes types of what the compiler answered to a probe.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local probe = require "lucl.types.probe"

local answers = {}

local LARGEST, DEEPEST = 16 << 20, 32

---@class lucl.TypeAnswer
---@field type lucl.ElementType?
---@field handle string? the image or sampler type that it is, or "void"
---@field size integer?
---@field alignment integer? of a struct
---@field depth integer? of the structs and arrays in it
---@field why string? there is no `type`
---@field doubtful boolean? macros may have hidden part of it, so asking about the preprocessed text may give a type

---@class (private) lucl.Reading
---@field offset integer
---@field alignment integer
---@field size integer of one item
---@field kind integer?
---@field lengths integer[]

---@class lucl.Answers
---@field private probe lucl.Probe
---@field values table<integer, integer[]> by a question's number
---@field private made table<lucl.Question, lucl.TypeAnswer>
local Answers = {}
Answers.__index = Answers

---@param asked lucl.Probe
---@param values table<integer, integer[]>
---@return lucl.Answers
function answers.new(asked, values)
  return setmetatable({ probe = asked, values = values, made = {} }, Answers)
end

---@private
---@param question lucl.Question
---@return lucl.Reading? reading nil where the compiler skipped the declaration
function Answers:read(question)
  local values = self.values[question.number]
  if not values then return nil end
  local reading = { lengths = {} } ---@type table<string, any>
  for i, what in ipairs(question.asked) do
    if what == "length" then table.insert(reading.lengths, values[i]) end
    reading[what] = values[i]
  end
  return reading
end

---@param size integer
---@param depth integer
---@return lucl.TypeAnswer?
local function past_limits(size, depth)
  if size > LARGEST then return { why = "a struct may take at most 16 MiB" } end
  if depth > DEEPEST then return { why = ("types may nest at most %d deep"):format(DEEPEST) } end
end

---@private
---@param question lucl.Question
---@param kind integer
---@return lucl.TypeAnswer
function Answers:of_kind(question, kind)
  local builtin = probe.BUILTINS[kind]
  if builtin and builtin.type == "void" then return { handle = "void", why = "it is void" } end
  if builtin then return { type = builtin.type, size = core.builtin_sizes[builtin.type], depth = 0 } end
  local position = kind - #probe.BUILTINS
  if question.candidates[position] then return self:of_declaration(question.candidates[position]) end
  local handle = question.handles[position - #question.candidates]
  if handle then return { handle = handle, why = "it is " .. handle } end
  return { why = "it is no scalar, vector or struct that the source spells out", doubtful = true }
end

---@private
---@param question lucl.Question
---@param reading lucl.Reading
---@param name string
---@return lucl.TypeAnswer
function Answers:of_struct(question, reading, name)
  if question.declaration.body.keyword == "union" then return { why = "it is a union" } end
  local fields, filled, depth = {}, 0, 1
  -- A typedef's own `aligned` changes the alignment that was read, but not that of its struct.
  local alignment = question.declaration.body.has_attributes and reading.alignment or 1
  local incomplete = { why = "it has padding or fields that lucl cannot account for", doubtful = true }
  for _, member in ipairs(question.members) do
    local declaration = member.declaration --[[@as lucl.Declaration]]
    local field = self:read(member)
    if field and declaration.unreadable then
      return { why = "one of its members is not a plain field with a name", doubtful = true }
    end
    if field and not declaration.name then return { why = "it holds a union" } end
    if field and field.lengths[1] ~= 0 then
      local field_name = drivers.name_in_source(declaration.name)
      local answer = self:of_declaration(member, name .. "." .. field_name)
      if not answer.type then
        return { why = ("of its field %s, %s"):format(field_name, answer.why), doubtful = answer.doubtful }
      end
      if field.offset < filled or field.offset - filled >= field.alignment then return incomplete end
      fields[#fields + 1] = { name = field_name, type = answer.type, offset = field.offset }
      filled = field.offset + answer.size
      depth = math.max(depth, answer.depth + 1)
      alignment = math.max(alignment, field.alignment)
    end
  end
  if #fields == 0 then return { why = "it has no fields", doubtful = true } end
  if reading.size - filled >= reading.alignment then return incomplete end
  return past_limits(reading.size, depth)
    or { type = core.struct_type(name, reading.size, fields), depth = depth, alignment = alignment }
end

---@private
---@param question lucl.Question
---@param name string? for a struct that has none of its own
---@return lucl.TypeAnswer
function Answers:of_declaration(question, name)
  if self.made[question] then return self.made[question] end
  self.made[question] = { why = "it holds itself" }
  local declaration, reading = question.declaration, self:read(question) --[[@as lucl.Reading]]
  ---@cast declaration -?
  local item
  if declaration.pointer then
    item = { type = reading.size == 8 and "ulong" or "uint", depth = 0 }
  elseif declaration.body then
    item = self:of_struct(question, reading, name or declaration.label or assert(declaration.name))
  else
    item = self:of_kind(question, reading.kind)
  end
  local answer = { type = item.type, why = item.why, doubtful = item.doubtful, size = reading.size, depth = item.depth }
  answer.alignment = item.alignment or declaration.body and reading.alignment
  for level = #reading.lengths, 1, -1 do
    answer.size = answer.size * reading.lengths[level]
    local refusal = answer.type and past_limits(answer.size, answer.depth + 1)
    if refusal or answer.size == 0 then
      answer.type = nil
      answer.why = refusal and refusal.why or "it is empty"
    elseif answer.type then
      answer.type = core.list_type(answer.type, reading.lengths[level])
      answer.depth = answer.depth + 1
    end
  end
  self.made[question] = answer
  return answer
end

---@param name string
---@return lucl.TypeAnswer? answer nil where it was not asked about, or the compiler skipped its declarations
function Answers:of_name(name)
  local question = self.probe.questions[name]
  local reading = question and self:read(question)
  if not reading then return nil end
  local answer = self:of_kind(question, reading.kind)
  answer.size = answer.size or reading.size
  return answer
end

return answers
