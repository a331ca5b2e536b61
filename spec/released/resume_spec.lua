-- A journal's keys and a saved binary depend on the driver. Oclgrind is the same on every machine, so what the first
-- release stored there is kept in stored/oclgrind. For the driver under test, the release is built from git's history.
local support = require "spec.support"

local RELEASE = "31d8043"
-- Under a lock, since the specs of several drivers may run at once.
local BUILD = [[
  mkdir -p "$1"
  exec 9> "$1/lock"
  flock 9
  if [ -e "$1/built" ]; then exit; fi
  git archive "$0" | tar -xC "$1"
  make -Bsj2 -C "$1" CFLAGS=-O0 WARNINGS=
  touch "$1/built"]]
local HERE = support.root .. "/spec/released/"
local SWEEP = { "sweep", "scale.lua", "--journal", "scale.jsonl", "--quiet" }
local RESUMED =
  "expect: 2 ok, 2 resumed\nbaseline: 2 ok, 2 resumed\npipeline: 2 ok, 2 resumed\nverify: 2 ok, 2 resumed\n"

-- A function that runs `command` with more arguments in `folder`, and returns what it printed.
local function runner(folder, command)
  return function(args)
    local words = table.move(args, 1, #args, #command, { table.unpack(command, 2) })
    local stdout, stderr, code = support.spawn(command[1], words, { cwd = folder })
    assert(code == 0, stderr)
    return stdout
  end
end

local function folder_with(...)
  local folder = support.tempdir()
  for _, name in ipairs { ... } do
    support.spawn("cp", { "-R", HERE .. name .. "/.", folder })
  end
  return folder
end

local function assert_reused(folder, lucl)
  local before = support.read(folder .. "/scale.jsonl")
  assert.matches("8 ok", lucl(SWEEP))
  local after = support.read(folder .. "/scale.jsonl")
  assert.equal(before, after:sub(1, #before))
  assert.is_nil(after:find('"type":"row"', #before, true))
  assert.equal(RESUMED, lucl { "resume.lua" })
  assert.equal("real*\tfloat\t4.0\n", lucl { "binary.lua" })
end

describe("journals resume with no row measured again, and binaries load,", function()
  it("as the first release stored them on Oclgrind", function()
    local folder = folder_with("scripts", "stored/oclgrind")
    local lucl = runner(folder, { support.root .. "/tools/with-driver", "oclgrind", support.build .. "/lucl" })
    local found, info = pcall(lucl, { "devices", "--info" })
    if not (found and info:find "Oclgrind 21%.10") then return pending "Oclgrind 21.10 is not installed" end
    assert_reused(folder, lucl)
  end)

  it("as the first release stores them on this driver", function()
    local release = support.root .. "/build/" .. RELEASE
    local _, _, absent = support.spawn("sh", { "-c", "git cat-file -e " .. RELEASE })
    if absent ~= 0 then return pending "this copy has no git history" end
    local env = { MAKEFLAGS = false, SANITIZE = false }
    local _, stderr, code = support.spawn("sh", { "-ec", BUILD, RELEASE, release }, { env = env })
    assert(code == 0, stderr)
    local folder = folder_with "scripts"
    local released = runner(folder, { release .. "/build/lucl" })
    for _, args in ipairs { SWEEP, { "resume.lua" }, { "binary.lua" } } do
      released(args)
    end
    assert_reused(folder, runner(folder, { support.build .. "/lucl" }))
  end)
end)
