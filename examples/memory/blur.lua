-- Paints a test card into an image, blurs it, and writes both, side by side, as a picture.
-- Usage: lucl examples/memory/blur.lua [FILE.bmp [SIZE]]
local cl = require "lucl"

local path = arg[1] or "blur.bmp"
local size = tonumber(arg[2]) or 384
local radius = math.max(2, size // 48)

local q = cl.queue()
local program = q:build [[
  kernel void paint(write_only image2d_t card) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 place = (convert_float2(at) + 0.5f) / get_image_width(card);
    int2 square = convert_int2(place * 8);
    float4 colour = (square.x + square.y) % 2 ? (float4)(1) : (float4)(place.x, 0.2f, place.y, 1);
    write_imagef(card, at, distance(place, (float2)(0.5f)) < 0.2f ? (float4)(1, 0.7f, 0, 1) : colour);
  }

  // A Gaussian along one axis. The sampler supplies the pixels beyond the edges.
  kernel void blur(write_only image2d_t to, read_only image2d_t from, sampler_t edges, int2 step, int radius) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    float total = 0;
    for (int i = -radius; i <= radius; i++) {
      float weight = exp(-2.0f * i * i / (radius * radius));
      sum += weight * read_imagef(from, edges, at + i * step);
      total += weight;
    }
    write_imagef(to, at, sum / total);
  }]]

local function new_image(width)
  return q:image { width = width, height = size, order = "bgra", channel = "unorm_int8" }
end
local card, across, blurred = new_image(size), new_image(size), new_image(size)
local picture = new_image(2 * size)
local edges = q:sampler { addressing_mode = "clamp_to_edge" }
local blur = program:kernel "blur"

q:run(program:kernel "paint", { size, size }, card)
print(q:run(blur, { size, size }, across, card, edges, { 1, 0 }, radius):wait())
print(q:run(blur, { size, size }, blurred, across, edges, { 0, 1 }, radius):wait())
q:copy(picture, card)
q:copy(picture, blurred, { origin = { size + 1, 1 } })

-- A BMP file is two headers and then BGRA pixels. A negative height puts the first row at the top.
local pixels = q:read(picture):bytes()
local file <close> = assert(io.open(path, "wb"))
assert(file:write(string.pack("<c2I4I4I4", "BM", 54 + #pixels, 0, 54)))
assert(file:write(string.pack("<I4i4i4I2I2", 40, 2 * size, -size, 1, 32), ("\0"):rep(24), pixels))
print(("wrote %s: %s"):format(path, picture))
