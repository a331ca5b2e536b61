-- A journal's keys and a saved binary depend on the driver. Oclgrind is the same on every machine, so what the
-- releases stored there is kept in stored/oclgrind (31d8043) and stored/oclgrind-6314df9. Never write them again.
local support = require "spec.support"

local HERE = support.root .. "/spec/released/"
local RESUMED =
  "expect: 2 ok, 2 resumed\nbaseline: 2 ok, 2 resumed\npipeline: 2 ok, 2 resumed\nverify: 2 ok, 2 resumed\n"

describe("what a release stored on Oclgrind", function()
  local folder, installed

  local function lucl(...)
    local args = { "oclgrind", support.build .. "/lucl", ... }
    local stdout, stderr, code = support.spawn(support.root .. "/tools/with-driver", args, { cwd = folder })
    assert(code == 0, stderr)
    return stdout
  end

  local function with(stored, title, body)
    it(title, function()
      if not installed then return pending "Oclgrind 21.10 is not installed" end
      folder = support.tempdir()
      support.spawn("cp", { "-R", HERE .. "scripts/.", HERE .. "stored/" .. stored .. "/.", folder })
      body()
    end)
  end

  setup(function()
    local found, info = pcall(lucl, "devices", "--info")
    installed = found and info:find "Oclgrind 21%.10"
  end)

  for _, stored in ipairs { "oclgrind", "oclgrind-6314df9" } do
    with(stored, "resumes with no row replaced: " .. stored, function()
      local before = support.read(folder .. "/scale.jsonl")
      assert.matches("8 ok", lucl("sweep", "scale.lua", "--journal", "scale.jsonl", "--quiet"))
      local after = support.read(folder .. "/scale.jsonl")
      assert.equal(before, after:sub(1, #before))
      assert.is_nil(after:find('"type":"row"', #before, true))
      assert.equal(RESUMED, lucl "resume.lua")
    end)
  end

  with("oclgrind", "loads, if it is a binary", function()
    assert.equal("real*\tfloat\t4.0\n", lucl "binary.lua")
  end)
end)
