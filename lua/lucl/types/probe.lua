-- Asks a device's compiler what types are, and which branches it took. Drivers report typedefs and structs by name
-- alone, but they spell out the lengths of an array. So the questions are appended to the source as an empty kernel,
--
--   kernel void lucl_answers(global char (*first)[1 + sizeof(Body)][1 + __alignof__(Body)], ...) {}
--
-- and the answers are read from its argument info. That needs no launch, and can be part of the program's own build.
local core = require "lucl.core"
local directives = require "lucl.source.directives"
local tables = require "lucl.tables"

local probe = { FILE = "lucl's questions", KERNEL_PREFIX = "lucl_answers_" }

local TYPE_TEST = [[
#if %s
#define %s(lucl_t) __builtin_types_compatible_p(lucl_t, %s)
#else
#define %s(lucl_t) 0
#endif]]
local PARAMETERS = 120 -- of one probe kernel; every device takes 128 pointers

---@type { spelling: string, type: string }[] numbered from 1 in answers
probe.BUILTINS = {
  { spelling = "signed char", type = "char" },
  { spelling = "bool", type = "uchar" },
  { spelling = "void", type = "void" },
}
local NUMBERS = {} -- by name
for _, name in ipairs(tables.sorted_keys(core.builtin_sizes)) do
  table.insert(probe.BUILTINS, { spelling = name, type = name })
  NUMBERS[name] = #probe.BUILTINS
end

---Defines lucl_builtin(T), which is T's number among the built-in types, or 0.
---@return string
local function builtin_test()
  local lines, terms, double_terms = {}, {}, {}
  for number, builtin in ipairs(probe.BUILTINS) do
    local spelling, lanes = builtin.spelling, builtin.spelling:match "^half(%d+)"
    if lanes then -- not every driver declares these
      spelling = "lucl_" .. spelling
      lines[#lines + 1] = ("typedef half %s __attribute__((ext_vector_type(%s)));"):format(spelling, lanes)
    end
    local term = ("__builtin_types_compatible_p(lucl_t, %s) ? %d :"):format(spelling, number)
    table.insert(spelling:find "^double" and double_terms or terms, term)
  end
  return table.concat(lines, "\n")
    .. ([[

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define lucl_double(lucl_t) %s 0
#else
#define lucl_double(lucl_t) 0
#endif
#define lucl_builtin(lucl_t) %s lucl_double(lucl_t)]]):format(
      table.concat(double_terms, " "),
      table.concat(terms, " ")
    )
end
local BUILTIN_TEST = builtin_test()
-- A source may have made macros of the words that the questions use: `#define double float`.
local OWN_WORDS = "typedef sizeof signed bool void __kernel __global __typeof__ __alignof__ __attribute__ enable "
  .. table.concat(tables.sorted_keys(core.builtin_sizes), " ")

---@alias lucl.Taken integer|boolean whether the compiler takes any of some branches, or the question that will tell

---What was asked about a type name, a declaration, a member or some branches.
---@class lucl.Question
---@field declaration lucl.Declaration?
---@field number integer of the probe kernel's parameter that answers it
---@field guard string the condition for #if under which it is asked
---@field asked string[] what each length in that parameter is, such as "size"
---@field expressions string[] that give those lengths
---@field candidates lucl.Question[] the structs, arrays and pointers that it may be
---@field handles string[] the image and sampler types that it may be
---@field members lucl.Question[]?
---@field test string? a macro that tells whether a type is this one

---@class lucl.Probe
---@field questions table<string, lucl.Question> by type name
---@field all lucl.Question[]
---@field private found lucl.Declarations
---@field private marked table<integer, true> the numbers of the branches that the questions depend on
---@field private hidden table<string, true> the macros to undefine before the questions
---@field private macro_lines string[] lines that need the source's macros
---@field private lines string[] lines that must not see them
---@field private described table<lucl.Declaration, lucl.Question>
---@field private types integer typedefs made
---@field private kernel_prefix string of the probe kernels' names
local Probe = {}
Probe.__index = Probe

---@param found lucl.Declarations of the source, or of its preprocessed text
---@param hidden table<string, any>? macros to undefine, where `found` knows none
---@return lucl.Probe
function probe.new(found, hidden)
  return setmetatable({
    questions = {},
    found = found,
    marked = {},
    hidden = tables.copy(hidden or {}),
    macro_lines = {},
    lines = {},
    all = {},
    described = {},
    types = 0,
  }, Probe)
end

---A condition for #if that holds once the compiler has taken this branch.
---@private
---@param branch lucl.Branch
---@return string
function Probe:taken(branch)
  if branch.number == 0 then return "1" end
  self.marked[branch.number] = true
  return "defined lucl_branch_" .. branch.number
end

---Adds a parameter to the probe kernel. It has an answer only if this condition for #if holds.
---@private
---@param guard string
---@param declaration lucl.Declaration?
---@return lucl.Question
function Probe:new_question(guard, declaration)
  local question = { guard = guard, declaration = declaration, asked = { "" }, expressions = { "0" } }
  question.candidates, question.handles, question.number = {}, {}, #self.all + 1
  table.insert(self.all, question)
  return question
end

---Asks whether the compiler takes any of these branches.
---@param branches lucl.Branch[]
---@return lucl.Taken
function Probe:ask_taken(branches)
  local terms = {}
  for i, branch in ipairs(branches) do
    if branch.number == 0 then return true end
    terms[i] = self:taken(branch)
  end
  return #terms > 0 and self:new_question(table.concat(terms, " || ")).number
end

---Adds the value of an expression to what a question asks.
---@param question lucl.Question
---@param what string
---@param format string
---@param ... string
local function ask(question, what, format, ...)
  table.insert(question.asked, what)
  table.insert(question.expressions, format:format(...))
end

---@private
---@param lines string[]
---@param guard string
---@param spelling string
---@return string name a short one for the type
function Probe:name_type(lines, guard, spelling)
  self.types = self.types + 1
  lines[#lines + 1] = ("#if %s\ntypedef %s lucl_type_%d;\n#endif"):format(guard, spelling, self.types)
  return "lucl_type_" .. self.types
end

---The condition under which a typedef or a tag can be named at the end of the source.
---@private
---@param declaration lucl.Declaration
---@return string
function Probe:guard(declaration)
  local word = declaration.name:match "%S+$"
  local taken = self:taken(declaration.branch)
  return self.found.macros[word] and ("%s && !defined %s"):format(taken, word) or taken
end

---An image's access qualifier is part of its type.
---@param type_name string
---@param handle string
---@param words string[] among which the qualifier is
---@return string
local function handle_test(type_name, handle, words)
  local terms = { ("__builtin_types_compatible_p(%s, %s)"):format(type_name, handle) }
  for _, word in ipairs(words) do
    if handle ~= "sampler_t" and (word:find "^_?_?write_only$" or word:find "^_?_?read_write$") then
      terms[#terms + 1] = ("__builtin_types_compatible_p(%s, %s %s)"):format(type_name, word, handle)
    end
  end
  return table.concat(terms, " || ")
end

---Asks which type this is, among those that its words lead to and the built-in ones.
---@private
---@param question lucl.Question
---@param type_name string
---@param words string[]
function Probe:ask_kind(question, type_name, words)
  local tests, reached = {}, self.found:reach(words)
  for _, word in ipairs(reached) do
    for _, declaration in ipairs(self.found.declared[word] or {}) do
      local is_compound = declaration.body or declaration.dimensions > 0 or declaration.pointer
      if is_compound and not declaration.flexible and declaration ~= question.declaration then
        local candidate = self:describe(declaration)
        table.insert(question.candidates, candidate)
        tests[#tests + 1] = ("%s(%s)"):format(candidate.test, type_name)
      end
    end
  end
  for _, word in ipairs(question.declaration and {} or reached) do
    if word == "sampler_t" or word:find "^image%dd[%l_]*_t$" then
      table.insert(question.handles, word)
      tests[#tests + 1] = handle_test(type_name, word, reached)
    end
  end
  for i, test in ipairs(tests) do
    tests[i] = ("%s ? %d : "):format(test, #probe.BUILTINS + i)
  end
  for _, word in ipairs(reached) do -- not every version of OpenCL C declares these
    local number = NUMBERS[word:match "^atomic_(.*)"]
    if number then
      table.insert(tests, ("__builtin_types_compatible_p(%s, %s) ? %d : "):format(type_name, word, number))
    end
  end
  ask(question, "kind", "%slucl_builtin(%s)", table.concat(tests), type_name)
end

---Asks for the lengths of a declaration's arrays, and about what they hold.
---@private
---@param question lucl.Question
---@param value string an expression of its type
function Probe:ask_shape(question, value)
  local declaration = question.declaration --[[@as lucl.Declaration]]
  local guard = question.guard
  ask(question, "alignment", "__alignof__(%s)", value)
  for _ = 1, declaration.dimensions do
    ask(question, "length", "sizeof(%s) / sizeof(%s[0])", value, value)
    value = value .. "[0]"
  end
  ask(question, "size", "sizeof(%s)", value)
  if declaration.pointer then return end
  local item = self:name_type(self.lines, guard, ("__typeof__(%s)"):format(value))
  if not declaration.body then return self:ask_kind(question, item, declaration.words) end
  question.members = {}
  self:ask_members(question.members, declaration.body, item, guard)
end

---@private
---@param members lucl.Question[] gets them
---@param body lucl.Body
---@param struct string the name of its type
---@param guard string
function Probe:ask_members(members, body, struct, guard)
  for _, member in ipairs(body.keyword == "struct" and self.found:members(body) or {}) do
    local own_guard = guard
    if member.branch ~= body.token.branch then own_guard = guard .. " && " .. self:taken(member.branch) end
    local name = member.name
    if not name and member.body and member.body.keyword == "struct" then
      self:ask_members(members, member.body, struct, own_guard)
    elseif not member.flexible then
      members[#members + 1] = self:new_question(own_guard, member)
      if name and not member.unreadable then
        local macro = self.found.macros[name]
        if macro and macro.at > body.token.at then self.hidden[name] = true end
        ask(members[#members], "offset", "__builtin_offsetof(%s, %s)", struct, name)
        self:ask_shape(members[#members], ("((%s *)0)->%s"):format(struct, name))
      end
    end
  end
end

---@private
---@param declaration lucl.Declaration a typedef or a tag
---@return lucl.Question
function Probe:describe(declaration)
  if self.described[declaration] then return self.described[declaration] end
  local guard = self:guard(declaration)
  local question = self:new_question(guard, declaration)
  self.described[declaration] = question
  question.test = "lucl_is_" .. question.number
  table.insert(self.lines, TYPE_TEST:format(guard, question.test, declaration.name, question.test))
  self:ask_shape(question, ("(*(%s *)0)"):format(declaration.name))
  return question
end

---Asks about a name wherever the source declares it. Where it does not, there is no answer, and no error either.
---@param name string
function Probe:ask_declared(name)
  local guards = {}
  for i, declaration in ipairs(self.found.declared[name] or {}) do
    guards[i] = "(" .. self:guard(declaration) .. ")"
  end
  local question = self:new_question(table.concat(guards, " || "))
  self.questions[name] = question
  self:ask_kind(question, name, { name })
end

---Asks about a name that must be a complete type, or the build fails.
---@param name string
---@param words string[] that it may stand for
---@param as_macro boolean? the source's macros apply to it
function Probe:ask_complete_type(name, words, as_macro)
  local question = self:new_question "1"
  self.questions[name] = question
  local type_name = self:name_type(as_macro and self.macro_lines or self.lines, "1", name)
  if as_macro then
    table.insert(self.macro_lines, ("typedef char lucl_complete_%d[sizeof(%s)];"):format(self.types, name))
  end
  ask(question, "size", "sizeof(%s)", type_name)
  self:ask_kind(question, type_name, words)
end

---@private
---@return string
function Probe:kernels()
  local lines = {}
  for number, question in ipairs(self.all) do
    if number % PARAMETERS == 1 then
      lines[#lines + 1] = ("__kernel void %s%d("):format(self.kernel_prefix, number // PARAMETERS)
    end
    local lengths = "[1 + (" .. table.concat(question.expressions, ")][1 + (") .. ")]"
    local is_last = number % PARAMETERS == 0 or number == #self.all
    lines[#lines + 1] = ("#if %s\n__global char (*lucl_%d)%s\n#else\nint lucl_%d\n#endif\n%s"):format(
      question.guard,
      number,
      lengths,
      number,
      is_last and ") {}" or ","
    )
  end
  return table.concat(lines, "\n")
end

---The source with its marks and the questions.
---@param text string
---@param found lucl.Directive[]? its directives, if they have been read
---@return string
function Probe:append_to(text, found)
  -- The parts of a link must not define the same kernel.
  self.kernel_prefix = ("%s%x_"):format(probe.KERNEL_PREFIX, core.checksum(text))
  local undefines = {}
  for name in (OWN_WORDS .. " " .. table.concat(tables.sorted_keys(self.hidden), " ")):gmatch "%S+" do
    if self.hidden[name] or self.found.macros[name] or #self.found.directives == 0 then
      undefines[#undefines + 1] = "#undef " .. name
    end
  end
  return table.concat({
    directives.mark(text, self.marked, found),
    ('#line 1 "%s"\n#pragma clang diagnostic ignored "-Weverything"'):format(probe.FILE),
    table.concat(self.macro_lines, "\n"),
    table.concat(undefines, "\n"),
    BUILTIN_TEST,
    table.concat(self.lines, "\n"),
    self:kernels(),
    "",
  }, "\n")
end

---@param program lucl.Program built from the text with the questions
---@return table<integer, integer[]>? values by a question's number, and none where its guard failed
function Probe:read(program)
  local answered = {}
  for first = 0, #self.all - 1, PARAMETERS do
    local kernel <close> = core.new_kernel(program, self.kernel_prefix .. first // PARAMETERS, false)
    local infos = core.argument_info(kernel)
    if not infos then return nil end
    for i, info in ipairs(infos) do
      local values = {}
      for length in info.type:gmatch "%[(%d+)%]" do
        values[#values + 1] = math.tointeger(length) - 1
      end
      if info.space ~= "private" and #values ~= #self.all[first + i].expressions then return nil end
      answered[first + i] = values[1] and values
    end
  end
  return answered
end

return probe
