local cl = require "lucl"
local needs = require "spec.memory.needs"
local support = require "spec.support"

local fails = support.fails

describe("a pipe", function()
  local q, program

  local function need_pipes()
    q = support.queue()
    needs(pending, (q.device.pipe_max_packet_size or 0) > 0, "pipes", function()
      q:pipe("int", 4)
    end)
    program = program
      or q:build(
        [[typedef struct { int key; float value; } Packet;
          kernel void produce(write_only pipe Packet out) {
            Packet packet = {get_global_id(0), 0.5f * get_global_id(0)};
            write_pipe(out, &packet);
          }
          kernel void consume(read_only pipe Packet in, global float *values) {
            Packet packet;
            if (read_pipe(in, &packet) == 0) values[packet.key] = packet.value;
          }
          kernel void numbers(write_only pipe int out) { int one = 1; write_pipe(out, &one); }]],
        { options = "-cl-std=CL3.0" }
      )
  end

  it("carries packets from one kernel to the next", function()
    need_pipes()
    local pipe, values = q:pipe(program:type "Packet", 8), q:buffer("float", 4)
    q:run(program:kernel "produce", 4, pipe)
    q:run(program:kernel "consume", 4, pipe, values)
    assert.same({ 0, 0.5, 1, 1.5 }, q:read(values):totable())
    assert.same({ 8, 8, "Packet pipe of 8 packets" }, { #pipe, pipe.packet_size, tostring(pipe) })
  end)

  it("works in a bench and in a recording", function()
    need_pipes()
    local pipe, values = q:pipe(program:type "Packet", 8), q:buffer("float", 4)
    local produce, consume = program:kernel "produce", program:kernel "consume"
    local function run()
      q:run(produce, 4, pipe)
      q:run(consume, 4, pipe, values)
    end
    assert.is_true(q:bench({ run = run, samples = 10 }).median > 0)
    local commands = cl.record(run).commands
    assert.same({ "produce", "consume" }, { commands[1].name, commands[2].name })
    assert.same({ 0, 0.5, 1, 1.5 }, q:read(values):totable())
  end)

  it("goes only to a pipe parameter of its type", function()
    need_pipes()
    local pipe = q:pipe("float", 8)
    -- stylua: ignore
    for _, case in ipairs {
      { "its packets are float", program:kernel "numbers", pipe },
      { "its packets are float", program:kernel "produce", pipe },
      { "buffer", program:kernel "numbers", q:buffer("int", 8) },
      { "a pipe", program:kernel "consume", q:pipe(program:type "Packet", 8), pipe },
    } do
      fails(function()
        q:run(case[2], 1, table.unpack(case, 3))
      end, case[1])
    end
  end)
end)

describe("a sub-device", function()
  local device

  local function need_partitions()
    device = support.queue().device
    if device.max_compute_units < 2 and device.partition_max_sub_devices > 0 then pending "one compute unit" end
    needs(pending, device.partition_max_sub_devices > 1, "sub-devices", function()
      device:partition { equally = 1 }
    end)
  end

  it("has its share of the compute units, and runs kernels", function()
    need_partitions()
    local parts = device:partition { equally = 1 }
    assert.same({ device.max_compute_units, 1 }, { #parts, parts[2].max_compute_units })
    assert.equal(device, parts[1].parent_device)
    local q = cl.queue(parts[2])
    assert.equal(parts[2], q.device)
    local squares = q:buffer("int", 3)
    q:run(q:build("kernel void k(global int *x) { int i = get_global_id(0); x[i] = i * i; }"):kernel(), 3, squares)
    assert.same({ 0, 1, 4 }, q:read(squares):totable())
  end)

  it("shares a context, and a buffer that migrates, with another", function()
    need_partitions()
    local parts = device:partition { by_counts = { 1, 1 } }
    local context, event = cl.context(parts), nil
    local buffer = cl.queue({ context = context, device = parts[1] }):buffer("int", { 1, 2 })
    for _, part in ipairs(parts) do
      local q = cl.queue { context = context, device = part }
      local triple = q:build("kernel void k(global int *x) { x[get_global_id(0)] *= 3; }"):kernel()
      event = q:run(triple, { 2, after = { q:migrate(buffer, { after = { event } }) } }, buffer)
      q:flush()
    end
    assert.same(
      { 9, 18 },
      cl.queue({ context = context, device = parts[1] }):read(buffer, { after = { event } }):totable()
    )
  end)

  it("lasts as long as its parent, and is made once", function()
    need_partitions()
    local part = device:partition({ by_counts = { 1 } })[1]
    local q = cl.queue(part)
    collectgarbage()
    assert.equal(part, device:partition({ by_counts = { 1 } })[1])
    assert.same({ 4 }, q:read(q:buffer("int", { 4 })):totable())
  end)

  it("is refused where the units do not suffice", function()
    need_partitions()
    for message, given in pairs {
      ["give one of"] = { equally = 1, by_counts = { 1 } },
      ["100000 compute units asked"] = { equally = 100000 },
      ["compute units asked"] = { by_counts = { device.max_compute_units, 1 } },
      ["unknown by_affinity_domain"] = { by_affinity_domain = "socket" },
    } do
      fails(function()
        device:partition(given)
      end, message)
    end
  end)
end)

describe("sub-group queries", function()
  it("agree with what the kernel sees", function()
    local q = support.queue()
    needs(pending, (q.device.max_num_sub_groups or 0) > 0, "sub-group queries", function()
      q:build("kernel void k(void) {}"):kernel():sub_groups()
    end)
    local kernel = q:build(
      "kernel void k(global uint2 *seen) { *seen = (uint2)(get_max_sub_group_size(), get_num_sub_groups()); }",
      { options = "-cl-std=CL3.0" }
    ):kernel()
    local seen = q:buffer("uint2", 1)
    -- On PoCL 7 a work-group is one sub-group.
    for _, given in ipairs { { local_size = 64 }, { count = support.driver == "pocl" and 1 or 3 } } do
      local groups = kernel:sub_groups(given)
      q:run(kernel, { groups.local_size[1], local_size = groups.local_size }, seen)
      assert.same({ groups.size, given.count or groups.count }, q:read(seen)[1])
      if not support.is_pocl_5_or_6() then assert.is_true(groups.max_count >= groups.count) end
    end
    fails(function()
      kernel:sub_groups { count = 1 << 30 }
    end, "no local size gives")
  end)
end)
