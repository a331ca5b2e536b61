-- Builds the C programs in programs/, which know nothing of lucl, and runs commands in a folder.
local assert = require "luassert"
local support = require "spec.support"

local programs = {}

local built = {}

function programs.compile(source, ...)
  local key = table.concat({ source, ... }, " ")
  if not built[key] then
    local path = support.tempdir() .. "/" .. source:match "([^/]*)%.c$"
    local args = { "-g", source, "-o", path, "-pthread", "-lOpenCL", ... }
    local _, stderr, code = support.spawn(os.getenv "CC" or "cc", args)
    assert(code == 0, stderr)
    built[key] = path
  end
  return built[key]
end

function programs.path(name, ...)
  return programs.compile(("%s/spec/capture/programs/%s.c"):format(support.root, name), ...)
end

-- Runs `lucl WORDS -- COMMAND`, and asserts its exit code. Returns stdout and stderr.
function programs.lucl(words, command, options)
  local args = {}
  for word in words:gmatch "%S+" do
    table.insert(args, word)
  end
  if command then table.insert(args, "--") end
  for _, word in ipairs(command or {}) do
    table.insert(args, tostring(word))
  end
  options = options or {}
  local stdout, stderr, code = support.lucl(args, options)
  assert.equal(options.code or 0, code, stdout .. stderr)
  return stdout, stderr
end

function programs.holds(text, ...)
  for _, part in ipairs { ... } do
    assert(text:find(part, 1, true), ("expected %q in:\n%s"):format(part, text))
  end
end

-- cl.profile of a command, with what it prints thrown away.
function programs.profile(command)
  local quiet = { "sh", "-c", 'exec "$@" > /dev/null', "sh", table.unpack(command) }
  quiet.sample, quiet.cwd, quiet.env = command.sample, command.cwd, command.env
  return require("lucl").profile(quiet)
end

-- The number of commands of each name.
function programs.counts(profile)
  local counts = {}
  for _, command in ipairs(profile.commands) do
    counts[command.name] = (counts[command.name] or 0) + 1
  end
  return counts
end

-- Steps of `churn` that take at least 10 ms.
function programs.long()
  return support.driver == "oclgrind" and 50000 or 10000000
end

return programs
