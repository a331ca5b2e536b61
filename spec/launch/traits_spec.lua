local support = require "spec.support"
local traits = require "lucl.launch.traits"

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
kernel void counts(global int *x) { int at = (int)atomic_inc(x); x[1 + at] = get_global_id(0); }
kernel void sums(global int *x) { if (*x) atomic_add(x, 2); else for (int i = 0; i < 2; i++) atomic_inc(x); }
int drivers_own(void);
#ifdef NEVER
#include "absent.h"
#endif
kernel void external(global int *x) { *x = drivers_own(); }
kernel void fenced(global int *x) { mem_fence(CLK_GLOBAL_MEM_FENCE); }
kernel void prints(global int *x) { printf("barrier( %d\n", *x); }
typedef volatile int (*Rows)[2];
typedef struct { struct Inner { volatile int flag; } inner; } Outer;
kernel void by_typedef(global int *x) { Rows rows = 0; *x = rows != 0; }
kernel void by_field(global struct Inner *x) { x->flag = 1; }
int (bracketed)(void) { return get_group_id(0); }
kernel void in_brackets(global int *x) { *x = bracketed(); }
__attribute__((overloadable)) int pick(float a) { return 1; }
__attribute__((overloadable)) int pick(int a) { return get_local_size(0); }
kernel void overloaded(global int *x) { *x = pick(1); }
#define HEAD(name) int name(void)
HEAD(later);
kernel void declared_first(global int *x) { *x = later(); }
HEAD(later) { return get_group_id(0); }
#if defined(__opencl_c_ext_fp32_global_atomic_add) || defined(cl_khr_subgroups)
#define HAS_MORE 1
#endif
#define MAKE(name, value) kernel void name(global int *x) { *x = value; }
float atom_distance(float a) { return a; }
float unnamed(float);
float unnamed(float a) { return get_local_id(0); }
kernel void by_name(global float *atom_pos, int sub_group, int atomic_mass) {
  atom_pos[sub_group] = atom_distance(atomic_mass);
}
MAKE(made, 1)
MAKE(distance_to, get_local_size(0))
]]
local source = { text = SOURCE, options = { "-DPRECISION=32", "-DFROM_OPTION=lane()" } }

-- The names of a kernel's traits, without those that sum others up.
local function names(kernel, given)
  local found, list = traits(given or source, kernel, support.queue().device), {}
  for name in pairs(found) do
    if not (" calls groups shares order "):find(" " .. name .. " ") then table.insert(list, name) end
  end
  table.sort(list)
  return table.concat(list, " "), found
end

describe("what a kernel calls", function()
  it("is not taken from its neighbours, its variables, comments, feature tests or dead branches", function()
    assert.same({ "", "", "" }, { names "plain", names "by_name", (names "made") })
    assert.is_true(select(2, names "plain").calls.get_global_id)
  end)

  it("is followed through macros, options, helpers and types", function()
    local wanted = { scratch = "local_memory", given_scratch = "local_memory", waits = "barriers", fenced = "fences" }
    wanted.required, wanted.counts, wanted.sums = "required_size", "atomics tickets", "atomics"
    wanted.prints, wanted.by_typedef, wanted.by_field = "printf", "volatile", "volatile"
    wanted.external = "assembly"
    local by_ids =
      "through_helper through_option pasted pasted_helper in_brackets overloaded declared_first distance_to"
    for kernel in by_ids:gmatch "%S+" do
      wanted[kernel] = "ids"
    end
    local found = {}
    for kernel in pairs(wanted) do
      found[kernel] = names(kernel)
    end
    assert.same(wanted, found)
    local _, counts = names "counts"
    assert.matches("^calls atomi?c?_inc$", counts.order) -- NVIDIA has a macro from one to the other
    assert.is_nil(counts.groups)
  end)

  it("is not missed where preprocessing it alone would change its meaning", function()
    local kernel = "kernel void k(global int *x) { x[get_global_id(0)] = LANE; }"
    for _, text in ipairs {
      "%:define LANE get_local_id(0)\n",
      "??=define LANE get_local_id(0)\n",
      "#include <known_only_to_the_driver.h>\n",
      "#define LANE get_lo\\\ncal_id(0)\n",
      "#define AT __LINE__\n#if AT > 1\n#define LANE get_local_id(0)\n#else\n#define LANE 0\n#endif\n",
      "#define ID(a) get_local_id(a)\nint lane(void) { return ID(\n#if 1\n0\n#endif\n); }\n#define LANE lane()",
      "int lane(void) { return get_lo\\\ncal_id(0); }\n#define LANE lane()",
    } do
      assert.matches("ids", (names("k", { text = text .. "\n" .. kernel, options = {} })), 1, true)
    end
  end)

  it("includes the program's variables that it uses, but not constants", function()
    local device = support.queue().device
    local version = support.driver == "pocl" and device.driver_version:find "^3" and "2.0" or "3.0"
    local given = { options = { "-cl-std=CL" .. version } }
    given.text = [[global int count; constant int step_size = 1; constant int *pointer;
      kernel void counts(global int *x) { *x = count; }
      kernel void points(global int *x) { *x = *pointer; }
      kernel void remembers(global int *x) { static global int calls; *x = calls++; }
      kernel void steps(global int *x) { *x = step_size; }]]
    if not pcall(support.queue().build, support.queue(), given.text, { options = given.options }) then
      return pending "the device has no program-scope variables"
    end
    for _, kernel in ipairs { "counts", "points", "remembers", "steps" } do
      assert.equal(kernel == "steps" and "" or "variables", (names(kernel, given)), kernel)
    end
  end)
end)
