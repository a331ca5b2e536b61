local group_use = require "lucl.capture.group_use"
local support = require "spec.support"

local SOURCE = [[
#define GLUE(a, b) a##b
#define LANE get_local_id(0)
#if PRECISION == 64
typedef double real;
#else
typedef float real;
#endif
typedef struct __attribute__((packed)) { real x; } Box;
constant int TABLE[2] = { 1, 2 };
int lane(void) { return LANE; }
int scaled_int(int i) { return i * get_num_groups(0); }
real square(real x) { return x * x; } // get_local_id(0), barrier
kernel __attribute__((work_group_size_hint(8, 1, 1))) void plain(global Box *x) {
#if PRECISION == 64
  barrier(CLK_GLOBAL_MEM_FENCE);
#endif
  int local_count = TABLE['}' & 1];
  x[get_global_id(0)].x = square(local_count);
}
kernel void through_helper(global int *x) { *x = lane(); }
kernel void through_option(global int *x) { *x = FROM_OPTION; }
kernel void pasted(global int *x) { *x = GLUE(get_group, _id)(0); }
kernel void pasted_helper(global int *x) { *x = GLUE(scaled_, int)(1); }
kernel void scratch(global int *x) { __local int shared[4]; shared[*x] = 1; *x = shared[0]; }
kernel void given_scratch(local int *x) { *x = 1; }
kernel void waits(global int *x) { barrier(CLK_GLOBAL_MEM_FENCE); }
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void required(global int *x) { *x = 1; }
kernel void counts(global int *x) { x[1 + atomic_inc(x)] = get_global_id(0); }
]]

local function observes(kernel, text)
  local source = { text = text or SOURCE, options = { "-DPRECISION=32", "-DFROM_OPTION=lane()" } }
  return group_use.find(source, kernel, support.queue().device)
end

describe("whether a kernel can observe its work-group", function()
  it("is not held against it for its neighbours, comments or dead branches", function()
    assert.is_nil(observes "plain")
  end)

  for kernel, why in pairs {
    through_helper = "calls get_local_id",
    through_option = "calls get_local_id",
    pasted = "calls get_group_id",
    pasted_helper = "could not be shown",
    scratch = "uses local memory",
    given_scratch = "uses local memory",
    waits = "has a barrier",
    required = "requires its work-group size",
    counts = "calls atomic_inc, so",
  } do
    it("is seen in " .. kernel, function()
      assert.matches(why, observes(kernel), 1, true)
    end)
  end

  it("is assumed where a directive could hide it", function()
    local text = "#undef get_local_id\n#define ID get_local_id(0)\nkernel void k(global int *x) { *x = ID; }"
    assert.equal("has a #undef of get_local_id", observes("k", text))
  end)

  it("is not missed where checking the source changes what it means", function()
    local kernel = "kernel void k(global int *x) { x[get_global_id(0)] = LANE; }"
    for _, text in ipairs {
      "%:undef get_local_id\n#define LANE get_local_id(0)\n",
      "??=undef get_local_id\n#define LANE get_local_id(0)\n",
      "#un\\\ndef get_local_id\n#define LANE get_local_id(0)\n",
      "#define AT __LINE__\n#if AT < 9\n#define LANE get_local_id(0)\n#else\n#define LANE 0\n#endif\n",
      "#define HEAD(name) int name(void)\nHEAD(lane);\n#define LANE lane()\nHEAD(lane) { return get_group_id(0); }",
      [[#define OVERLOAD(name, type) __attribute__((overloadable)) int name(type a)
        #define LANE lane(1)
        __attribute__((overloadable)) int lane(float a) { return 1; }
        OVERLOAD(lane, int) { return get_local_id(0); }]],
    } do
      -- Oclgrind prints its own error for a function that has no body.
      if not (support.driver == "oclgrind" and text:find "HEAD") then
        assert.is_string(observes("k", text .. "\n" .. kernel), text)
      end
    end
  end)

  it("is assumed where the program has variables of its own, but not constants", function()
    local device, kernel = support.queue().device, "kernel void k(global int *x) { x[get_global_id(0)] = n; }"
    local source = {
      options = { support.driver == "pocl" and device.driver_version:find "^3" and "-cl-std=CL2.0" or "-cl-std=CL3.0" },
    }
    source.text = "global int n;\n" .. kernel
    if not pcall(support.queue().build, support.queue(), source.text, { options = source.options }) then
      return pending "the device has no program-scope variables"
    end
    assert.matches("program%-scope variables", group_use.find(source, "k", device))
    source.text = "constant int n = 1;\n" .. kernel
    assert.is_nil(group_use.find(source, "k", device))
  end)

  it("is judged by the whole source where a macro makes the kernel", function()
    local text = "#define MAKE(name, value) kernel void name(global int *x) { *x = value; }\nMAKE(k, 1)\n"
    assert.is_nil(observes("k", text))
    assert.equal("calls get_local_size", observes("k", text .. "MAKE(other, get_local_size(0))"))
  end)
end)
