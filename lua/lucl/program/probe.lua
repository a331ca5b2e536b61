-- Asks a device's compiler what types are. Drivers report typedefs and structs by name alone, so a kernel is appended
-- to the source that writes out sizes, offsets and which known type each one is.
local core = require "lucl.core"

local probe = {}

---@class lucl.TypeAnswer
---@field type lucl.ElementType?
---@field size integer?
---@field why string? there is no `type`

---@type { spelling: string, type: string, guard: string? }[]
local KNOWN = { { spelling = "signed char", type = "char" }, { spelling = "bool", type = "uchar" } }
for name in pairs(core.builtin_sizes) do
  local guard = name:find "^double" and "cl_khr_fp64" or name:find "^half%d" and "cl_khr_fp16" or nil
  KNOWN[#KNOWN + 1] = { spelling = name, type = name, guard = guard }
end
-- The same text each time, for the driver's cache.
table.sort(KNOWN, function(a, b)
  return a.spelling < b.spelling
end)

---@class (private) lucl.Questions
---@field lines string[] the kernel's body
---@field count integer
---@field marks integer[] the places in the source that the kernel asks about with #ifdef
---@field aggregates lucl.Aggregate[]
---@field slots table<any, table> where each thing's answers will be
local Questions = {}
Questions.__index = Questions

---@param expression string
---@return integer slot
function Questions:ask(expression)
  self.count = self.count + 1
  self.lines[#self.lines + 1] = ("lucl_answers[%d] = (unsigned long)(%s);"):format(self.count - 1, expression)
  return self.count
end

---Asks for the size of a value and of each level of array in it, and for the type at the bottom.
---@param value string
---@param dimensions integer
---@return { sizes: integer[], kind: integer }
function Questions:about_value(value, dimensions)
  local sizes = {}
  for level = 0, dimensions do
    sizes[level + 1] = self:ask(("sizeof(%s%s)"):format(value, ("[0]"):rep(level)))
  end
  return { sizes = sizes, kind = self:ask(("lucl_kind(__typeof__(%s%s))"):format(value, ("[0]"):rep(dimensions))) }
end

---Opens an #ifdef that holds where the preprocessor keeps this place in the source.
---@param at integer
function Questions:if_kept(at)
  self.marks[#self.marks + 1] = at
  self.lines[#self.lines + 1] = "#ifdef lucl_kept_" .. at
end

---@param aggregate lucl.Aggregate
function Questions:about_aggregate(aggregate)
  local whole = ("(*(%s *)0)"):format(aggregate.reference)
  self:if_kept(aggregate.at)
  self.slots[aggregate] = self:about_value(whole, aggregate.dimensions or 0)
  self.slots[aggregate].alignment = self:ask(("__alignof__(%s)"):format(aggregate.reference))
  for _, field in ipairs(aggregate.why and {} or aggregate.fields) do
    local value = whole .. "." .. field.name
    self:if_kept(field.at)
    self.slots[field] = self:about_value(value, field.dimensions)
    self.slots[field].offset = self:ask(("__builtin_offsetof(%s, %s)"):format(aggregate.reference, field.name))
    self.slots[field].alignment = self:ask(("__alignof__(%s)"):format(value))
    self.lines[#self.lines + 1] = "#endif"
  end
  self.lines[#self.lines + 1] = "#endif"
end

---The macro lucl_kind(T), which gives T's number among KNOWN and then the aggregates, or 0.
---@return string
function Questions:kind_macro()
  local lines, terms = {}, {}
  local function add(spelling, guard)
    local number = #terms + 1
    terms[number] = ("lucl_is_%d(lucl_t) ? %d :"):format(number, number)
    local test = ("#define lucl_is_%d(lucl_t) __builtin_types_compatible_p(lucl_t, %s)"):format(number, spelling)
    lines[number] = guard and ("#ifdef %s\n%s\n#else\n#define lucl_is_%d(lucl_t) 0\n#endif"):format(guard, test, number)
      or test
  end
  for _, known in ipairs(KNOWN) do
    add(known.spelling, known.guard)
  end
  for _, aggregate in ipairs(self.aggregates) do
    add(aggregate.reference, "lucl_kept_" .. aggregate.at)
  end
  return ("%s\n#define lucl_kind(lucl_t) (%s 0)"):format(table.concat(lines, "\n"), table.concat(terms, " "))
end

---@param text string
---@return string
function Questions:source(text)
  table.sort(self.marks)
  local pieces, copied = {}, 0
  for _, at in ipairs(self.marks) do
    pieces[#pieces + 1] = ("%s\n#define lucl_kept_%d\n"):format(text:sub(copied + 1, at - 1), at)
    copied = at - 1
  end
  pieces[#pieces + 1] = text:sub(copied + 1)
  for _, extension in ipairs { "cl_khr_fp64", "cl_khr_fp16" } do
    pieces[#pieces + 1] = ("\n#ifdef %s\n#pragma OPENCL EXTENSION %s : enable\n#endif\n"):format(extension, extension)
  end
  return ("%s%s\n__kernel void lucl_probe(__global unsigned long *lucl_answers) {\n%s\n}\n"):format(
    table.concat(pieces),
    self:kind_macro(),
    table.concat(self.lines, "\n")
  )
end

---@class (private) lucl.Answers
---@field questions lucl.Questions
---@field values integer[]
---@field made table<lucl.Aggregate, lucl.TypeAnswer>
local Answers = {}
Answers.__index = Answers

---@param slots table
---@param pointer boolean?
---@return lucl.ElementType? type
---@return string? why_not
function Answers:value(slots, pointer)
  local values = self.values
  local kind, size = values[slots.kind], values[slots.sizes[#slots.sizes]]
  local aggregate = self.questions.aggregates[kind - #KNOWN]
  ---@type lucl.ElementType?, string?
  local found, why = KNOWN[kind] and KNOWN[kind].type, "it is no scalar, vector or struct that the source spells out"
  if pointer then found = size == 8 and "ulong" or "uint" end
  if aggregate then
    local answer = self:aggregate(aggregate)
    found, why = answer.type, answer.why
  end
  for level = #slots.sizes - 1, 1, -1 do
    local whole = values[slots.sizes[level]]
    found, size = found and core.list_type(found, whole // size), whole
  end
  return found, why
end

---@param aggregate lucl.Aggregate
---@return lucl.ElementType? type
---@return string? why_not
function Answers:struct(aggregate)
  local values, own = self.values, self.questions.slots[aggregate]
  local fields, filled = {}, 0
  local hidden = "a macro declares some of its fields"
  for _, field in ipairs(aggregate.fields) do
    local slots = self.questions.slots[field]
    if values[slots.sizes[1]] > 0 then
      local found, why = self:value(slots, field.pointer)
      if not found then return nil, ("of its field %s, %s"):format(field.name, why) end
      local offset = values[slots.offset]
      if offset - filled >= values[slots.alignment] then return nil, hidden end
      fields[#fields + 1] = { name = field.name, type = found, offset = offset }
      filled = offset + values[slots.sizes[1]]
    end
  end
  local size = values[own.sizes[1]]
  if size - filled >= values[own.alignment] or #fields == 0 then return nil, hidden end
  return core.struct_type(aggregate.name, size, fields)
end

---@param aggregate lucl.Aggregate
---@return lucl.TypeAnswer
function Answers:aggregate(aggregate)
  if not self.made[aggregate] then
    local answer = { why = aggregate.why or "it holds itself" }
    self.made[aggregate] = answer
    if aggregate.dimensions then
      answer.type, answer.why = self:value(self.questions.slots[aggregate])
    elseif not aggregate.why then
      answer.type, answer.why = self:struct(aggregate)
    end
  end
  return self.made[aggregate]
end

---Runs the probe on a queue of its own, where nothing holds it back and no recording sees it.
---@param program lucl.Program
---@param count integer
---@return integer[]
local function run(program, count)
  local on_command, on_wait = core.observe(nil, nil)
  local _ <close> = setmetatable({}, {
    __close = function()
      core.observe(on_command, on_wait)
    end,
  })
  local queue <close> = core.new_queue(program.context, program.device, {})
  local kernel <close> = core.new_kernel(program, "lucl_probe", false)
  local answers <close> = queue:buffer("ulong", count)
  core.set_signature(kernel, { { kind = "global", name = "answers", declared = "global ulong*", base = "ulong" } })
  queue:run(kernel, 1, answers)
  return queue:read(answers):totable()
end

---@param text string
---@param aggregates lucl.Aggregate[] those to look into
---@param names string[] types, as C spells them
---@param make fun(text: string): lucl.Program? builds a changed text as the original was built
---@return table<string, lucl.TypeAnswer>? answers nil where the probe does not compile
function probe.ask(text, aggregates, names, make)
  local questions = setmetatable({ lines = {}, count = 0, marks = {}, aggregates = {}, slots = {} }, Questions)
  for _, aggregate in ipairs(aggregates) do
    if aggregate.reference then
      questions.aggregates[#questions.aggregates + 1] = aggregate
      questions:about_aggregate(aggregate)
    end
  end
  for _, name in ipairs(names) do
    questions.slots[name] =
      { sizes = { questions:ask(("sizeof(%s)"):format(name)) }, kind = questions:ask(("lucl_kind(%s)"):format(name)) }
  end
  local program <close> = make(questions:source(text))
  if not program then return nil end
  local answers = setmetatable({ questions = questions, values = run(program, questions.count), made = {} }, Answers)
  local found = {}
  for _, name in ipairs(names) do
    local element, why = answers:value(questions.slots[name])
    found[name] =
      { type = element, why = not element and why or nil, size = answers.values[questions.slots[name].sizes[1]] }
  end
  return found
end

return probe
