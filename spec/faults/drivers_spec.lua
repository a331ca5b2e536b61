local faults = require "spec.faults.driver"
local support = require "spec.support"

local function disguised(platform, script, devices)
  local env = faults.env { disguise = platform }
  env.POCL_DEVICES = devices
  local out, err, code = support.script('local cl = require "lucl"\n' .. script, { env = env })
  assert(code == 0, err)
  return out
end

-- PoCL shows one device twice when asked.
local function twins()
  return support.queue().device.name:match("^%a+"):rep(2, " ")
end

describe("on AMD", function()
  local SOURCE = [=[
    local source = [[
      #ifdef SIZE
      __attribute__((reqd_work_group_size(SIZE, 1, 1)))
      #endif
      kernel void count(global int *x) { x[get_global_id(0)] = get_global_id(0) + 1; }]]
  ]=]

  it("groups above the stated limit run where the driver runs them, and a refusal is explained", function()
    local out = disguised("AMD", SOURCE .. [[
      local q = cl.queue()
      local x = q:buffer("int", 2048)
      local function try(defines, size)
        local kernel = q:build(source, { defines = defines }):kernel()
        local ok, result = pcall(q.run, q, kernel, { 2048, local_size = size }, x)
        print(ok and q:read(x)[2048] or result)
      end
      print(q.device.max_work_group_size)
      try({ SIZE = 1024 }, 1024)
      try({}, 512)
      try({}, 2048)
    ]])
    assert.matches("^256\n2048\n", out)
    assert.matches("512 exceeds this kernel's 256; the device allows 1024, .* reqd_work_group_size", out)
    assert.matches("2048 exceeds this device's 1024", out)
  end)

  it("a sweep keeps those groups #timer", function()
    local out = disguised("AMD", SOURCE .. [[
      local results = cl.sweep {
        source = source, params = { SIZE = { 256, 1024 } }, args = { cl.array("int", 1024) },
        range = function(p) return { 1024, local_size = p.SIZE } end, workers = 1, precision = 0.5, quiet = true,
      }
      print(results.rows[1].status, results.rows[2].status)
    ]])
    assert.equal("ok\tok\n", out)
  end)

  it("two boards with one name are different devices", function()
    if support.driver ~= "pocl" then return pending "only PoCL can show one device twice" end
    local script = SOURCE
      .. ("local journal = %q\n"):format(support.tempdir() .. "/journal.jsonl")
      .. [[
      local function resumed(board)
        return cl.sweep {
          source = source, params = { SIZE = { 1 } }, args = { cl.array("int", 1) }, range = 1, device = board,
          journal = journal, workers = 1, precision = 0.5, quiet = true,
        }.rows[1].resumed
      end
      print(cl.device("W7800").index, cl.device(1), resumed "7900", resumed "W7800", (resumed "7900"))
    ]]
    assert.matches("^2\tgfx1100 %(Radeon RX 7900 XTX, .*\tnil\tnil\ttrue\n$", disguised("AMD", script, twins()))
  end)
end)

describe("a GPU with OpenCL 1.1", function()
  it("is not the default beside a usable device, and is refused with advice", function()
    if support.driver ~= "pocl" then return pending "only PoCL can show one device twice" end
    local script = [[print(cl.device(1).type, cl.queue().device.index, select(2, pcall(cl.queue, "gpu")))]]
    local out = disguised("Clover", script, twins())
    assert.matches("^gpu\t2\t.*lucl needs OpenCL 1.2; .* has 1.1.*RUSTICL_ENABLE", out)
  end)
end)

describe("on NVIDIA", function()
  it("a source of types alone builds", function()
    local out = disguised(
      "NVIDIA CUDA",
      [[
      local program = cl.queue():build "typedef struct { int a, b; } Pair;"
      print(program, #program.kernel_names, program:type("Pair").size)
    ]]
    )
    assert.equal("program: no kernels\t0\t8\n", out)
  end)

  it("sub-buffers go in any order, and only the regions that overlap are kept, once each", function()
    local out = disguised(
      "NVIDIA CUDA",
      [[
      local q = cl.queue()
      local step = q.device.mem_base_addr_align // 32
      local function slide(width, places)
        local whole, previous = q:buffer("int", 301 * step), nil
        for i = 0, 299 do
          local window = whole:sub(1 + i % places * step, width * step)
          q:fill(window, i)
          if previous then previous:release() end
          previous = window
          q:finish()
          collectgarbage() -- rusticl counts the events that use it
        end
        local held, last = require("faulty").held().clCreateSubBuffer, q:read(whole)[1 + 299 % places * step]
        whole:release()
        previous:release()
        print(held < 10 and "few" or held, last, require("faulty").held().clCreateSubBuffer)
      end
      slide(1, 300)
      slide(2, 20)
    ]]
    )
    assert.equal("few\t299\tnil\n21\t299\tnil\n", out)
  end)
end)

describe("a wait on a driver whose queries block", function()
  it("is ended by Ctrl-C", function()
    if support.driver ~= "pocl" then return pending "an endless kernel is run only on PoCL's threads" end
    local script = [[
      local q = require("lucl").queue()
      local spin = q:build("kernel void spin(volatile global int *x) { while (!*x); }"):kernel()
      q:run(spin, 1, q:buffer("int", { 1 })):wait()
      local event = q:run(spin, 1, q:buffer("int", 1))
      print "waiting"
      io.stdout:flush()
      event:wait()
    ]]
    local _, err, code = support.script(script, {
      env = faults.env { disguise = "rusticl" },
      timeout = 60,
      watch = function(_, process)
        support.await_sleep(process:get_pid())
        process:kill "sigint"
      end,
    })
    assert.matches("interrupted!", err)
    assert.equal(1, code)
  end)
end)
