local support = require "spec.support"

-- Prints each different text that it finds registered, for as long as other runs keep registering the library arg[1].
local READER = [[
  local uv = require "luv"
  local folder, seen, ended = os.getenv "OCL_ICD_VENDORS", {}, false
  local loop = 'for _ in $(seq 100); do tools/with-driver "$0" true; done'
  local others = uv.spawn("sh", { args = { "-c", loop, arg[1] } }, function() ended = true end)
  repeat
    local text = ""
    for name in uv.fs_scandir_next, uv.fs_scandir(folder) do
      local file <close> = io.open(folder .. "/" .. name)
      text = text .. (name:find "%.icd$" and file:read "a" or "")
    end
    if not seen[text] then print(("[%s]"):format(text:match "[^\n]*")) end
    seen[text] = true
    uv.run "nowait"
  until ended
  others:close()
  uv.run()]]

describe("#driverless tools/with-driver keeps a run's driver registered", function()
  for whose, library in pairs { ["the same"] = "libfirst.so", another = "libsecond.so" } do
    it(("while other runs choose %s one"):format(whose), function()
      local reader = support.write(support.tempdir() .. "/reader.lua", READER)
      local command = { "libfirst.so", support.build .. "/with-lucl", reader, library }
      assert.same({ "[libfirst.so]\n", "", 0 }, { support.spawn("tools/with-driver", command) })
    end)
  end
end)
