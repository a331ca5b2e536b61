-- Slow kernels and their known cures. Each pair names the kind of the first finding, and words of its remedy.
local N = 128
local ROW, SQUARE = { N * N, local_size = 128 }, { N, N, local_size = { 32, 8 } }
local ITEMS = { 32 * N, local_size = 128 }

local TILED = [[
  local float tile[32][%d];
  for (int k = 0; k < 32; k += 8) tile[lj + k][li] = x[(get_group_id(1) * 32 + lj + k) * N + i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int k = 0; k < 32; k += 8)
    y[(get_group_id(0) * 32 + lj + k) * N + get_group_id(1) * 32 + li] = tile[li][lj + k];]]
local TILES = { N, N // 4, local_size = { 32, 8 } }

local function reduction(steps)
  return ([[
  local float part[128];
  part[li] = x[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (%s; barrier(CLK_LOCAL_MEM_FENCE); }
  if (li == 0) y[get_group_id(0)] = part[0];]]):format(steps)
end
local SEQUENTIAL = reduction "int s = 64; s > 0; s /= 2) { if (li < s) part[li] += part[li + s]"

local WAYS = [[
  float v = x[i];
  if (%s) for (int k = 0; k < 20; k++) v = v * v + 0.125f; else for (int k = 0; k < 20; k++) v = v * 0.75f + 0.5f;
  y[i] = v;]]

local function sum_of(count, index)
  return ("float s = 0; for (int k = 0; k < %s; k++) s += x[%s]; y[i] = s;"):format(count, index)
end

-- stylua: ignore
local PAIRS = {
  { name = "transpose", kind = "uncoalesced", words = "tile in local memory",
    slow = "y[i * N + j] = x[j * N + i];", range = SQUARE, cured = TILED:format(33), cured_range = TILES },
  { name = "unpadded", kind = "bank_conflict", words = "Pad each row",
    slow = TILED:format(32), cured = TILED:format(33), range = TILES },
  { name = "dimensions", kind = "uncoalesced", words = "q:tune can swap",
    slow = "y[i * N + j] = 2 * x[i * N + j];", cured = "y[j * N + i] = 2 * x[j * N + i];", range = SQUARE },
  { name = "structs", kind = "uncoalesced", words = "struct of arrays",
    slow = "y[i] = ((global const particle *)x)[i].charge;", cured = "y[i] = x[N * N + i];", range = ROW },
  { name = "chunks", kind = "uncoalesced", words = "in each turn of the loop",
    slow = sum_of(16, "i * 16 + k"), cured = sum_of(16, "k * 32 * N + i"), range = ITEMS },
  { name = "accumulator", kind = "repeated", words = "q:tune can add restrict",
    slow = "for (int k = 0; k < 16; k++) y[i] += x[k * 32 * N + i];", cured = sum_of(16, "k * 32 * N + i"),
    range = ITEMS },
  { name = "interleaved", kind = "divergence", words = "take the same way", cured = SEQUENTIAL, range = ROW,
    slow = reduction "int s = 1; s < 128; s *= 2) { if (li % (2 * s) == 0) part[li] += part[li + s]" },
  { name = "strided", kind = "bank_conflict", words = "consecutive words", cured = SEQUENTIAL, range = ROW,
    slow = reduction "int s = 1; s < 128; s *= 2) { if (2 * s * li < 128) part[2 * s * li] += part[2 * s * li + s]" },
  { name = "parity", kind = "divergence", words = "take the same way",
    slow = WAYS:format "i % 2", cured = WAYS:format "i / 32 % 2", range = ROW },
  { name = "literals", kind = "double", words = "0.5f",
    slow = "y[i] = 0.3 * x[i] + 0.1;", cured = "y[i] = 0.3f * x[i] + 0.1f;", range = ROW },
  { name = "small_groups", kind = "occupancy", words = "multiple of 32",
    slow = "y[i] = x[i] + 1;", cured = "y[i] = x[i] + 1;", range = { N * N, local_size = 4 }, cured_range = ROW },
  { name = "heavy_group", kind = "imbalance", words = "Split the long tasks", range = ITEMS,
    slow = sum_of("(get_group_id(0) == 7 ? 400 : 2)", "k * 128 + li"), cured = sum_of(10, "k * 128 + li") },
}

local KERNEL = [[
kernel void %s(global float *y, global const float *x) {
  const int i = get_global_id(0), j = get_global_id(1), li = get_local_id(0), lj = get_local_id(1);
  %s
}]]

-- A kernel that only names its group's ids would count as one that uses them.
function PAIRS.source(name, body)
  local source = KERNEL:format(name, body)
  if not body:find "%f[%w]li%f[%W]" then source = source:gsub(", li = .-;", ";") end
  return ("#define N %d\ntypedef struct { float mass, charge, radius, age; } particle;\n%s"):format(N, source)
end
PAIRS.elements = 4 * N * N

return PAIRS
