-- Builds the C programs in programs/, which know nothing of lucl, and runs commands in a folder.
local Run = require "lucl.layer.run"
local assert = require "luassert"
local sources = require "lucl.layer.sources"
local support = require "spec.support"
local tables = require "lucl.tables"
local uv = require "luv"

local programs = {}

local built = {}

function programs.compile(source, ...)
  local key = table.concat({ source, ... }, " ")
  if not built[key] then
    local path = support.tempdir() .. "/" .. source:match "([^/]*)%.cp?p?$"
    local args = { "-g", source, "-o", path, "-pthread", "-Wl,--as-needed", "-lOpenCL", ... }
    local _, stderr, code = support.spawn(source:find "%.cpp$" and "c++" or os.getenv "CC" or "cc", args)
    assert(code == 0, stderr)
    built[key] = path
  end
  return built[key]
end

function programs.path(name, ...)
  return programs.compile(("%s/spec/layer/programs/%s.c"):format(support.root, name), ...)
end

function programs.puzzle(file, ...)
  return programs.compile(("%s/examples/puzzles/%s"):format(support.root, file), ...)
end

programs.has_places = os.execute "command -v llvm-symbolizer > /dev/null"

-- "FILE:LINE" of the first line of a source that has this text. For a host's source, "" where lucl can name no lines.
function programs.line(path, words)
  if not programs.has_places and not path:find "%.cl$" then return "" end
  local source = support.read(support.root .. "/" .. path)
  local before = source:sub(1, (assert(source:find(words, 1, true), words)))
  return ("%s:%d"):format(path:match "[^/]*$", select(2, before:gsub("\n", "")) + 1)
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
  quiet.sample, quiet.count, quiet.cwd, quiet.env = command.sample, command.count, command.cwd, command.env
  local profile = require("lucl").profile(quiet)
  for i, note in ipairs(programs.has_places and {} or profile.notes) do
    if note:find "symbolizer" then table.remove(profile.notes, i) end
  end
  return profile
end

-- The number of commands of each name.
function programs.counts(profile)
  local counts = {}
  for _, command in ipairs(profile.commands) do
    counts[command.name] = (counts[command.name] or 0) + 1
  end
  return counts
end

-- Runs a command with a plan for the layer, and asserts that it succeeds. Returns the run and its standard output.
function programs.run(command, plan)
  local path = support.tempdir() .. "/output"
  local stdio = { uv.fs_open("/dev/null", "r", 0), uv.fs_open(path, "w", 384), (uv.fs_open(path .. ".2", "w", 384)) }
  local run = Run.start(command, plan, stdio)
  for _, descriptor in ipairs(stdio) do
    uv.fs_close(descriptor)
  end
  assert.equal(0, run.exit_code, support.read(path .. ".2"))
  return run, support.read(path)
end

-- Tuned entries that give each launch of the named kernels a size, with no regard to speed or safety.
function programs.entries(command, sizes)
  local run <close> = programs.run(command, { sample = 1 })
  local entries, seen = {}, {}
  for _, site in ipairs(run.log.sites) do
    if site.program and sizes[site.name] then
      local entry = tables.copy(sources.of(run.log, site).identity, site.range, { kernel = site.name })
      local identity = require("lucl.tune.file").identity(entry)
      table.insert(entries, not seen[identity] and tables.copy(entry, { tuned_size = sizes[site.name] }) or nil)
      seen[identity] = true
    end
  end
  assert.is_table(entries[1])
  return entries
end

-- What a command prints with no lucl.
function programs.alone(command, options)
  local args = {}
  for i = 2, #command do
    args[i - 1] = tostring(command[i])
  end
  local stdout, stderr, code = support.spawn(command[1], args, options or { cwd = command.cwd, env = command.env })
  assert.equal(0, code, stderr)
  return stdout
end

local TYPES = [[
#pragma once
typedef float real;
typedef struct { float3 position; int end[2]; char flag; } Body;
typedef union { int whole; float real; } Either;
]]

-- A new folder with the header that programs/arguments.c includes.
function programs.folder_for_arguments()
  local folder = support.tempdir()
  uv.fs_mkdir(folder .. "/headers", tonumber("755", 8))
  support.write(folder .. "/headers/types.h", TYPES)
  return folder
end

-- Steps of `churn` that take at least 10 ms.
function programs.long()
  return support.driver == "oclgrind" and 50000 or 10000000
end

return programs
