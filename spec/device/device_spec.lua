local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

describe("devices", function()
  it("are chosen by type, index or part of a name", function()
    local device = support.queue().device
    local platform = device.platform.name:sub(1, 6)
    for _, selector in ipairs { device.type, device.index, device.name:upper(), platform, device } do
      assert.equal(device, cl.device(selector))
    end
    assert.same({}, cl.devices "no such device")
    assert.same({}, cl.devices(999))
    fails(function()
      cl.device "no such device"
    end, "no such device", device.name)
  end)

  it("are matched by name where digits are no index", function()
    local device = support.queue().device
    local digits = device.name:match "%d%d%d*"
    if not digits then return pending "the device has no number in its name" end
    assert.equal(device, cl.device(digits))
    assert.matches(device.name, support.lucl { "devices", digits }, 1, true)
  end)

  it("follow LUCL_DEVICE", function()
    local _, errors, code = support.script('require("lucl").queue()', { env = { LUCL_DEVICE = "nonesuch" } })
    assert.equal(1, code)
    assert.matches("LUCL_DEVICE='nonesuch'", errors)
  end)

  it("give every object's info queries as fields", function()
    local q = support.queue()
    local program = q:build "kernel void k(global int *x) {}"
    for object, name in pairs {
      [q.device] = "max_work_group_size",
      [q.device.platform] = "vendor",
      [q.context] = "num_devices",
      [q] = "properties",
      [program] = "build_status",
      [program:kernel()] = "work_group_size",
      [q:buffer("int", 1)] = "size",
      [q:marker():wait()] = "status",
    } do
      assert.not_nil(object[name])
      assert.same(object[name], object:info()[name])
    end
    assert.is_true(#q.device.max_work_item_sizes >= 3 and q.device:has(q.device.extensions[1]))
    assert.equal(q.device:has "cl_nv_device_attribute_query" and 32 or nil, q.device.warp_size_nv)
    fails(function()
      return q.device.max_workgroup_size
    end, "did you mean 'max_work_group_size'")
  end)
end)

describe("without a driver #driverless", function()
  it("lucl loads, and then says what to install", function()
    local env = { OCL_ICD_VENDORS = support.tempdir(), OCL_ICD_FILENAMES = false }
    local output, errors, code =
      support.script('local cl = require "lucl" print(#cl.devices()) cl.queue()', { env = env })
    assert.same({ "0\n", 1 }, { output, code })
    assert.matches("apt install pocl-opencl-icd", errors, 1, true)
    assert.matches("RUSTICL_ENABLE", errors)
    assert.matches("apt install", (select(2, support.lucl({ "devices" }, { env = env }))))
  end)

  it("the core needs no other Lua module, and loads no driver", function()
    local output = support.script [[
      require "lucl"
      local maps = io.open("/proc/self/maps"):read "a"
      print(package.loaded.luv, package.loaded.dkjson, maps:find "libpocl", (maps:find "libnvidia"))]]
    assert.equal("nil\tnil\tnil\tnil\n", output)
  end)
end)
