-- The sweep that the benchmarks run, over the kernel in gemm/. It uses only lucl's public calls, so that the first
-- release can run it too.
local cl = require "lucl"

local gemm = { FILE = "bench/sweep/gemm/gemm.cl", ATOL = 1e-3 }

gemm.PARAMS = {
  PRECISION = { 32 },
  TILE_M = { 16, 32, 64, 128 },
  TILE_N = { 16, 32, 64, 128 },
  TILE_K = { 16, 32 },
  ITEMS_M = { 8, 16, 32 },
  ITEMS_N = { 8, 16, 32 },
  LOADERS_M = { 8, 16, 32 },
  LOADERS_N = { 8, 16, 32 },
  UNROLL_K = { 2 },
  VECTOR_M = { 1, 2, 4, 8 },
  VECTOR_N = { 1, 2, 4, 8 },
  STRIDED_M = { 0, 1 },
  STRIDED_N = { 0, 1 },
  LOCAL_A = { 0, 1 },
  LOCAL_B = { 0, 1 },
}

-- Each is an expression in both Lua and Python, once its names are looked up.
gemm.RULES = {
  "TILE_M % (ITEMS_M * VECTOR_M) == 0",
  "TILE_N % (ITEMS_N * VECTOR_N) == 0",
  "TILE_M % (LOADERS_M * VECTOR_M) == 0",
  "TILE_N % (LOADERS_N * VECTOR_N) == 0",
  "TILE_K * LOADERS_M % (ITEMS_M * ITEMS_N) == 0",
  "TILE_K * LOADERS_N % (ITEMS_M * ITEMS_N) == 0",
}

local PLAIN = [[
kernel void plain(global float *c, global const float *a, global const float *b, int size) {
  int m = get_global_id(0), n = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < size; k++) sum += a[k * size + m] * b[k * size + n];
  c[n * size + m] = sum;
}]]

---@param device lucl.Device
---@return integer size
---@return integer count
function gemm.scale(device)
  if device.type == "cpu" then return 256, 40 end
  return 2048, 300
end

---@alias lucl.bench.Matrices {a: lucl.Array, b: lucl.Array, product: lucl.Array}

---@param q lucl.Queue
---@param size integer
---@return lucl.bench.Matrices
function gemm.matrices(q, size)
  local a, b = cl.array("float", size * size):random(1, -1, 1), cl.array("float", size * size):random(2, -1, 1)
  local product = q:buffer("float", size * size)
  q:run(q:build(PLAIN):kernel(), { size, size }, product, q:buffer(a), q:buffer(b), size)
  return { a = a, b = b, product = (q:read(product)) }
end

---A seeded random sample of the configurations.
---@param matrices lucl.bench.Matrices
---@param count integer
---@return lucl.Sweep
function gemm.sweep(matrices, count)
  local size = math.tointeger(math.sqrt(#matrices.a))
  local where = {}
  for i, rule in ipairs(gemm.RULES) do
    where[i] = assert(load("local p = ... return " .. rule:gsub("%u[%u_]+", "p.%0")))
  end
  return {
    file = gemm.FILE,
    kernel = "gemm",
    params = gemm.PARAMS,
    where = where,
    range = function(p)
      return { size // p.TILE_M * p.ITEMS_M, size // p.TILE_N * p.ITEMS_N, local_size = { p.ITEMS_M, p.ITEMS_N } }
    end,
    args = { size, size, size, 1, 0, matrices.a, matrices.b, cl.array("float", size * size) },
    expect = { c = matrices.product },
    atol = gemm.ATOL,
    flops = 2 * size ^ 3,
    strategy = "random",
    seed = 1,
    budget = { count = count },
    quiet = true,
  }
end

return gemm
