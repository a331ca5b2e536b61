local support = require "spec.support"

local SCRIPT = [=[
  if os.getenv "ODD" then
    assert(os.setlocale("odd", "numeric") and os.setlocale("odd", "ctype"))
    assert(tostring(1.5) == "1,5" and ("I"):lower() ~= "i")
  end
  local cl = require "lucl"
  local core = require "lucl.core"
  local q = cl.queue()
  local x = cl.array("float", { 0.5, 1.25 })
  local kernel = q:build("kernel void k(global float *y) { *y = 2.5f; }"):kernel()
  local y = q:buffer("float", 400)
  q:run(kernel, 1, y)
  print(x, y, q:read(y, { count = 1 }), cl.as("double", 0.125), cl.allclose(x, { 0.5, 1.5 }))
  print(core.show_seconds(0.00125), core.show_rate(1.5e9, "B/s"), q.device.max_work_item_dimensions)
  print(q:buffer("int", 1, { access = "write_only" }).access, cl.device(q.device.name:upper()) == q.device)
  print(pcall(x.slice, x, 1.5))
  print(pcall(x.random, x, 1, 2.5, 1.5))
  print(pcall(x.iota, x, 0, 1.5e39))
  print(pcall(q.run, q, kernel, { 3 << 30, 1 << 30 }, y))
  print(core.in_c_locale(tostring, 1.5), pcall(core.in_c_locale, error, "raised"))
  assert(tostring(1.5) == (os.getenv "ODD" and "1,5" or "1.5"))
]=]

describe("the C module", function()
  it("says the same in any locale, and leaves the locale as it was", function()
    local path = support.write(support.tempdir() .. "/script.lua", SCRIPT)
    local function output(env)
      local out, errors, code = support.spawn(support.build .. "/with-lucl", { path }, { env = env })
      assert(code == 0, errors)
      return out
    end
    local plain = output {}
    assert.matches("float[1] {2.5}", plain, 1, true)
    local env = support.odd_locale()
    env.ODD = "yes"
    assert.equal(plain, output(env))
  end)
end)
