local cl = require "lucl"
local core = require "lucl.core"
local support = require "spec.support"

describe("docs/opencl.md #driverless", function()
  local page = support.read "docs/opencl.md"

  it("has one row for each function of CL/cl.h", function()
    local header, err, code = support.spawn(os.getenv "CC" or "cc", { "-E", "-P", "-x", "c", "-" }, {
      input = "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl.h>\n",
    })
    assert.equal(0, code, err)
    local declared, listed = {}, {}
    for name in header:gmatch "%f[%w_](cl%u%w+)%s*%(" do
      declared[name] = 1
    end
    for names in page:gmatch "\n| ([^|]*) | [^|]+ |" do
      for name in names:gmatch "`(cl%u%w+)`" do
        listed[name] = (listed[name] or 0) + 1
      end
    end
    assert.equal(1, declared.clEnqueueNDRangeKernel)
    assert.same(declared, listed)
  end)

  it("names only calls that exist", function()
    local owners, count = { cl = cl, q = core.methods.queue, object = core.methods.buffer }, 0
    for owner, name in page:gmatch "`(%a+)[.:]([%w_]+)%(" do
      assert.is_function((owners[owner] or core.methods[owner])[name], owner .. " " .. name)
      count = count + 1
    end
    assert.is_true(count > 50)
  end)
end)
