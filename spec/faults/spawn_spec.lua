local support = require "spec.support"
local tables = require "lucl.tables"

describe("a program that cannot be started #driverless", function()
  local absent = support.tempdir() .. "/absent"

  for _, command in ipairs { "profile", "tune" } do
    it("ends lucl " .. command .. " with a message and no crash", function()
      local _, err, code = support.lucl({ command, "--", absent }, { env = support.POISON, cwd = support.tempdir() })
      assert.same({ "lucl: cannot run " .. absent .. ": No such file or directory\n", 2 }, { err, code })
    end)
  end

  it("ends lucl check with a message and no crash", function()
    local script = support.write(support.tempdir() .. "/empty.lua", "")
    local source = 'require("luv").os_setenv("PATH", %q) return require "lucl.cli" { [0] = "lucl", "check", %q }'
    local _, err, code = support.poisoned(source:format(absent, script))
    assert.matches("^lucl: [^\n]*cannot run oclgrind[^\n]*\n$", err)
    assert.equal(2, code)
  end)

  it("lets a script end well whose sweep was refused before it needed a worker", function()
    local env = tables.copy(support.POISON, { LUCL_LUA = absent })
    local out, err, code = support.script([[print((pcall(require("lucl").sweep, {})))]], { env = env })
    assert.same({ "false\n", "", 0 }, { out, err, code })
  end)
end)
