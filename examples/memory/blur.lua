-- Blurs a PNG picture, as an image read through a sampler.
-- Usage: lucl examples/memory/blur.lua [FROM.png [TO.png [RADIUS]]]
local cl = require "lucl"

local from = arg[1] or (arg[0]:match "^.*/" or "") .. "../photo.png"
local to = arg[2] or "blur.png"
local radius = tonumber(arg[3]) or 8

local q = cl.queue()
local blur = q:build([[
  // A Gaussian along one axis. The sampler supplies the pixels beyond the edges.
  kernel void blur(write_only image2d_t to, read_only image2d_t from, sampler_t edges, int2 step, int radius) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    float total = 0;
    for (int i = -radius; i <= radius; i++) {
      float weight = exp(-2.0f * i * i / max(radius * radius, 1));
      sum += weight * read_imagef(from, edges, at + i * step);
      total += weight;
    }
    write_imagef(to, at, sum / total);
  }]]):kernel()

local image = q:image(cl.load(from))
local across = q:image { width = image.width, height = image.height, order = image.order, channel = "float" }
local edges = q:sampler { addressing_mode = "clamp_to_edge" }
local range = { image.width, image.height }

print(q:run(blur, range, across, image, edges, { 1, 0 }, radius))
print(q:run(blur, range, image, across, edges, { 0, 1 }, radius))
q:read(image):save(to)
print(("wrote %s: %s"):format(to, image))
