local support = require "spec.support"

describe("standard error during a build", function()
  it("gets no count of errors or warnings from the compiler, and works afterwards", function()
    local stdout, stderr = support.script [[
      local q = require("lucl").queue()
      print((pcall(q.build, q, "#warning careful\nkernel void k(int n) { first; second; }")))
      print((pcall(q.compile, q, "#warning careful\nkernel void k(int n) {}")))
      assert(not pcall(q.build, q, '#include "absent.h"'))
      io.stderr:write "3 errors generated.\n"]]
    assert.same({ "false\ntrue\n", "3 errors generated.\n" }, { stdout, stderr })
  end)

  it("gets the last words of a compiler that crashes", function()
    if support.driver ~= "pocl" and support.driver ~= "oclgrind" then return pending "needs clang in the process" end
    local _, stderr, code = support.script 'require("lucl").queue():build "#pragma clang __debug llvm_fatal_error"'
    assert.matches("LLVM ERROR", stderr)
    assert.are_not.equal(0, code)
  end)
end)
