local support = require "spec.support"

local function shell(command)
  local out, err, code = support.spawn("sh", { "-c", command })
  assert(code == 0, out .. err)
  return out
end

-- Builds a loader that has only the functions of OpenCL 1.2, and forwards them to the real one. Returns its folder.
local function old_loader()
  local folder = support.tempdir()
  local real = shell(("ldd '%s/lib/lucl/core.so'"):format(support.build)):match "libOpenCL%S* => (%S+)"
  local source = { ('#include <dlfcn.h>\n#define REAL(name) dlsym(dlopen("%s", RTLD_NOW), name)'):format(real) }
  local words = "a, b, c, d, e, f, g, h, i, j, k, l, m, n"
  local parameters = words:gsub("%a", "void *%0")
  local by_version = {}
  for name, version in shell("nm -D --defined-only " .. real):gmatch " (cl%w+)@@(OPENCL_1%.%d)" do
    source[#source + 1] = ('void *%s(%s) { return ((void *(*)(%s))REAL("%s"))(%s); }'):format(
      name,
      parameters,
      parameters,
      name,
      words
    )
    by_version[version] = (by_version[version] or "") .. name .. "; "
  end
  local script = {}
  for version, names in pairs(by_version) do
    script[#script + 1] = ("%s { %s};"):format(version, names)
  end
  support.write(folder .. "/loader.c", table.concat(source, "\n"))
  support.write(folder .. "/versions", table.concat(script, "\n"))
  shell(("cd '%s' && cc -shared -fPIC loader.c -Wl,--version-script=versions -o libOpenCL.so.1"):format(folder))
  return folder
end

describe("with an OpenCL 1.2 loader", function()
  it("kernels run, and a newer call says what the loader lacks", function()
    if support.driver ~= "pocl" then return pending "needs ocl-icd, and a device with shared virtual memory" end
    local script = [[
      local q = require("lucl").queue()
      local x = q:buffer("int", 1)
      q:run(q:build("kernel void k(global int *x) { *x = 42; }"):kernel(), 1, x)
      print(q:read(x)[1], select(2, pcall(q.svm, q, "int", 1)))
    ]]
    local out, err = support.script(script, { env = { LD_LIBRARY_PATH = old_loader() } })
    assert.matches(
      "^42\t.*shared virtual memory needs OpenCL 2.0, and the OpenCL loader .* has no clSVMAlloc",
      out .. err
    )
  end)
end)

describe("a script that ends with a flushed launch in flight", function()
  it("waits for it", function()
    local out, err, code = support.script [[
      local q = require("lucl").queue()
      q:run(q:build('kernel void late(int n) { printf("ran %d\\n", n); }'):kernel(), 1, 7)
      q:flush()
    ]]
    assert.same({ "ran 7\n", 0 }, { out, code }, err)
  end)
end)

describe("the C source #driverless", function()
  -- RHEL 9 has the headers of October 2020. Since then, names of extensions have been added, and moved between headers.
  it("uses no name of an extension that old headers lack", function()
    local found = shell [[grep -ohE '\b(CL_|cl[A-Z_])\w*[a-z_](KHR|EXT|AMD|NV|INTEL|ARM)\b' src/*/* | sort -u]]
    assert.equal("CL_PLATFORM_NOT_FOUND_KHR\n", found)
  end)
end)
