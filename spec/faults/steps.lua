-- A typical script, in steps that each check their own results. Each takes the queue, and may be run many times.
local cl = require "lucl"

local SAXPY = [[
  kernel void saxpy(global float *y, global const float *x, float a, local float *room) {
    room[0] = a;
    y[get_global_id(0)] += a * x[get_global_id(0)];
  }]]
local STRUCT = [[
  typedef struct { int count; float2 at; } Body;
  kernel void move(global Body *body, Body by) { body->count += by.count; }]]

local function expect(wanted, got)
  if wanted ~= got then error(("wrong result: %s, not %s"):format(got, wanted), 2) end
end

local kept = {}
local function kernel(q, source)
  kept[source] = kept[source] or q:build(source):kernel()
  return kept[source]
end

local function launch(q, saxpy)
  local y = q:buffer("float", { 1, 2 })
  local event = q:run(saxpy, 2, y, q:buffer("float", { 3, 4 }), 2, cl.scratch(1))
  expect(10, q:read(y)[2])
  return event
end

local steps = {}
local function step(name, action, is_possible)
  steps[#steps + 1] = { name = name, action = action, is_possible = is_possible }
end

local function step_that_builds(name, action)
  steps[#steps + 1] = { name = name, action = action, builds = true }
end

step("choose a device and make a queue", function(q)
  local own = cl.queue { context = cl.context(), profiling = false }
  expect(q.device, own.device)
  expect(0, own:read(own:buffer("int", 2))[2])
  expect(1, #own.context.devices)
end)

step("describe objects", function(q)
  for _, object in ipairs { q.device.platform, q.device, q, q.context, q:marker(), q:buffer("int", 1) } do
    expect("string", type(tostring(object)))
  end
  expect(true, q:info().profiling)
end)

step("convert arrays", function()
  local array = cl.array("float2", { { 1, 2 }, { 3, 4 } })
  expect(4, array:copy():slice(2):totable()[1][2])
  expect(false, (cl.allclose(array, cl.frombytes("float2", array:bytes()):fill(0))))
end)

step_that_builds("build and launch", function(q)
  launch(q, q:build(SAXPY, { defines = { UNUSED = 1 } }):kernel())
end)

step("time a launch", function(q)
  local event = launch(q, kernel(q, SAXPY))
  expect(true, event:profile().ended >= event:profile().started)
end)

step_that_builds("learn a struct's layout", function(q)
  local program = q:build(STRUCT)
  local body = { count = 2, at = { 1, 2 } }
  local bodies = q:buffer(program:type "Body", { body })
  q:submit(program:kernel(), 1, bodies, body)
  expect(4, q:read(bodies)[1].count)
end)

step_that_builds("save and load a binary", function(q)
  launch(q, q:load_binary(kernel(q, SAXPY).program:binary()):kernel())
end)

step("transfer", function(q)
  local from, to, pinned = q:buffer("int", 4), q:buffer("int", 4), q:pinned("int", 4)
  local written = q:write(from, { 1, 2, 3, 4 }, { wait = false })
  q:copy(to, from, { after = { written, q:fill(to, 7) } })
  q:read(to:view("int"):sub(1, 4), { into = pinned, wait = false })
  q:finish()
  expect(10, pinned:sum())
  expect(3, q:read(q:buffer(cl.array("int", { 3 }), { zero_copy = true }))[1])
end)

step("hold commands back, on two queues", function(q)
  local other, buffer, status = cl.queue(q.context), q:buffer("int", 1), nil
  local gate <close> = cl.user_event(q)
  local filled = other:fill(buffer, 5, { after = gate })
  gate:complete()
  filled:on_complete(function(_, ended)
    status = ended
  end)
  cl.wait { filled, q:barrier { after = filled } }
  expect(5, q:read(buffer)[1])
  expect(true, status ~= nil)
end)

step("map a buffer, and move a rectangle", function(q)
  local buffer = q:buffer("int", 4)
  q:unmap(q:map(buffer):iota(1))
  q:migrate(buffer)
  expect(4, q:read_rect(buffer, { origin = { 2, 1 }, region = { 1, 2 }, pitch = 2 })[2])
end)

step("use an image", function(q)
  local image, copy =
    q:image(cl.array("float4", 4):iota(), { width = 2, height = 2 }), q:image { width = 2, height = 2 }
  q:copy(copy, image)
  expect(15, q:read(copy)[4][4])
  expect("nearest", q:sampler().filter_mode)
end, function(q)
  return q.device.image_support
end)

step("use shared memory", function(q)
  local shared = q:svm("float", { 1, 2 })
  q:run(kernel(q, SAXPY), 2, shared, shared, 1, cl.scratch(1))
  expect(4, q:read(shared)[2])
end, function(q)
  return #(q.device.svm_capabilities or {}) > 0
end)

return steps
