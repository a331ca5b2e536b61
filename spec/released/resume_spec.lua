-- A journal's keys and a saved binary depend on the driver. Oclgrind is the same on every machine, so what the
-- releases stored there is kept in stored/oclgrind (31d8043) and stored/oclgrind-6314df9. Never write them again.
local support = require "spec.support"

local HERE = support.root .. "/spec/released/"
local JOURNALS = { "scale", "expect", "baseline", "pipeline", "verify" }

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
    with(stored, "resumes, and keeps every row but those whose data proves to matter: " .. stored, function()
      assert.matches("8 ok", lucl("sweep", "scale.lua", "--journal", "scale.jsonl", "--quiet"))
      assert.equal(4, select(2, lucl("resume.lua"):gsub(": 2 ok", "")))
      for _, name in ipairs(JOURNALS) do
        local before = support.read(("%sstored/%s/%s.jsonl"):format(HERE, stored, name))
        local after = support.read(("%s/%s.jsonl"):format(folder, name))
        assert.equal(before, after:sub(1, #before))
        for key, rest in after:sub(#before):gmatch '"type":"row","key":"(%x+)"([^\n]*)' do
          assert.truthy(before:find(key, 1, true) and rest:find '"restored":true', name)
        end
      end
    end)
  end

  with("oclgrind-6314df9", "is not resumed where its check was void, or its kernel changed its own data", function()
    local said = "unchecked: refused\nuntouched: refused\nin_place: 2 ok, 0 resumed\n"
    -- As on a busy machine, no first run stands out from the later ones.
    support.write(folder .. "/busy.lua", 'require("lucl.measure.data_effect").TOLERANCE = 1e9 dofile "doubtful.lua"')
    assert.equal(said, lucl("busy.lua", "unchecked", "untouched", "in_place"))
  end)

  with("oclgrind", "loads, if it is a binary", function()
    assert.equal("real*\tfloat\t4.0\n", lucl "binary.lua")
  end)
end)
