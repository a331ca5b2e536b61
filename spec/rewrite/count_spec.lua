local cl = require "lucl"
local rewrite = require "lucl.rewrite"
local support = require "spec.support"

local q = support.queue()

local function floats(count)
  return q:buffer(cl.array("float", count):iota())
end

-- What each line did, in the form of the comments below: "flops read written", the last two in bytes of any space.
local function by_line(counted)
  local sums, lines = {}, {}
  for _, site in ipairs(counted.sites) do
    local column = site.flops and 1 or site.kind == "read" and 2 or site.kind == "write" and 3
    if column and site.count > 0 then
      sums[site.line] = sums[site.line] or { 0, 0, 0 }
      sums[site.line][column] = sums[site.line][column] + site.count * (site.flops or site.bytes)
    end
  end
  for line, sum in pairs(sums) do
    lines[line] = table.concat(sum, " ")
  end
  return lines
end

-- Counts a source in which each line that does something ends in a comment with its totals, worked out by hand.
local function count_as_commented(source, job, settings)
  local expected, number = {}, 0
  for line in source:gmatch "([^\n]*)\n" do
    number = number + 1
    expected[number] = line:match "// (%d+ %d+ %d+)$"
  end
  job.kernel = q:build(source, settings):kernel "k"
  local counted = rewrite.count(q, job)
  assert.same(expected, by_line(counted))
  return counted
end

-- Replays one warp of a trace. Returns the number of lanes in each request of a line's accesses.
local function requests(counted, trace, line, lanes)
  local bytes, done, found = trace.events:bytes(), {}, {}
  while true do
    local lowest, site, members = math.huge, nil, {}
    for lane = 0, lanes - 1 do
      done[lane] = done[lane] or 0
      if done[lane] < trace.counts[lane + 1] then
        local place, id = ("I4I4"):unpack(bytes, 16 * (lane * trace.capacity + done[lane]) + 1)
        if place < lowest then
          lowest, site, members = place, counted.sites[id], {}
        end
        if place == lowest then table.insert(members, lane) end
      end
    end
    if not members[1] then return found end
    for _, lane in ipairs(members) do
      done[lane] = done[lane] + 1
    end
    if site and site.line == line and site.class == "access" then table.insert(found, #members) end
  end
end

describe("counting", function()
  it("gives exact totals, and leaves the job's buffers as they are", function()
    local x, y = floats(40), floats(30)
    local counted <close> = count_as_commented(
      [[
#define AT(p, i) p[i]
float twice(__global const float *p, int i) { return 2 * AT(p, i); } // 90 360 0
__kernel void k(__global float *y, __global const float *x, int n) {
  int i = get_global_id(0) - 5;
  if (i >= n) return;
  float sum = 2.0f * 3.0f;
  for (int j = 0; j < 3; j++) sum += twice(x, i + j); // 90 0 0
  y[i] += fma(sum, 2.0f, 1.0f); // 90 120 120
}
]],
      { range = { 32, local_size = 8, offset = 5 }, args = { y, x, 30 } }
    )
    assert.same({ total = 270, float = 270, double = 0, half = 0 }, counted.flops)
    assert.same({ 600, 4 * (32 + 30), 120 }, { counted.requested, counted.read, counted.written })
    assert.same(
      { { 8, 1, 1 }, { 4, 1, 1 }, 32, "same" },
      { counted.local_size, counted.groups, counted.items, counted.check }
    )
    assert.same(cl.array("float", 30):iota():totable(), q:read(y):totable())
    support.fails(function()
      counted:trace { 4 }
    end, "k has no work-group 4")
  end)

  it("follows every kind of branch, and traces them so that lanes meet again #slow", function()
    local counted <close> = count_as_commented(
      [[
float get(__global float *x, int i) { return x[i]; } // 0 48 0
__kernel void k(__global float *y, __global float *x) {
  int i = get_global_id(0), n = 0;
  float s = 0;
  switch (i) {
  case 0: case 1: s += x[0]; // 2 8 0
  case 2: s += x[1]; break; // 3 12 0
  default: s += x[2]; // 5 20 0
  }
  s = i < 2 ? x[3] : s * 2; // 6 8 0
  if (i > 4 && x[4] >= 0 || x[5] < 0) s++; // 3 32 0
  for (int j = 0; j < 3; j++) {
    if (i % 2) continue;
    if (j == 2) break;
    s += x[j]; // 8 32 0
  }
  while (n < i % 4) n++, s -= x[6]; // 12 48 0
  do s /= 2; while (--n > 0); // 14 0 0
  n = 0;
again:
  if (i < 4) s += x[7]; // 8 32 0
  s += x[8]; // 16 64 0
  if (++n < 2) goto again;
#pragma unroll
  for (n = 0;;) if (n++ == 2) break; else s += sizeof(x[0] * 2); // 16 0 0
  if (i % 2) s += get(x, 0); // 4 0 0
  s += get(x, 1); // 8 0 0
  y[i] = s; // 0 0 32
}
]],
      { range = { 8, local_size = 8 }, args = { floats(8), floats(9) } }
    )
    local trace = counted:trace { 0 }
    local expected = { [1] = { 4, 8 }, [7] = { 3 }, [15] = { 4, 4 }, [17] = { 6, 4, 2 }, [22] = { 8, 8 }, [28] = { 8 } }
    for line, lanes in pairs(expected) do
      assert.same(lanes, requests(counted, trace, line, 8), "line " .. line)
    end
  end)

  it("knows vectors, structs, vloadN, half, atomics and every address space #slow", function()
    local source = [[
typedef struct { float a, b[2]; } Three;
struct __attribute__((packed)) Tight { char c; int i; };
typedef float4 quad;
__constant float table[2] = {1, 2};
__kernel void k(__global quad *v, __global Three *t, __global half *h, __constant float *c, __global int *n,
                __local float *l, __global char *raw) {
  __local Three kept[4];
  int i = get_global_id(0);
  float own[2] = {c[0], table[i % 2]}; // 0 32 0
  v[i].xz += own[i % 2]; // 8 32 32
  float s = (v + i)->hi.y + as_float(as_int(v[i].s0) < 0 ? 0 : INT_MAX / 4); // 4 32 0
  kept[i] = t[i]; // 0 48 48
  t[i].b[1] = dot(vload3(i, c), (float3)s); // 20 48 16
  vstore_half2(vload_half2(i, h) * sqrt(s), i, h); // 12 16 16
  s = fract(s, l + i); // 4 0 16
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(n, ((__global struct Tight *)raw)[i].i + (int)(l[3 - i] - kept[0].a)); // 4 64 16
}
]]
    local three, tiles = q:build(source):type "Three", cl.scratch(4)
    local args =
      { q:buffer("float4", 4), q:buffer(three, 4), q:buffer("half", 8), floats(12), q:buffer("int", 1), tiles }
    table.insert(args, q:buffer("char", 20))
    local counted <close> = count_as_commented(source, { range = { 4, local_size = 4 }, args = args })
    assert.equal(48 + 48 + 16 + 48 + 4 + 16, counted.read)
    assert.equal(32 + 16 + 16 + 4, counted.written)
  end)

  it("counts bytes that share a word, a vector's subscript and a float that counts a loop", function()
    local counted <close> = count_as_commented(
      [[
__kernel void k(__global uchar *c, __global uint4 *v) {
  int i = get_global_id(0);
  for (float t = 0; t < 2; t++) v[i][i % 4] += c[2 * i + 1]; // 16 80 64
  vstore4(vload4(0, c + 17 + i), 0, c + 33 + 4 * i); // 0 32 32
}
]],
      { range = 8, args = { q:buffer("uchar", 65), q:buffer("uint4", 8) } }
    )
    assert.same({ 32 + 8 + 11, 32 + 32 }, { counted.read, counted.written })
  end)

  it("counts one component for a subscript of several", function()
    local counted <close> = count_as_commented(
      [[
__kernel void k(__global uint *y, __global const uint8 *v, __global uint4 *w) {
  int i = get_global_id(0);
  y[i] = v[i].hi[1]; // 0 32 32
  y[i] += ((v[i].odd).wzyx)[i & 1 ? 1 : 3]; // 0 64 32
  y[i] += (v + i)->lo[i % 2]; // 0 64 32
  w[i].hi[i % 2] = i; // 0 0 32
}
]],
      { range = 8, args = { q:buffer("uint", 8), q:buffer(cl.array("uint8", 8):random()), q:buffer("uint4", 8) } }
    )
    -- Of v, even items read components 5, 1 and 0, and odd ones 5 and 1.
    assert.same({ 32 + 4 * 12 + 4 * 8, 32 + 32 }, { counted.read, counted.written })
  end)

  it("keeps arguments that overlap so, and counts their bytes once", function()
    local step = math.max(q.device.mem_base_addr_align // 32, 1)
    local whole = floats(3 * step)
    local kernel = q:build([[
__kernel void k(__global float *a, __global float *b, __global float *c, __global float *none, int step) {
  a[step] = -1;
  if (b[0] == -1 && c[step] == -1 && !none) b[1] = 0;
}]]):kernel()
    local args = { whole, whole:sub(step + 1, step), whole, cl.null, step }
    local counted <close> = rewrite.count(q, { kernel = kernel, range = 1, args = args })
    assert.same({ 16, 4, 8 }, { counted.requested, counted.read, counted.written })
  end)

  it("takes the driver's branches, and gives the lines of headers #slow", function()
    local folder = support.tempdir()
    local header = support.write(folder .. "/my header.h", "\nstatic float half_of(float x) { return x / 2; }\n")
    local source = [[
#include "my header.h"
#define IS_CLANG_ALONE (defined(__SPIR__) + __clang_major__ + defined(cl_khr_fp16) + __OPENCL_VERSION__)
__kernel void k(__global float *y) {
#pragma unroll TURNS
  for (int i = 0; i < TURNS; i++)
#if !defined(M_PI_F) || !defined(__OPENCL_VERSION__) || defined(__FAST_RELAXED_MATH__)
#error
#elif __clang_major__ % 2
    y[i] = half_of(__clang_major__ + __OPENCL_VERSION__);
#else
    y[i] = half_of(__clang_major__ - __OPENCL_C_VERSION__);
#endif
}]]
    local program = q:build_file(support.write(folder .. "/k.cl", source), { defines = { TURNS = 3 } })
    local counted <close> = rewrite.count(q, { kernel = program:kernel(), range = 1, args = { floats(3) } })
    assert.same({ "same", 3, folder .. "/k.cl", 3 }, { counted.check, counted.flops.total, counted.file, counted.line })
    for _, site in ipairs(counted.sites) do
      if site.flops then assert.same({ header, 2, "divide" }, { site.file, site.line, site.operation }) end
    end
  end)

  it("follows calls into kernels and into linked parts #slow", function()
    local own = "static float own(float x) { return x %s 2; }\n"
    local program = q:link {
      q:compile(own:format "*" .. "float far(__global float *p) { return own(p[1]); }"),
      q:compile(own:format "+" .. [[
float far(__global float *);
__kernel void inner(__global float *y);
__kernel void k(__global float *y) { inner(y); inner(y + 1); }
__kernel void inner(__global float *y) { y[0] = own(far(y)); }]]),
    }
    local counted <close> = rewrite.count(q, { kernel = program:kernel "k", range = 1, args = { floats(3) } })
    assert.same({ 4, 8, 8, "same" }, { counted.flops.total, counted.read, counted.written, counted.check })
  end)

  it("follows generic pointers, and counts a partial group #slow", function()
    local source = [[
float get(float *p) { return *p; } // 0 60 0
__kernel void k(__global float *y) {
  __local float tile[4];
  float own = 1, *hidden[2] = {y, &own};
  int i = get_global_id(0);
  tile[i % 4] = get(y + i) + get(&own); // 5 0 20
  y[i] = get(tile + i % 4) * get(hidden[0] + i) * get(hidden[1]); // 10 0 20
}
]]
    local job, settings = { range = { 5, local_size = 4 }, args = { floats(5) } }, { options = "-cl-std=CL2.0" }
    if support.driver ~= "intel" then return pending "only Intel's driver has both" end
    local counted <close> = count_as_commented(source, job, settings)
    assert.same({ 60, 20, 20, 2 }, { counted.requested, counted.read, counted.written, counted.group_count })
  end)

  it("reads OpenCL C 1.1, and a barrier in a branch #slow", function()
    local counted <close> = count_as_commented(
      [[
__kernel void k(__global float *y, int n) {
#pragma OPENCL FP_CONTRACT OFF
  __local float tile[8];
  int i = get_local_id(0);
  if (get_group_id(0) < n) {
    tile[i] = y[i]; // 0 32 32
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < 3) y[8 + i] = tile[7 - i]; // 0 12 12
  }
}
]],
      { range = { 16, local_size = 8 }, args = { floats(16), 1 } },
      { options = "-cl-std=CL1.1" }
    )
    assert.same({ 32, 12 }, { counted.read, counted.written })
  end)

  it("finds the heavy group, and traces what follows a long loop #slow #long_loops", function()
    local kernel = q:build([[
__kernel void k(__global float *y) {
  float s = 0;
  for (int j = 0; j < (get_group_id(0) == 37 ? 30000 : 1); j++) s += j;
  y[get_global_id(0)] = s;
}]]):kernel()
    local job = { kernel = kernel, range = { 64 * 50, local_size = 64 }, args = { floats(64 * 50) } }
    local counted <close> = rewrite.count(q, job)
    assert.same({ 37, 64 * (30000 + 49) }, { counted.heaviest, counted.flops.total })
    local trace = counted:trace { 37, 0, 37 }
    assert.same({ 37, 0 }, trace.groups)
    assert.is_true(trace.iterations < 30000 and 16 * #trace.events <= 64 << 20 and trace.counts:max() <= trace.capacity)
    local last = trace.events[trace.counts[1]]
    assert.same({ 4, 4 * 64 * 37 }, { counted.sites[last[1] >> 32].line, last[2] })
  end)

  it("traces a group that waits for another #slow", function()
    local kernel = q:build([[
__kernel void k(volatile __global int *n) {
  int ticket = atomic_inc(n);
  for (int tries = 0; n[1] != ticket && tries < 60000; tries++) {}
  n[2 + get_group_id(0)] = ticket;
  atomic_inc(n + 1);
}]]):kernel()
    local counted <close> =
      rewrite.count(q, { kernel = kernel, range = { 2, local_size = 1 }, args = { q:buffer("int", 4) } })
    local tickets = 0
    for _, site in ipairs(counted.sites) do
      if site.atomic and site.kind == "write" then tickets = tickets + site.count end
    end
    assert.equal(4, tickets)
    assert.is_true(counted:trace({ 1 }).counts[1] >= 8)
  end)

  it("names what it does not count #slow", function()
    local kernel = q:build([[
__kernel void k(__write_only image2d_t out, __global float *x) {
  __local float tile[4];
  event_t copied = async_work_group_copy(tile, x, 4, 0);
  wait_group_events(1, &copied);
  write_imagef(out, (int2)(get_global_id(0), 0), tile[0] + 1);
}]]):kernel()
    local image = q:image { width = 4, height = 1, order = "rgba", channel = "float" }
    local counted <close> =
      rewrite.count(q, { kernel = kernel, range = { 4, local_size = 4 }, args = { image, floats(4) } })
    local named = {}
    for _, site in ipairs(counted.sites) do
      if site.class == "uncounted" then named[site.what] = site.count end
    end
    assert.same({ async_work_group_copy = 4, ["the image access write_imagef"] = 4 }, named)
    assert.same({ 0, 0, 0, 0 }, q:read(image):totable()[1])
  end)

  it("names a variable in global memory #slow", function()
    if support.driver ~= "intel" then return pending "few drivers have such variables" end
    local source = "__global int seen[2] = {1}; __kernel void k(__global int *y) { *y = seen[*y]; }"
    local program = q:build(source, { options = "-cl-std=CL2.0" })
    local job = { kernel = program:kernel(), range = 1, args = { q:buffer("int", 1) } }
    assert.equal("the global variable seen", require("lucl.explain.totals").of(q, job).uncounted[1].what)
  end)

  it("refuses an output that the original does not give #slow", function()
    local kernel = q:build([[
#define JOIN(a, b) a##b
__kernel void k(__global int *y) {
#if JOIN(__OPENCL_, VERSION__)
  y[0] = 1;
#endif
}]]):kernel()
    support.fails(function()
      rewrite.count(q, { kernel = kernel, range = 1, args = { q:buffer("int", 1) } })
    end, "k gives another y once it is rewritten")
  end)

  it("names the package when clang is missing", function()
    local script = [[
      local q = require("lucl").queue()
      local kernel = q:build("__kernel void k(int n) {}"):kernel()
      require("luv").os_setenv("PATH", "/nowhere")
      print(pcall(require("lucl.rewrite").count, q, { kernel = kernel, range = 1, args = { 1 } }))]]
    assert.matches("install the package clang", (support.script(script, { env = { LUCL_CLANG = false } })))
  end)
end)
