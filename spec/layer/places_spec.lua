local programs = require "spec.layer.programs"
local support = require "spec.support"
local uv = require "luv"

local SOURCE = "spec/layer/programs/frames.cpp"
local ONE, ANOTHER = programs.line(SOURCE, "// one"), programs.line(SOURCE, "// another")

local function built(...)
  return programs.compile(support.root .. "/" .. SOURCE, ...)
end

local function stripped(path, how)
  local copy = support.tempdir() .. "/app"
  programs.alone { "strip", how, "-o", copy, path }
  return copy
end

-- The places of the four launches, and of the first wait.
local function places_of(path)
  local profile, found = programs.profile { path }, {}
  for i, command in ipairs(profile.commands) do
    found[i] = command.where
  end
  found[#found + 1] = profile.waits[1].where
  return found
end

local LINES = { ONE, ANOTHER, ONE, ANOTHER, ANOTHER }

describe("a call's place #slow", function()
  if not programs.has_places then return pending "needs llvm-symbolizer" end

  it("is the user's line, whether the bindings are inlined or not", function()
    assert.same(LINES, places_of(built("-O0", "-no-pie")))
    assert.same(LINES, places_of(built "-O2"))
  end)

  it("is a line of the user's shared library", function()
    assert.same(LINES, places_of(built("-DCALLER", built("-DLIBRARY", "-shared", "-fPIC"))))
  end)

  it("is the function without debug information, and an address without symbols", function()
    assert.equal("work()", places_of(stripped(built("-O0", "-no-pie"), "-g"))[1])
    assert.matches("^app%+0x%x+$", places_of(stripped(built "-O2", "-s"))[1])
  end)

  it("is an address, with a note, without llvm-symbolizer", function()
    local folder = support.tempdir()
    uv.fs_chmod(support.write(folder .. "/llvm-symbolizer", "#!/bin/sh\nexit 127\n"), tonumber("755", 8))
    local script = 'PATH="$0:$PATH" exec "$1" profile -- "$2"'
    local args = { "-c", script, folder, support.build .. "/lucl", programs.puzzle "zero_time.c" }
    programs.holds(select(2, support.spawn("sh", args)), "the package llvm", "at zero_time+0x")
  end)
end)
