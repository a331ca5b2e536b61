-- Paints examples/photo.png: spheres on a tiled floor, ray traced, with the grain of a camera in poor light.
-- Usage: lucl examples/photo.lua [FILE.png]
local cl = require "lucl"

local WIDTH, HEIGHT = 384, 256

local q = cl.queue()
local paint = q:build([[
  constant float4 SPHERES[] = {
    (float4)(-1.3f, 0.7f, 4.2f, 0.7f), (float4)(0.3f, 1, 5, 1), (float4)(1.4f, 0.45f, 3.4f, 0.45f)};
  constant float3 COLOURS[] = {(float3)(0.9f, 0.2f, 0.15f), (float3)(0.95f, 0.7f, 0.1f), (float3)(0.1f, 0.4f, 0.9f)};

  // The nearest sphere that the ray meets within *reach, or -1.
  int trace(float3 from, float3 ray, float *reach) {
    int found = -1;
    for (int i = 0; i < 3; i++) {
      float3 gap = SPHERES[i].xyz - from;
      float along = dot(gap, ray);
      float square = along * along - dot(gap, gap) + SPHERES[i].w * SPHERES[i].w;
      if (square < 0 || along < 0 || along - sqrt(square) > *reach) continue;
      *reach = along - sqrt(square);
      found = i;
    }
    return found;
  }

  kernel void paint(global uchar3 *pixels, global const float *grain) {
    int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    float2 at = (float2)(get_global_id(0), get_global_id(1)) / get_global_size(0);
    float3 eye = (float3)(0, 1.2f, 0), sun = normalize((float3)(-1, 2, -1.5f));
    float3 ray = normalize((float3)(at.x - 0.5f, 0.25f - at.y, 0.85f));
    float reach = ray.y < 0 ? -eye.y / ray.y : 1000, to_sun = 1000;
    int sphere = trace(eye, ray, &reach);
    float3 place = eye + reach * ray;
    float3 normal = sphere < 0 ? (float3)(0, 1, 0) : normalize(place - SPHERES[sphere].xyz);
    float3 colour = sphere >= 0 ? COLOURS[sphere] : (float3)((int)(floor(place.x) + floor(place.z)) % 2 ? 0.9f : 0.35f);
    colour *= 0.3f + (trace(place + 0.01f * normal, sun, &to_sun) < 0 ? 0.7f * fmax(dot(normal, sun), 0) : 0);
    colour = mix((float3)(0.75f - ray.y, 0.85f - ray.y, 0.95f), colour, exp(-reach * reach / 500));
    pixels[i] = convert_uchar3_sat(255 * colour + 8 * round(3 * grain[i] - 1.5f));
  }]]):kernel()

local pixels = q:buffer("uchar3", WIDTH * HEIGHT)
q:run(paint, { WIDTH, HEIGHT }, pixels, q:buffer(cl.array("float", WIDTH * HEIGHT):random(1)))
q:read(pixels):reshape({ HEIGHT, WIDTH }):save(arg[1] or "photo.png")
