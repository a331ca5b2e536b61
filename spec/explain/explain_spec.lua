local cl = require "lucl"
local json = require "lucl.json"
local support = require "spec.support"

local function entry(list, line, kind)
  for _, each in ipairs(list) do
    if each.line == line and each.kind == kind then return each end
  end
end

local function costs(e, line, kind)
  local access = entry(e.accesses, line, kind)
  return { access.space, access.bytes, access.cost, access.ideal }
end

local function names(e)
  local kinds = {}
  for i, finding in ipairs(e.findings) do
    kinds[i] = finding.kind
  end
  return kinds
end

describe("q:explain", function()
  local q, job, e, header, before
  setup(function()
    q = support.queue()
    local folder = support.tempdir()
    header = support.write(folder .. "/far.h", "\nfloat far(global const float *x, int i) { return x[32 * i]; }\n")
    local source = support.write(
      folder .. "/<b>.cl",
      [[
#include "far.h"
#define SUM(v) (v.x + v.y + v.z + v.w)
kernel void mixed(global float *y, global const float *x, global const float4 *v, int n) {
  local float tile[64 * 2];
  int i = get_global_id(0), li = get_local_id(0); // </code><script>alert("&")</script>
  tile[2 * li] = SUM(v[i]);
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = tile[2] * x[0];
  if (i < n)
    y[i] += sum * far(x, i);
}]]
    )
    before = cl.array("float", 256):random(1)
    local args = { q:buffer(before), q:buffer(cl.array("float", 32 * 256):random(2)), q:buffer("float4", 256), 240 }
    job = { kernel = q:build_file(source):kernel(), range = { 256, local_size = 64 }, args = args }
    e = q:explain(job, { lanes = 32 })
  end)

  it("gives exact totals, and leaves the buffers alone", function()
    assert.equal(4 * 256 + 2 * 240, e.flops)
    assert.equal(16 * 256 + 3 * 4 * 240, e.bytes)
    assert.equal(20 * 256 + 3 * 4 * 240, e.requested)
    assert.same({}, e.uncounted)
    assert.equal(before:bytes(), q:read(job.args[1]):bytes())
  end)

  it("gives each line's bytes, sectors, passes and divergence, through macros and headers", function()
    assert.same({ "global", 4096, 16, 16 }, costs(e, 6, "read"))
    assert.same({ "local", 1024, 2, 1 }, costs(e, 6, "write"))
    assert.same({ "local", 1024, 1, 1 }, costs(e, 8, "read"))
    assert.same({ "global", 960, 3.75, 3.75 }, costs(e, 10, "write"))
    assert.same({ "global", 960, 30, 3.75 }, costs(e, 2, "read"))
    assert.equal(header, entry(e.accesses, 2, "read").file)
    assert.same({ 9, 256, 1 / 8 }, { e.branches[1].line, e.branches[1].count, e.branches[1].divergent })
  end)

  it("names the costly line, its numbers and a remedy, on one screen", function()
    assert.same({ "uncoalesced" }, names(e))
    assert.same({ header, 2 }, { e.findings[1].file, e.findings[1].line })
    local said = "line 2 of far.h reads 30 sectors a request where 3.8 would do, because neighbouring work-items are 32"
    assert.matches(said .. " floats apart", e.findings[1].message, 1, true)
    assert.matches("model of a GPU", tostring(e))
    assert.is_true(select(2, tostring(e):gsub("\n", "")) < 24)
  end)

  it("places the time under the roofline", function()
    assert.near(math.max(e.bytes / e.peak.bandwidth, e.flops / e.peak.flops) / e.time, e.peak_share, 1e-9)
    assert.equal(e.flops / e.bytes, e.intensity)
    assert.equal(support.driver == "nvidia", e.occupancy ~= nil)
  end)

  it("saves versioned JSON, and a page in which the source stays text", function()
    local folder = support.tempdir()
    local saved = json.decode(support.read(e:save(folder .. "/why.json")))
    assert.same({ "lucl-explanation", 1, e.flops }, { saved.format, saved.version, saved.kernels[1].flops })
    assert.same(e.findings, saved.kernels[1].findings)
    local page = support.read(e:save(folder .. "/why.html"))
    assert.matches("<i>5</i><code>  int i[^<]*&lt;script&gt;alert", page)
    assert.matches("<i>2</i><code>float far[^\n]*uncoalesced[^\n]*30 sectors, ideal 3.8", page)
    assert.matches("<svg", page)
    assert.is_nil(page:find "<script" or page:find "<b>.cl" or page:find "https?:")
    support.fails(function()
      e:save(folder .. "/why.csv")
    end, ".html, .json or .txt")
    support.fails(function()
      e:save(header)
    end, "cannot")
  end)

  it("takes another width of warp", function()
    local wide = q:explain { kernel = job.kernel, range = job.range, args = job.args, lanes = 64 }
    assert.same({ "global", 4096, 32, 32 }, costs(wide, 6, "read"))
    assert.equal(1 / 4, wide.branches[1].divergent)
  end)

  it('counts the amounts of a bench that are "auto" #timer', function()
    local counted = { kernel = job.kernel, range = job.range, args = job.args, bytes = "auto", flops = "auto" }
    local bench = q:bench(counted, { samples = 3, reset = false })
    assert.same({ e.bytes, e.flops, "auto" }, { bench.bytes, bench.flops, counted.bytes })
    local given = { kernel = job.kernel, range = job.range, args = job.args, bytes = 7 }
    local compared = q:compare({ given, counted }, { samples = 3, reset = false })
    assert.same({ 7, e.bytes }, { compared[1].bytes, compared[2].bytes })
  end)

  it("refuses what it cannot explain", function()
    for words, given in pairs {
      ["`lanes` must be a whole number from 1 to 64"] = { kernel = job.kernel, range = 1, lanes = 65 },
      ["did you mean 'lanes'"] = { kernel = job.kernel, range = 1, lane = 8 },
      ["one kernel"] = { run = print },
      ["argument 1 (global float* y)"] = {
        kernel = job.kernel,
        range = 1,
        args = { before, table.unpack(job.args, 2) },
      },
      ["mixed"] = { kernel = job.kernel, range = 64, args = {} },
    } do
      support.fails(function()
        q:explain(given)
      end, words)
    end
    support.fails(function()
      q:bench { run = print, bytes = "auto" }
    end, '"auto" counts a job of one `kernel`')
  end)

  it("names what it does not count, which never reads as zero #slow", function()
    local kernel = q:build([[
      kernel void halve(write_only image2d_t to, read_only image2d_t from) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(to, at, 0.5f * read_imagef(from, at));
      }]]):kernel()
    local function image()
      return q:image { width = 32, height = 32 }
    end
    local halve = { kernel = kernel, range = { 32, 32, local_size = { 32, 2 } }, args = { image(), image() } }
    local found = q:explain(halve)
    assert.same({ nil, nil, 4096, 3 }, { found.bytes, found.requested, found.flops, found.uncounted[1].line })
    assert.is_nil(found.intensity)
    assert.matches("memory +not counted.*not counted[^\n]*image[^\n]* at line 3", tostring(found))
    halve.bytes = "auto"
    support.fails(function()
      q:bench(halve)
    end, "too low", "imagef")
  end)
end)

describe("the findings #slow #timer", function()
  local PAIRS = require "spec.explain.pairs"
  local q, args
  setup(function()
    q = support.queue()
    args = { q:buffer("float", PAIRS.elements), q:buffer(cl.array("float", PAIRS.elements):random(1, 0, 0.3)) }
  end)

  local known = {}
  local function explain(body, range)
    local key = body .. json.encode { range[1], range.local_size }
    known[key] = known[key]
      or q:explain { kernel = q:build(PAIRS.source("k", body)):kernel(), range = range, args = args, lanes = 32 }
    return known[key]
  end

  for _, pair in ipairs(PAIRS) do
    it(("name the cure of %s, and are gone once it is cured"):format(pair.name), function()
      local first = explain(pair.slow, pair.range).findings[1]
      assert.equal(pair.kind, first.kind)
      assert.matches(pair.words, first.message, 1, true)
      assert.same({}, names(explain(pair.cured, pair.cured_range or pair.range)))
    end)
  end

  it("spare a broadcast, the components of a vector, three colours and a guard", function()
    local body = [[
      global const float4 *v = (global const float4 *)x;
      if (i >= 1000) return;
      float sum = v[i].x + v[i].y + x[3 * i] + x[3 * i + 1] + x[3 * i + 2] + x[7];
      y[i] = sum * (v[i].z > 0.1f ? v[i].w : v[i].z);]]
    assert.same({}, names(explain(body, { 1024, local_size = 64 })))
  end)

  it("spare the narrow groups that a CPU's driver chooses for an odd width", function()
    if q.device.type ~= "cpu" then return pending "a GPU's choice counts" end
    assert.same({}, names(explain("y[j * 251 + i] = x[j * 251 + i];", { 251, 240 })))
  end)

  it("spare a sum in memory where the pointers are restrict", function()
    local source = PAIRS.source("k", "for (int k = 0; k < 16; k++) y[i] += x[k * 32 * N + i];")
      :gsub("%*y", "*restrict y")
    local job = { kernel = q:build(source):kernel(), range = { 4096, local_size = 128 }, args = args, lanes = 32 }
    assert.same({}, names(q:explain(job)))
  end)
end)

describe("the occupancy #driverless", function()
  local of_needs = require("lucl.explain.occupancy").of_needs
  local h100 = { compute_capability_major_nv = 9, compute_capability_minor_nv = 0, max_compute_units = 132 }
  local function occupancy(registers, memory, size, groups)
    local found = of_needs(h100, { registers = registers, local_memory = memory }, size, groups or 100000)
    return { found.share, found.limit }
  end

  it("names the first limit that a compute unit meets", function()
    assert.same({ 1 }, occupancy(32, 0, 256))
    assert.same({ 48 / 64, "registers" }, occupancy(33, 0, 256))
    assert.same({ 8 / 64, "local memory" }, occupancy(32, 48 << 10, 64))
    assert.same({ 1 / 2, "group size" }, occupancy(32, 0, 32))
    assert.same({ 4 / 64, "range" }, occupancy(32, 0, 256, 66))
  end)

  it("is unknown where the driver tells too little", function()
    assert.is_nil(of_needs(h100, { local_memory = 0 }, 256, 1))
    assert.is_nil(of_needs({ max_compute_units = 8 }, { registers = 32, local_memory = 0 }, 256, 1))
  end)
end)

describe("what bounds a kernel #timer", function()
  local function bound(time, changes, modelled)
    local q = support.queue()
    local roof = require "lucl.explain.roof"(q, "float")
    local e = { time = time, groups = 1 << 16, items = 1 << 24, lanes = 32, uncounted = {} }
    e.bytes, e.flops = roof.bandwidth * (changes.memory or 0), roof.flops * (changes.arithmetic or 0)
    e.groups = changes.groups or e.groups
    require("lucl.explain.speed").place(q, e, false, modelled or { memory = 1, arithmetic = 0 })
    return e.bound
  end

  it("is the roof that it is near, or else the launch, too little work, or the model's busier part", function()
    assert.equal("memory", bound(10, { memory = 9, arithmetic = 6 }))
    assert.equal("arithmetic", bound(10, { memory = 6, arithmetic = 9 }))
    assert.equal("launch", bound(1e-12, {}))
    assert.equal("parallelism", bound(10, { memory = 1, groups = 0.5 }))
    assert.equal("memory", bound(10, { arithmetic = 1 }))
    assert.equal("arithmetic", bound(10, { memory = 1 }, { memory = 1, arithmetic = 2 }))
  end)
end)
