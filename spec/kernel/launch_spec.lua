local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

describe("a launch", function()
  local q, program, sizes, out
  lazy_setup(function()
    q = support.queue()
    program = q:build [[
      kernel void sizes(global int *out) {
        for (int d = 0; d < 3; d++) if (get_global_id(d) != get_global_offset(d)) return;
        for (int d = 0; d < 3; d++)
          out[d] = get_global_size(d), out[3 + d] = get_local_size(d), out[6 + d] = get_global_offset(d);
      }
      __attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed(global int *out) { out[0] = get_local_size(0); }
      kernel void roomy(global int *out, local int *room) { room[0] = 1; out[0] = room[0]; }
      kernel void lookup(global int *out, constant uchar *table) { out[0] = table[0]; }]]
    sizes, out = program:kernel "sizes", q:buffer("int", 9)
  end)

  local function refuses(kernel, range, args, ...)
    return fails(function()
      q:run(kernel, range, table.unpack(args))
    end, ...)
  end

  it("is refused from 2^32 work-groups on, where PoCL would skip some or crash", function()
    if support.driver ~= "pocl" then return pending "only PoCL counts work-groups in 32 bits" end
    refuses(sizes, { 1 << 32, local_size = 1 }, { out }, "4294967296 work-groups of 1", "fewer than 2^32")
    refuses(sizes, { 1 << 12, 1 << 12, 1 << 10, local_size = { 2, 1, 1 } }, { out }, "8589934592 work-groups of 2")
    refuses(program:kernel "fixed", { 1 << 18, 1 << 17 }, { out }, "work-groups of 4 x 2")
    local prime = (1 << 32) + 15
    refuses(sizes, prime, { out }, prime .. " work-groups of 1")
    refuses(sizes, { 6 * prime }, { out }, prime .. " work-groups of 6")
    fails(function()
      q:bench { kernel = sizes, range = { 1 << 33, local_size = 2 }, args = { out } }
    end, "fewer than 2^32")
  end)

  it("takes sizes, local sizes and offsets, and rounds up on request", function()
    q:run(sizes, { 5, 4, 2, local_size = { 4, 2, 1 }, offset = { 1, 0, 7 }, round_up = true }, out)
    assert.same({ 8, 4, 2, 4, 2, 1, 1, 0, 7 }, q:read(out):totable())
    assert.is_nil(q:submit(sizes, 2 ^ 4, out))
    assert.equal(16, q:read(out)[1])
  end)

  it("uses the group size that the kernel requires", function()
    local fixed = program:kernel "fixed"
    q:run(fixed, { 4, 2 }, out)
    assert.equal(4, q:read(out)[1])
    refuses(fixed, { 8, 2, local_size = { 8, 1 } }, { out }, "local size 8 differs from the 4 x 2")
    refuses(fixed, 8, { out }, "needs 2 dimensions")
  end)

  it("is refused with its numbers", function()
    local most = q.device.max_work_group_size
    local err = refuses(
      sizes,
      { most + 1, local_size = most + 1 },
      { out },
      ("local size %d exceeds this device's %d"):format(most + 1, most)
    )
    assert.same({ -54, "CL_INVALID_WORK_GROUP_SIZE", "clEnqueueNDRangeKernel" }, { err.code, err.name, err.call })
    assert.matches("^!spec/kernel/launch_spec.lua:%d+: sizes: ", "!" .. err)
    refuses(sizes, { 120, local_size = 50 }, { out }, "120 is not a multiple of 50; round_up = true launches 150")
  end)

  it("is refused for too much local or constant memory", function()
    local roomy, most = program:kernel "roomy", q.device.local_mem_size
    refuses(roomy, 1, { out, cl.scratch(most // 4 + 1) }, "local memory", "exceeds this device's " .. most)
    q:run(roomy, 1, out, cl.scratch(most // 4 - 256)):wait()
    most = q.device.max_constant_buffer_size
    refuses(
      program:kernel "lookup",
      1,
      { out, q:buffer("uchar", most + 1) },
      ("constant memory of %d"):format(most + 1),
      "device's " .. most
    )
  end)

  it("refuses a range that makes no sense", function()
    for _, range in ipairs {
      0,
      -1,
      2.5,
      "4",
      {},
      { 1, 1, 1, 1 },
      { 4, local_size = 0 },
      { 4, 4, local_size = 2 },
      { 1 << 30, 1 << 30 },
    } do
      local message = refuses(sizes, range, { out })
      assert.truthy(message:find "range" or message:find "local_size", message)
    end
    refuses(sizes, { 4, localsize = 2 }, { out }, "did you mean 'local_size'")
  end)

  it("gives an event that knows its times, and prints them #timer", function()
    local event = q:run(sizes, 64, out)
    local profile = event:profile()
    assert.equal("complete", event.status)
    assert.is_true(profile.queued <= profile.started and profile.started < profile.ended)
    assert.equal((profile.ended - profile.started) * 1e-9, event:duration())
    assert.matches("^sizes  [%d.]+ [nµm]*s$", tostring(q:run(sizes, 64, out)))
  end)

  it("says when its queue has no profiling", function()
    local event = cl.queue({ device = q.device, profiling = false }):run(sizes, 1, out)
    fails(function()
      event:duration()
    end, "profiling = false")
    assert.matches("profiling is off", tostring(event))
  end)
end)
