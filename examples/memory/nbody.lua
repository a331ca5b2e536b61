-- Steps bodies under gravity. The structs are declared once, in the kernel's source.
-- Usage: lucl examples/memory/nbody.lua [BODIES [STEPS]]
local cl = require "lucl"

local count = tonumber(arg[1]) or 2048
local steps = tonumber(arg[2]) or 20

local q = cl.queue()
local program = q:build [[
  typedef struct { float3 position, velocity; float mass; } Body;
  typedef struct { float time_step, softening; } Rules;

  kernel void advance(global Body *next, global const Body *bodies, Rules rules) {
    Body self = bodies[get_global_id(0)];
    float3 pull = 0;
    for (int j = 0; j < get_global_size(0); j++) {
      float3 gap = bodies[j].position - self.position;
      float inverse = rsqrt(dot(gap, gap) + rules.softening * rules.softening);
      pull += gap * (bodies[j].mass * inverse * inverse * inverse);
    }
    self.velocity += pull * rules.time_step;
    self.position += self.velocity * rules.time_step;
    next[get_global_id(0)] = self;
  }]]
local Body = program:type "Body"
local advance = program:kernel "advance"

math.randomseed(1)
local start = cl.array(Body, count)
for i = 1, count do
  local position = { math.random() - 0.5, math.random() - 0.5, math.random() - 0.5 }
  start[i] = { position = position, velocity = { 0, 0, 0 }, mass = (0.5 + math.random()) / count }
end

local bodies, spare = q:buffer(start), q:buffer(Body, count)
local last
for _ = 1, steps do
  last = q:run(advance, count, spare, bodies, { time_step = 0.005, softening = 0.05 })
  bodies, spare = spare, bodies
end

-- The bodies began at rest and pull on each other equally, so their momenta must still cancel.
local net = { 0, 0, 0 }
local gross = 0
for _, body in ipairs(q:read(bodies):totable()) do
  for axis, speed in ipairs(body.velocity) do
    net[axis] = net[axis] + body.mass * speed
    gross = gross + body.mass * math.abs(speed)
  end
end
local drift = math.sqrt(net[1] ^ 2 + net[2] ^ 2 + net[3] ^ 2) / gross

print(("%d bodies of %d bytes on %s"):format(count, Body.size, q.device.name))
print(("%s, %.3g interactions a second"):format(last, count ^ 2 / last:duration()))
print(("after %d steps the net momentum is %.1e of the total"):format(steps, drift))
assert(drift < 1e-4, "momentum was not conserved")
