-- A source after clang's preprocessor, with the `#if` branches that the driver takes. clang's predefined macros are not
-- the driver's, so the driver is asked about each name that a condition may read.
local clang = require "lucl.rewrite.clang"
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local directives = require "lucl.source.directives"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local quoting = require "lucl.program.preprocess"
local tables = require "lucl.tables"
local with_driver_headers = require "lucl.source.driver_headers"

local NAME = "%f[%w_][%a_][%w_]*"
local NOT_MACROS = tables.set { "defined", "__VA_ARGS__", "__VA_OPT__", "__LINE__", "__FILE__", "_Pragma" }
local QUESTION = '#ifdef NAME\n"<lucl_is " lucl_text(NAME)\n#else\n"<lucl_not"\n#endif\n" lucl_end>"\n'
local QUOTE = "#define lucl_quote(x) #x\n#define lucl_text(x) lucl_quote(x)\n"

---For each device and set of options, what is known of its macros: their values, or false.
---@type table<lucl.Device, table<string, table<string, string|false>>>
local answers = setmetatable({}, { __mode = "k" })

---The names in conditions, and in the macros that those use.
---@param text string
---@return string[]
local function tested_names(text)
  local bodies, names = {}, {}
  local function add(code)
    for name in code:gmatch(NAME) do
      if not names[name] and not NOT_MACROS[name] and not name:find "^__has_" then
        names[name] = true
        add(bodies[name] or "")
      end
    end
  end
  local found, code = directives.read(text)
  for _, directive in ipairs(found) do
    local name = directive.name == "define" and directive.rest:match(NAME)
    if name then bodies[name] = (bodies[name] or "") .. " " .. directive.rest end
  end
  for _, directive in ipairs(found) do
    if directives.is_conditional(directive.name) then add(directive.rest) end
  end
  for name in code:gmatch "__OPENCL_[%u_]+__" do
    add(name)
  end
  return tables.sorted_keys(names)
end

---Has the driver join string literals. A build that fails with them in its log is several times quicker than one that
---runs.
---@param q lucl.Queue
---@param unit lucl.Unit
---@param literals string
---@return string
local function ask(q, unit, literals)
  local asked = compiler.variant({ text = "", flags = unit.flags }, "")
  asked.text = ('%s_Static_assert(0, "lucl_macros"\n%s);\n'):format(QUOTE, literals)
  local ok, failure = pcall(compiler.build, q, asked)
  local said = not ok and type(failure) == "table" and (failure.log or ""):match "lucl_macros(<[^\n]*)"
  return said or quoting.strings(q, asked, literals) or errors.raise "the driver does not tell which macros it defines"
end

---Lines that give the tested names the driver's meaning.
---@param q lucl.Queue
---@param unit lucl.Unit
---@return string
local function driver_macros(q, unit)
  answers[q.device] = answers[q.device] or {}
  local known = answers[q.device][unit.flags] or {}
  answers[q.device][unit.flags] = known
  local names, unknown, questions = tested_names(unit.partly_pasted or unit.text), {}, {}
  for _, name in ipairs(names) do
    if known[name] == nil then
      table.insert(unknown, name)
      table.insert(questions, (QUESTION:gsub("NAME", name)))
    end
  end
  local next_answer = (unknown[1] and ask(q, unit, table.concat(questions)) or ""):gmatch "<lucl_(.-)lucl_end>"
  for _, name in ipairs(unknown) do
    local answer = next_answer() or errors.raise("the driver does not tell whether it defines %s", name)
    known[name] = answer:match "^is(.*)" or false
  end
  local lines = {}
  for i, name in ipairs(names) do
    local value = known[name]
    -- A name that stands for more than numbers is left for the driver to expand, as PoCL's `sqrt` must be.
    local definition = value and ("#define %s %s\n"):format(name, value:find(NAME) and name or value) or ""
    lines[i] = ("#undef %s\n%s"):format(name, definition)
  end
  return table.concat(lines)
end

---The only built-in macros with arguments. They are expanded here, so that each expression has a place in the text.
---@return string
local function reinterpret_macros()
  local lines = {}
  for _, name in ipairs(tables.sorted_keys(tables.copy(core.builtin_sizes, { size_t = 8, intptr_t = 8 }))) do
    table.insert(lines, ("#define as_%s(x) __builtin_astype((x), %s)\n"):format(name, name))
  end
  return table.concat(lines)
end

---@param q lucl.Queue
---@param unit lucl.Unit
---@return string text with clang's line markers. OpenCL's own macros, such as FLT_MAX, are still in it
return function(q, unit)
  local text = ('%s%s#line 1 "source"\n%s'):format(driver_macros(q, unit), reinterpret_macros(), unit.text)
  local output = with_driver_headers(unit.folders or {}, unit.given or {}, function(header_flags)
    local options = { "-E", "-undef", "-cl-no-stdinc", "-target", "spir64", unit.flags:match "%-cl%-std=%S+" }
    local given = unit.folders and unit.flags:gsub("%-cl%-%S+", "") or ""
    return clang.run(text, options, flags.split(given .. header_flags))
  end)
  -- clang leaves the macros in a pragma as they are, and their definitions are gone.
  return (
    output:gsub("\n *#pragma unroll[ (][^\n]*", function(line)
      return line:match("unroll(.*)"):find(NAME) and "\n"
    end)
  )
end
