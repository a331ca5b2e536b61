-- A source as the compiler sees it after its preprocessor. OpenCL has no call for that, so the code between the
-- directives is turned into one string, by a macro, in a program of its own.
local comments = require "lucl.source.comments"
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local directives = require "lucl.source.directives"
local drivers = require "lucl.drivers"
local flags = require "lucl.source.flags"
local index = require "lucl.source.index"

local preprocess = {}

local QUOTE = '#define lucl_quote(...) #__VA_ARGS__\n#define lucl_text(...) lucl_quote(__VA_ARGS__) " "\n'
local COPY = [[
#undef char
#undef int
#undef sizeof
typedef char lucl_fits[sizeof(lucl_source) <= %d ? 1 : -1];
__kernel void lucl_copy(__global int *lucl_size, __global char *lucl_out) {
  if (*lucl_size) lucl_out[get_global_id(0)] = lucl_source[get_global_id(0)];
  else *lucl_size = sizeof(lucl_source);
}
]]
local STAND_INS = { ["("] = " lucl_open ", [")"] = " lucl_close " }

---A macro's argument must be balanced, and a conditional may stand between two parentheses.
---@param code string
---@return string
local function hide_lone_parentheses(code)
  local open, lone = {}, {}
  for at, character in code:gmatch "()([()])" do
    if character == "(" then
      open[#open + 1] = at
    elseif not table.remove(open) then
      lone[at] = true
    end
  end
  for _, at in ipairs(open) do
    lone[at] = true
  end
  return (code:gsub("()([()])", function(at, character)
    return lone[at] and STAND_INS[character]
  end))
end

---@param text string
---@param only_includes boolean? quote the operands of computed includes, and no code
---@return string literals adjacent ones, among the source's conditionals and defines
local function as_strings(text, only_includes)
  local found, blanked = directives.read(text)
  local lines, copied = {}, 0
  local function quote_to(last)
    local code = only_includes and "" or comments.without_literals(blanked:sub(copied + 1, last))
    if code:find "%S" then lines[#lines + 1] = ("lucl_text(%s)"):format(hide_lone_parentheses(code)) end
  end
  for _, directive in ipairs(found) do
    quote_to(directive.first - 1)
    copied = directive.last
    local name = directive.name
    local is_macro_pragma = name == "pragma" and directive.rest:find "^%a+_macro"
    if directives.is_conditional(name) or name == "define" or name == "undef" or is_macro_pragma then
      lines[#lines + 1] = ("#%s %s"):format(name, directive.rest)
    elseif name == "include" and not only_includes then
      lines[#lines + 1] = "lucl_text(lucl_unseen_header;)"
    elseif name == "lucl_computed" then
      lines[#lines + 1] = ("lucl_text(lucl_site %s)"):format(directive.rest)
    end
  end
  quote_to(#blanked)
  return table.concat(lines, "\n")
end

---Runs the copy on a queue of its own, where nothing holds it back and no recording sees it.
---@param program lucl.Program
---@return string
local function copy_out(program)
  local on_command, on_wait = core.observe(nil, nil)
  local _ <close> = setmetatable({}, {
    __close = function()
      core.observe(on_command, on_wait)
    end,
  })
  local queue <close> = core.new_queue(program.context, program.device, {})
  local kernel <close> = core.new_kernel(program, "lucl_copy", false)
  local pointer = { kind = "global", name = "out", declared = "global void*", base = "void" }
  core.set_signature(kernel, { pointer, pointer })
  local size <close> = queue:buffer("int", { 0 })
  queue:run(kernel, { 1, local_size = 1 }, size, size)
  local out <close> = queue:buffer("char", queue:read(size)[1])
  queue:run(kernel, { #out, local_size = 1 }, size, out)
  return queue:read(out):bytes():sub(1, -2)
end

---Has the compiler join string literals. In them, `lucl_text(code)` is the code with its macros expanded.
---@param owner lucl.Program|lucl.Queue whose context and device to build for
---@param unit lucl.Unit whose options to build with
---@param literals string directives may stand between them
---@param prefix string? source to compile before them
---@return string? joined nil if that does not build
---@return string? marked the same, with `lucl_open` for each parenthesis that only opens before a directive
function preprocess.strings(owner, unit, literals, prefix)
  -- NVIDIA has room for 64 KiB of constants, but keeps a comment of any length in its PTX.
  local in_ptx = drivers.compiles_to_ptx(owner.device)
  local form = '%s\n%s__constant char lucl_source[] = " "\n%s\n;\n'
    .. COPY:format(drivers.exits_on_large_constant(owner.device) and 65000 or 1 << 30)
  if in_ptx then
    form = '%s\n%s__kernel void lucl_copy(int lucl_unused) { __asm__ volatile("// lucl_source "\n%s\n"\\n");}'
  end
  local built <close> = compiler.attempt(owner, compiler.variant(unit, form:format(prefix or "", QUOTE, literals)))
  if not built then return nil end
  local code = in_ptx and built:driver_binary():match "// lucl_source ([^\n]*)" or copy_out(built)
  return (code:gsub("lucl_open", "("):gsub("lucl_close", ")")), code
end

---What source.resolve needs to follow computed includes.
---@param queue lucl.Queue
---@return lucl.Quoter
function preprocess.quoter(queue)
  return function(text, options)
    if queue.context.num_devices > 1 then return nil end -- each may compute another name
    local quoted = preprocess.strings(queue, { text = "", flags = options }, as_strings(text, true))
    if not quoted then return nil end
    local targets = {}
    for site, operand in (quoted:gsub("lucl_site", "\n")):gmatch "\n (%S+) *([^\n]*)" do
      targets[site] = operand:match '^"[^"]*"' or operand:match "^<[^>]*>" or '""'
    end
    return targets
  end
end

---The code that is left of a source, on one line and with its literals emptied. Costs a build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return string? code nil where the compiler cannot quote it
function preprocess.code(program, unit)
  if unit.preprocessed == nil then
    unit.preprocessed = preprocess.strings(program, unit, as_strings(unit.partly_pasted or unit.text)) or false
  end
  return unit.preprocessed or nil
end

---All the code of a source, as `code` gives it, or why some might be missing or not expanded. Costs a build.
---@param queue lucl.Queue
---@param source lucl.layer.Source
---@return string? code
---@return string? why
function preprocess.whole(queue, source)
  if source.unknown then return nil, "it has headers that lucl cannot follow: " .. source.unknown end
  local options = flags.read(nil, source.options)
  local text = "\n" .. options.preamble .. source.text:gsub("\r\n?", "\n"):gsub("\\[ \t]*\n", "")
  local read, tested = index.read(text), {}
  for _, directive in ipairs(read.directives) do
    if directive.name:find "if$" then index.words(directive.rest, tested) end
  end
  local _, reached = index.reach(tested, function(word)
    return read.macros[word] and index.words(read.macros[word].text)
  end)
  if reached.__LINE__ or reached.__COUNTER__ then return nil, "an #if depends on __LINE__ or __COUNTER__" end
  if text:find "\n[ \t]*%%:" or text:find "\n[ \t]*%?%?=" then return nil, "it has digraphs or trigraphs" end
  local literals = as_strings((text:gsub("%f[%w_]__LINE__%f[^%w_]", "0")))
  local code, marked = preprocess.strings(queue, { text = "", flags = options.rest }, literals)
  if not code then return nil, "the compiler did not show its preprocessed code" end
  if code:find "lucl_unseen_header" then return nil, "it includes a header that only the driver finds" end
  if code:find "<%%" or code:find "%?%?[<>/]" then return nil, "it has digraphs or trigraphs" end
  for name in assert(marked):gmatch "%f[%w_]([%w_]+)%s+lucl_open" do
    if (read.macros[name] or {}).takes_arguments then
      return nil, ("a directive stands among the arguments of its macro %s"):format(name)
    end
  end
  return code
end

return preprocess
