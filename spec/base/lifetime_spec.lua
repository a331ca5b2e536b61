local cl = require "lucl"
local core = require "lucl.core"
local support = require "spec.support"

local BUSY = [[
  local cl = require "lucl"
  local context = cl.context()
  local q = cl.queue(context)
  local program = q:build "kernel void add(global int *x) { x[get_global_id(0)] += 1; }"
  local function busy()
    local queue, kernel = cl.queue(context), program:kernel()
    local host, pinned, over = cl.array("int", 64), queue:pinned("int", 64), cl.array("int", 64)
    local buffer, shared = queue:buffer("int", 64), queue:buffer(over, { zero_copy = true })
    local gate = cl.user_event(context)
    queue:write(buffer, host, { wait = false, after = gate })
    queue:submit(kernel, 64, shared)
    local event = queue:run(kernel, 64, buffer)
    queue:read(buffer, { into = pinned, wait = false })
    return gate, { queue, kernel, host, pinned, over, buffer, shared, event }
  end
]]

local function assert_clean(source, expected)
  local output, errors, code = support.script(source, { timeout = 120 })
  assert.same({ expected or "", 0 }, { output, code }, errors)
end

describe("lifetimes", function()
  it("allow any order of release and collection, with commands in flight", function()
    assert_clean(BUSY .. [[
      math.randomseed(4)
      for round = 1, 30 do
        local gate, objects = busy()
        local open_at = math.random(#objects)
        while #objects > 0 do
          if #objects == open_at then gate:complete() end
          local object = table.remove(objects, math.random(#objects))
          if math.random(2) == 1 then object:release() else object = nil collectgarbage() end
        end
      end
      context:release()
      program:release()
      local buffer = q:buffer("int", 1)
      q:run(q:build("kernel void one(global int *x) { *x = 1; }"):kernel(), 1, buffer)
      print(q:read(buffer)[1])]], "1\n")
  end)

  for _, ending in ipairs { "gate:complete()", "gate:complete() os.exit(0)", "", "os.exit(0)", "os.exit(0, true)" } do
    it(("allow an exit with commands in flight (%s)"):format(ending), function()
      assert_clean(BUSY .. "local gate, objects = busy() " .. ending)
    end)
  end

  it("free dropped buffers in time", function()
    local q = support.queue()
    local touch, most = q:build("kernel void touch(global uchar *x) { *x = 1; }"):kernel(), 0
    collectgarbage()
    local before = core.memory()
    for _ = 1, support.driver == "oclgrind" and 8 or 30 do
      q:run(touch, 1, q:buffer("uchar", 64 << 20))
      most = math.max(most, core.memory() - before)
    end
    q:finish()
    assert.is_true(most <= 6 * (64 << 20), most)
  end)

  it("hold few of the driver's events beside a large heap", function()
    assert_clean(
      [[
      local cl, core = require "lucl", require "lucl.core"
      local q, heap, most = cl.queue(), ("x"):rep(100e6), 0
      local kernel, buffer = q:build("kernel void touch(global int *x) { *x = 1; }"):kernel(), q:buffer("int", 1)
      for _ = 1, 30000 do
        q:run(kernel, 1, buffer)
        most = math.max(most, (select(2, core.memory())))
      end
      print(most < 10000, #heap)]],
      "true\t100000000\n"
    )
  end)

  it("do not let a kept event pin a finished transfer's data", function()
    local q = support.queue()
    local buffer = q:buffer("uchar", 1 << 20)
    collectgarbage()
    local before = core.memory()
    local event = q:write(buffer, cl.array("uchar", 1 << 20), { wait = false })
    event:wait()
    collectgarbage()
    assert.is_true(core.memory() <= before)
    assert.is_true(event:duration() > 0)
  end)

  it("end at a closing scope", function()
    local kept
    do
      local buffer <close> = support.queue():buffer("int", 1)
      kept = buffer
    end
    assert.equal("buffer (released)", tostring(kept))
  end)
end)
