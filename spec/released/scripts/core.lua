-- Arrays, buffers, programs, launches, events and errors, as the first release's reference describes them.
local cl = require "lucl"

local q = cl.queue { device = cl.device(), profiling = true }
assert(q.device == cl.devices()[q.device.index] and #cl.platforms() > 0 and q.device:info().name == q.device.name)

local program = q:build(
  [[
  #include "body.h"
  kernel void grow(global Body *bodies, Body by, local int *spare, global int *unused) {
    bodies[get_global_id(0)].mass += by.mass * SCALE + OFFSET;
  }]],
  {
    headers = { ["body.h"] = "typedef struct { float3 position; float mass; } Body;" },
    defines = { SCALE = 2 },
    options = "-DOFFSET=1",
  }
)
local Body = program:type "Body"
local bodies = q:buffer(Body, { { position = { 1, 2, 3 }, mass = 1 } })
local gate = cl.user_event(q)
local by = { position = { 0, 0, 0 }, mass = 2 }
local event = q:run(program:kernel "grow", { 1, local_size = 1, after = gate }, bodies, by, cl.scratch(1), cl.null)
gate:complete()
print(q:read(bodies)[1].mass, Body.size, event.kind, event.name, event.status, program:kernels()[1].name)

local host = cl.array("int", 8):iota(1)
print(#host, host.type, host.size, host:sum(), host:min(), host:max(), host:slice(3, 2):copy()[1])
print(cl.allclose(cl.frombytes("int", host:bytes()), host:totable()), (cl.allclose({ 1 }, cl.array("int", 1))))
print(cl.array("float", 2):random(7)[2], cl.array("int", 2):random(7, 0, 1000)[2])

local a, b = q:buffer(host), q:buffer("int", 8)
q:fill(b, 9, { first = 7 })
q:copy(b, a, { first = 1, from_first = 3, count = 2 })
cl.wait { q:write(b, { 5 }, { first = 4, wait = false }) }
print(table.concat(q:read(b):totable(), " "), #b:view "char")
print(table.concat(q:read_rect(a, { origin = { 2, 1 }, region = { 2, 2 }, pitch = 4 }):totable(), " "))
do
  local mapped <close> = q:map(a, { mode = "read", first = 8 })
  print(mapped[1])
end

local image = q:image { width = 2, height = 1, channel = "unorm_int8" }
q:fill(image, { 1, 0, 0, 1 })
print(image.kind, image.type, table.concat(q:read(image)[2], " "), q:sampler({ filter_mode = "linear" }).filter_mode)

host:reshape({ 2, 4 }):save "host.npy"
print(table.concat(cl.load("host.npy").shape, "x"), cl.load("host.npy", { type = "float4" })[2][4])

local ok, err = pcall(q.build, q, "kernel void k() { nope; }")
print(ok, err.name, err.code, err.log:find "nope" ~= nil)
a:release()
