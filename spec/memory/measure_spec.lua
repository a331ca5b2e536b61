local cl = require "lucl"
local needs = require "spec.memory.needs"
local support = require "spec.support"

describe("images and shared memory", function()
  local SOURCE = [[
    kernel void shift(write_only image2d_t to, read_only image2d_t from, sampler_t edges) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imagef(to, at, read_imagef(from, edges, at + (int2)(STEP, 0)));
    }
    kernel void count(global int *runs) { ++*runs; }]]
  local q, program

  setup(function()
    q = support.queue()
    program = q:build(SOURCE, { defines = { STEP = 1 } })
  end)

  local function ramp()
    return cl.array("float4", { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }):reshape { 1, 2 }
  end
  local SHIFTED = { { 5, 6, 7, 8 }, { 0, 0, 0, 0 } }

  it("go to a bench: an image and a sampler", function()
    local to = q:image { width = 2, height = 1 }
    local args = { to, q:image(ramp()), q:sampler() }
    local result = q:bench { kernel = program:kernel "shift", range = { 2, 1 }, args = args, samples = 5 }
    assert.same({ 5, SHIFTED }, { #result.samples, q:read(to):totable() })
  end)

  it("go to a bench: shared memory", function()
    needs(pending, #(q.device.svm_capabilities or {}) > 0, "shared virtual memory", function()
      q:svm("int", 1)
    end)
    local runs = q:svm("int", 1)
    q:bench { kernel = program:kernel "count", range = 1, args = { runs }, samples = 5 }
    assert.is_true(q:read(runs)[1] >= 5)
  end)

  it("show in a timeline, with their bytes", function()
    local image, buffer, seen = q:image(ramp()), q:buffer("float4", 2), {}
    local timeline = cl.record(function()
      q:write(image, ramp())
      q:fill(image, 1, { region = 1 })
      q:copy(buffer, image)
      q:read_rect(buffer, { region = 1 })
      q:migrate(buffer)
      q:unmap((q:map(image)))
    end)
    for i, command in ipairs(timeline.commands) do
      seen[i] = command.kind .. " " .. command.bytes
    end
    assert.same({ "write 32", "fill 16", "copy 32", "read 16", "migrate 32", "map 32", "unmap 32" }, seen)
    assert.matches("unmap", tostring(timeline))
  end)

  it("go to a sweep: images from arrays #slow", function()
    local results = cl.sweep {
      source = SOURCE,
      kernel = "shift",
      quiet = true,
      params = { STEP = { 0, 1 } },
      range = { 2, 1 },
      args = { { cl.array("float4", 2), width = 2, height = 1 }, ramp(), { addressing_mode = "clamp" } },
      expect = { to = cl.array("float4", SHIFTED) },
    }
    local statuses = {}
    for _, row in ipairs(results.rows) do
      statuses[row.params.STEP] = row.status
    end
    assert.same({ [0] = "wrong", "ok" }, statuses)
  end)
end)
