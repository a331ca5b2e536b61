-- Made-up results whose right answers are known.
local results = require "lucl.results"

local samples = {}

samples.HOSTILE = "</script><img src=x onerror=document.title='owned'>|*&\"<!--"

function samples.row(params, median, more)
  local row = { params = params, status = "ok", median = median, ci = { median * 0.99, median * 1.01 }, samples = 30 }
  for name, value in pairs(more or {}) do
    row[name] = value
  end
  return row
end

function samples.device(name, driver)
  return { name = name, platform = "Platform", driver = driver or "1.0", type = "gpu" }
end

-- TILE=16 wins at n=512 and TILE=32 at n=2048, with WORK=2 and FAST=true; FAST=false ties. TILE=64 fails.
-- `slow(params)` may give a factor for a row's time.
function samples.gemm(slow)
  local rows = {}
  for _, n in ipairs { 512, 2048 } do
    for _, tile in ipairs { 8, 16, 32, 64 } do
      for _, work in ipairs { 1, 2 } do
        for _, fast in ipairs { false, true } do
          local params = { n = n, TILE = tile, WORK = work, FAST = fast }
          local misfit = math.abs(math.log(tile / (n == 512 and 16 or 32), 2))
          local median = 1e-4 * (n / 512) ^ 3 * (1 + misfit) * (work == 2 and 1 or 1.25) * (fast and 1 or 1.01)
          local more =
            { flops = 2 * n ^ 3, bytes = 12 * n * n, elapsed = #rows + 1, metrics = { registers = tile + work } }
          local row = samples.row(params, median * (slow and slow(params) or 1), more)
          if tile == 64 then
            local message = work == 1 and ("gemm.cl:%d: too much local memory\n  second line"):format(n) or "c[3] is 0"
            row = { params = params, status = work == 1 and "build" or "wrong", message = message, elapsed = #rows + 1 }
          end
          rows[#rows + 1] = row
        end
      end
    end
  end
  return results.new {
    name = "gemm",
    params = { "FAST", "TILE", "WORK" },
    axes = { "n" },
    metrics = { "registers" },
    devices = { samples.device "Card A" },
    source = { file = "gemm.cl", digest = "0123abcd" },
    baseline = { TILE = 8, WORK = 1, FAST = true },
    verified = "expect",
    strategy = "grid",
    stopped = "complete",
    elapsed = 32,
    rows = rows,
  }
end

-- A=1, 2 and 4 are unbeaten on both time and error.
function samples.errors()
  local rows = {}
  for a, ulps in ipairs { 8192, 2, 16, 0 } do
    local off = { absolute = ulps * 2 ^ -23, relative = ulps * 2 ^ -23, ulps = ulps }
    rows[a] = samples.row({ A = a }, a * 1e-3, { error = off, metrics = { psnr = 10 * a } })
  end
  return results.new { rows = rows }
end

-- A=1, 2 and 4 are unbeaten on both time and energy, and A=3 ran beside other work.
function samples.energies()
  local rows = {}
  for a, joules in ipairs { 0.5, 0.3, 0.4, 0.2, 0.2 } do
    local more = { energy = joules, energy_ci = { joules * 0.98, joules * 1.02 }, power = joules / a * 1e3 }
    more.sensors = { clock = 1.4e9 + a * 1e8, temperature = 50, throttled = false }
    more.warnings = a == 3 and { { kind = "shared", message = "launches waited" } } or nil
    rows[a] = samples.row({ A = a }, a * 1e-3, more)
  end
  local objective = { name = "energy", goal = "minimize" }
  return results.new { name = "k", rows = rows, objective = objective, devices = { samples.device "Card A" } }
end

-- Every text that a user or a driver supplies is an attack on the file that holds it.
function samples.hostile()
  local bad = samples.HOSTILE
  local more = { metrics = { [bad .. "m"] = bad }, warnings = { { kind = bad, message = bad } } }
  return results.new {
    name = "=" .. bad,
    devices = { { name = "@" .. bad, platform = bad, driver = bad } },
    source = { file = bad, digest = bad, options = bad },
    notes = { bad },
    rows = {
      samples.row({ [bad] = "=1+1", X = -1 }, 1e-3, more),
      samples.row({ [bad] = bad, X = 2 }, 2e-3),
      { params = { [bad] = " +cmd", X = 3 }, status = "build", message = "-" .. bad .. "\r\n\27[2J\255\0end" },
    },
  }
end

function samples.bench(name, median, more)
  local times = {}
  for i = 1, 101 do
    times[i] = median * (1 + (i * 37 % 101 - 50) / 5000)
  end
  local bench = samples.row(nil, median, more)
  bench.kind, bench.name, bench.device, bench.status = "bench", name, samples.device "Card A", nil
  bench.samples, bench.min, bench.mean, bench.overhead, bench.net = times, median * 0.99, median, 5e-6, median - 5e-6
  bench.bytes, bench.flops, bench.bandwidth, bench.throughput = 12e6, 2e6, 12e6 / median, 2e6 / median
  bench.mode, bench.cache, bench.warnings = "single", "hot", bench.warnings or {}
  return bench
end

function samples.comparison(second)
  return {
    kind = "compare",
    samples.bench("plain", 1e-4, { ratio = 1, ratio_ci = { 1, 1 }, verdict = "same" }),
    samples.bench("tiled", second or 5e-5, { ratio = 0.5, ratio_ci = { 0.49, 0.51 }, verdict = "faster" }),
  }
end

-- Rows of six parameters, of which A matters most. Row 12,346 is the best, and every 50th fails.
function samples.large(count)
  local rows = {}
  for i = 0, count - 1 do
    local params =
      { A = i % 10, B = i // 10 % 10, C = i // 100 % 5, D = i // 500 % 4, E = i // 2000 % 2, F = i // 4000 }
    local median = i == 12345 and 1e-4 or 1e-3 * (1 + params.A + params.B / 4 + i * 7919 % 1000 / 1000)
    rows[i + 1] = samples.row(params, median, { elapsed = i / 10, flops = 1e9, bytes = 1e8 * (1 + params.C) })
    if i % 50 == 49 then
      rows[i + 1] = { params = params, status = "launch", message = "refused " .. i, elapsed = i / 10 }
    end
  end
  return results.new { name = "large", devices = { samples.device "Card A" }, rows = rows }
end

return samples
