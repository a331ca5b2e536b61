-- Each algorithm against a plain loop in Lua, on seeded data.
local cl = require "lucl"
local shapes = require "spec.algorithms.shapes"
local support = require "spec.support"

local same = shapes.same
local INF, NAN = math.huge, 0 / 0

local function scans(q)
  for seed, count in ipairs(shapes.lengths()) do
    local x, sums, total = cl.array("int", count):random(seed, -1 << 31, (1 << 31) - 1), {}, 0
    for i = 1, count do
      total = (total + x[i] + (1 << 31)) % (1 << 32) - (1 << 31)
      sums[i] = total
    end
    same(sums, q:scan("sum", x))
    local places, kept = q:scan("sum", "x > 0", { x = x }, { exclusive = true }), 0
    for i = 1, count do
      sums[i], kept = kept, kept + (x[i] > 0 and 1 or 0)
    end
    same(sums, places)
  end
end

local function scans_extremes(q)
  for seed, count in ipairs(shapes.lengths()) do
    local x, before, least = cl.array("float", count):normal(seed), {}, INF
    if count > 999 then x[count - 9 * seed] = NAN end
    for i = 1, count do
      before[i] = least
      if x[i] < least or x[i] ~= x[i] then least = x[i] end
    end
    same(before, q:scan("min", x, { exclusive = true }))
  end
end

local function selects(q)
  for seed, count in ipairs(shapes.lengths()) do
    local x, limit, kept = cl.array("float", count):random(seed), seed % 5 / 4, {}
    for i = 1, count do
      if x[i] > limit then kept[#kept + 1] = 2 * x[i] end
    end
    same(kept, q:select("2 * x", "x > t", { x = x, t = limit }))
  end
end

local function sorts(q)
  local special = { NAN, -NAN, INF, -INF, 0.0, -0.0, 1e-45 }
  for seed, count in ipairs(shapes.lengths()) do
    local keys, order, descending = cl.array("float", count):normal(seed), {}, seed % 2 == 0
    for i = 1, count do
      if i % 3 == 0 then keys[i] = special[i // 3 % 11] or keys[i // 3] end
      order[i] = i
    end
    local list = keys:totable()
    table.sort(order, function(i, j)
      local a, b = list[i], list[j]
      if a == b or a ~= a and b ~= b then return i < j end
      return b ~= b or a == a and a > b == descending
    end)
    local sorted, moved = q:sort(keys, { values = cl.array("int", count):iota(1), descending = descending })
    same(order, moved)
    local bits, wanted = cl.frombytes("uint", keys:bytes()), {}
    for i = 1, count do
      wanted[i] = bits[order[i]]
    end
    same(wanted, cl.frombytes("uint", sorted:bytes()))
  end
end

local function counts(q)
  for seed, count in ipairs(shapes.lengths()) do
    local bins = ({ 1, 8, 8192 })[seed % 3 + 1] -- The edges are exact, and the last bins do not fit in local memory.
    local x, wanted = cl.array("int", count):random(seed, -20, 20), cl.array("long", bins)
    for i = 1, count do
      local bin = math.min((x[i] + 16) * bins // 32 + 1, bins)
      if math.abs(x[i]) <= 16 then wanted[bin] = wanted[bin] + 1 end
    end
    same(wanted, q:histogram(x, { bins = bins, min = -16, max = 16 }))
  end
end

local function finds(q)
  for seed, count in ipairs { table.unpack(shapes.lengths(), 2) } do
    local x, first = cl.array("int", count):random(seed, 0, count // 8):convert "float", 1
    for i = 1, count do
      if x[i] < x[first] then first = i end
    end
    assert.equal(first, q:reduce("argmin", x))
    x[count], x[count // 2 + 1] = NAN, NAN
    assert.equal(count // 2 + 1, q:reduce("argmin", x))
  end
end

local PROPERTIES = {
  { "q:scan sums ints, and wraps", scans },
  { "q:scan gives the least before each float, or a NaN before it", scans_extremes },
  { "q:select keeps the order", selects },
  { "q:sort is stable both ways, with zeros equal and NaN last, and changes no bit", sorts },
  { "q:histogram counts both ends of the range, and nothing outside", counts },
  { "argmin is the first least element, or the first NaN", finds },
}

describe("at any length,", function()
  for _, property in ipairs(PROPERTIES) do
    local title, check = table.unpack(property)
    it(title, function()
      check(support.queue())
    end)

    it(title .. ", in a GPU's shape #slow", function()
      shapes.as_gpu(check, false)
    end)
  end

  -- A CPU's threads each run one group to its end, which allows it too. PoCL 3's compiler crashes on the kernel.
  it("q:scan is right where groups wait for each other #slow", function()
    local device = support.queue().device
    local is_pocl_7 = support.driver == "pocl" and device.driver_version >= "7"
    if not (is_pocl_7 or support.driver == "nvidia" or support.driver == "intel") then
      return pending "needs another driver"
    end
    shapes.as_gpu(function(q)
      scans(q)
      scans_extremes(q)
      local count = 1 << 20 -- enough tiles for three levels
      local sums = q:scan("sum", "i", {}, { count = count, into = q:buffer("long", count) })
      assert.equal(0, q:reduce("sum", "s != i * (i + 1) / 2", { s = sums }))
    end, true)
  end)

  it("a long scan of floats stays accurate, and repeats to the bit", function()
    local q, count = support.queue(), support.driver == "oclgrind" and 5000 or 3000001
    local x = q:buffer(cl.array("float", count):fill(0.1))
    local sums = q:read(q:scan("sum", x))
    for i = 1, count, 997 do
      assert.near(0.1 * i, sums[i], 1e-7 * i)
    end
    assert.is_true(sums:bytes() == q:read(q:scan("sum", x)):bytes())
  end)
end)

describe("a buffer of over 2^32 elements", function()
  it("is scanned, selected from, counted and sorted to its end", function()
    local q, count = support.queue(), (1 << 32) + 1000
    if q.device.type ~= "gpu" or q.device.max_mem_alloc_size < 4 * count then return pending "needs a large GPU" end
    local function none(text, x)
      assert.equal(0, q:reduce("sum", text, { x = x }))
    end
    local x <close> = q:compute("i < 5 ? 2 : 1", {}, { into = q:buffer("uchar", count) })
    local sums <close> = q:scan("sum", x, { type = "uchar" })
    none("i >= 5 && x != (uchar)(i + 6)", sums)
    local kept <close> = q:select("(uchar)i", "x == 1", { x = x })
    assert.equal(count - 5, #kept)
    none("x != (uchar)(i + 5)", kept)
    assert.same({ count - 5, 5 }, q:read(q:histogram(x, { bins = 2 })):totable())
    assert.equal(count - 4, q:reduce("argmax", q:sort(x, { into = sums })))
  end)
end)
