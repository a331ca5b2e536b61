-- Tunes the matrix product in sgemm.cl, which explains the parameters. On a GPU:
--   lucl sweep examples/sweeps/sgemm.lua --journal sgemm.jsonl --save sgemm.html
-- On a CPU, add --only n=256 --count 20.
local cl = require "lucl"

local PLAIN = [[
kernel void plain(global float *c, global const float *a, global const float *b, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[y * n + i] * b[i * n + x];
  c[y * n + x] = sum;
}]]

local made = {}

-- The operands of one size, and their product by the plain kernel.
local function matrices(n)
  if not made[n] then
    local a, b = cl.array("float", n * n):random(1, -1, 1), cl.array("float", n * n):random(2, -1, 1)
    local q = cl.queue()
    local product = q:buffer("float", n * n)
    q:run(q:build(PLAIN):kernel(), { n, n }, product, q:buffer(a), q:buffer(b), n)
    made[n] = { a = a, b = b, c = cl.array("float", n * n), product = q:read(product) }
  end
  return made[n]
end

local function items(p)
  return p.TILE_M // p.WORK_M * (p.TILE_N // p.WORK_N)
end

return {
  file = "sgemm.cl",
  kernel = "sgemm",
  params = {
    TILE_M = { 32, 64, 128, 256 },
    TILE_N = { 32, 64, 128, 256 },
    TILE_K = { 8, 16, 32 },
    WORK_M = { 2, 4, 8, 16 },
    WORK_N = { 2, 4, 8, 16 },
    VECTOR = { 1, 2, 4 },
    PAD = { 0, 4 },
    STAGES = { 1, 2 },
    STRIP = { 4, 8, 16 },
    UNROLL = { 1, 4, 8, 16 },
  },
  axes = { n = { 2048 } },
  -- stylua: ignore
  where = {
    function(p) return p.n % p.TILE_M == 0 and p.n % p.TILE_N == 0 end,
    function(p) return items(p) >= 64 and items(p) <= 512 and p.WORK_M * p.WORK_N <= 128 end,
    function(p) return p.WORK_M % p.VECTOR == 0 and p.WORK_N % p.VECTOR == 0 end,
    function(p) return math.min(p.TILE_M, p.TILE_N) * p.TILE_K % (p.VECTOR * items(p)) == 0 end,
    function(p) return 4 * p.STAGES * p.TILE_K * (p.TILE_M + p.PAD + p.TILE_N) <= 48 * 1024 end,
    function(p) return p.STRIP <= p.TILE_N // p.WORK_N and p.UNROLL <= p.TILE_K end,
  },
  range = function(p)
    return { p.n // p.TILE_N * items(p), p.n // p.TILE_M, local_size = { items(p), 1 } }
  end,
  args = function(p)
    local m = matrices(p.n)
    return { m.c, m.a, m.b, p.n, p.n }
  end,
  expect = function(p)
    return { c = matrices(p.n).product }
  end,
  atol = 1e-3,
  -- stylua: ignore
  baseline = {
    TILE_M = 32, TILE_N = 32, TILE_K = 8, WORK_M = 2, WORK_N = 2,
    VECTOR = 1, PAD = 0, STAGES = 1, STRIP = 16, UNROLL = 1,
  },
  flops = function(p)
    return 2 * p.n ^ 3
  end,
  bytes = function(p)
    return 3 * 4 * p.n ^ 2
  end,
  budget = { count = 300 },
}
