-- q:build, q:compile and q:link: programs from source.
local compiler = require "lucl.program.compiler"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local options = require "lucl.options"
local preprocess = require "lucl.program.preprocess"
local questions = require "lucl.types.questions"
local source = require "lucl.source"

local build = {}

local KEYS = { "defines", "options", "include", "headers", "file" }

---@param name string the method's
---@param from_file boolean
---@param unlinked boolean?
---@return fun(queue: lucl.Queue, input: string, settings: lucl.BuildOptions?): lucl.Program
local function source_method(name, from_file, unlinked)
  return function(queue, input, settings)
    errors.expect(queue, "queue", ("what %s is called on (with ':')"):format(name))
    local given = { file = from_file and input or nil, quote = preprocess.quoter(queue) }
    for key, value in next, options.check(settings, KEYS, name) do
      given[key] = value
    end
    local text = from_file and source.read(input) or input
    local unit = source.resolve(text, given)
    if not from_file and text:find "^[^\n;{}#]*%.cl$" then
      errors.raise("%s takes source text; for the file '%s', use %s_file", name, text, name)
    end
    unit.questions = questions.plan(unit)
    return compiler.with_questions(queue, unit, { source = text, file = given.file, unlinked = unlinked })
  end
end

build.build = source_method("build", false)
build.build_file = source_method("build_file", true)
build.compile = source_method("compile", false, true)
build.compile_file = source_method("compile_file", true, true)

---@param queue lucl.Queue
---@param parts lucl.Program[]
---@param settings { options: string|string[]|nil, library: boolean? }?
---@return lucl.Program
function build.link(queue, parts, settings)
  errors.expect(queue, "queue", "what link is called on (with ':')")
  errors.expect(parts, "table", "the list of parts")
  settings = options.check(settings, { "options", "library" }, "link")
  local link_flags = flags.read(nil, settings.options).rest .. (settings.library and " -create-library" or "")
  local plain = {}
  for i = 1, rawlen(parts) do
    plain[i] = rawget(parts, i) or false
  end
  return compiler.join(queue.context, queue.device, plain, link_flags)
end

return build
