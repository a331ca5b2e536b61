-- The calls that the benchmarks time, on floats and ints in buffers. Each ends with its result on the host, or the
-- queue idle. `arrays` is how many of the input's size it must read and write at least, and `check` raises if its
-- result is wrong.
local cl = require "lucl"

return function(q, count)
  local x, y = q:buffer(cl.array("float", count):random(1)), q:buffer(cl.array("float", count):random(2))
  local keys = q:buffer(cl.array("int", count):random(3, -1 << 31, (1 << 31) - 1))
  local same, out = q:compute("x", { x = x }), q:buffer("float", count)
  local indices = q:compute("i", {}, { into = q:buffer("int", count) })
  local function none(text, inputs, elements)
    assert(q:reduce("sum", text, inputs, { count = elements or count }) == 0, text)
  end
  local calls = {}
  local function add(name, role, arrays, run, check)
    local function call(queue)
      local result, second = run(queue)
      if type(result) == "userdata" then queue:finish() end
      return result, second
    end
    table.insert(calls, { name = name, role = role, arrays = arrays, run = call, check = check or assert })
  end

  add("sum", "reduce", 1, function(queue)
    return queue:reduce("sum", x)
  end, function(sum)
    assert(math.abs(sum - count / 2) < 2 * math.sqrt(count))
  end)
  add("2*x + y*y", "compute", 3, function(queue)
    return queue:compute("2*x + y*y", { x = x, y = y }, { into = out })
  end)
  add("allclose", "allclose", 2, function(queue)
    return queue:allclose(x, same)
  end)
  add("argmin", "reduce", 1, function(queue)
    return queue:reduce("argmin", x)
  end, function(index)
    local least = q:read(x, { first = index, count = 1 })[1]
    none("x < least || x == least && i < first", { x = x, least = least, first = index - 1 })
  end)
  add("scan", "scan", 2, function(queue)
    return queue:scan("sum", x)
  end, function(sums)
    none("i > 0 && fabs(s[i] - s[i - 1] - x) > 1e-6f * s[i]", { s = cl.whole(sums), x = x })
    assert(math.abs(q:read(sums, { first = count })[1] / q:reduce("sum", x) - 1) < 1e-6)
  end)
  add("select", "select", 1.5, function(queue)
    return queue:select("x", "x > t", { x = x, t = 0.5 })
  end, function(kept)
    local places = q:scan("sum", "x > 0.5f", { x = x }, { exclusive = true })
    assert(#kept == q:reduce("sum", "x > 0.5f", { x = x }))
    none("x > 0.5f && kept[place] != x", { x = x, kept = cl.whole(kept), place = places })
  end)
  add("histogram", "histogram", 1, function(queue)
    return queue:histogram(x, { bins = 256, min = 0, max = 1 })
  end, function(counts)
    counts = q:read(counts)
    assert(counts:sum() == count and counts[8] == q:reduce("sum", "(int)(256 * x) == 7", { x = x }))
  end)
  add("sort", "sort", 2, function(queue)
    return queue:sort(keys)
  end, function(sorted)
    none("k[i] > k[i + 1]", { k = cl.whole(sorted) }, count - 1)
    assert(q:reduce("sum", sorted) == q:reduce("sum", keys))
  end)
  add("sort with values", "sort", 4, function(queue)
    return queue:sort(keys, { values = indices })
  end, function(sorted, moved)
    none(
      "k[i] > k[i + 1] || k[i] == k[i + 1] && v[i] >= v[i + 1]",
      { k = cl.whole(sorted), v = cl.whole(moved) },
      count - 1
    )
    none("keys[v] != k", { keys = cl.whole(keys), k = sorted, v = moved })
  end)
  return calls
end
