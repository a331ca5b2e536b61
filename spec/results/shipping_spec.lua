-- What cl.tuned, the flags and the headers hand out must be what a sweep verified.
local cl = require "lucl"
local kit = require "spec.sweep.kit"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local OLD = support.root .. "/spec/released/stored/oclgrind-6314df9/"
local ENDINGS = { ".json", ".csv", ".t4.json" }

local function refuses(arguments, ...)
  support.fails(function()
    cl.tuned(table.unpack(arguments, 1, 4))
  end, ...)
end

-- The results, and the same saved in each format.
local function in_every_form(sweep, journal)
  local forms, folder = { sweep, journal }, support.tempdir()
  for _, ending in ipairs(ENDINGS) do
    table.insert(forms, sweep:save(folder .. "/saved" .. ending))
  end
  return forms
end

local function output_of(source, settings)
  local q = support.queue()
  local y = q:buffer("int", 1)
  q:run(q:build(source, settings):kernel(), 1, y)
  return q:read(y)[1]
end

describe("a shipped winner #timer", function()
  it("has the computed defines and the options that it was verified with", function()
    local source = [[
      #ifndef SCALE
      #define SCALE 1
      #endif
      kernel void k(global int *y) {
        *y = SCALE * PAD + EXTRA + 4 / HALVES * 8;
      #ifdef __FAST_RELAXED_MATH__
        *y += 1000;
      #endif
      }]]
    local journal = support.tempdir() .. "/k.jsonl"
    local sweep = kit.quickly {
      source = source,
      params = { PAD = { 2 } },
      defines = function(p)
        return { SCALE = 10 // p.PAD, HALVES = 8.0 }
      end,
      options = "-DEXTRA=100 -cl-fast-relaxed-math",
      range = 1,
      args = { cl.array("int", 1) },
      verify = function(_, outputs)
        return outputs.y[1] % 1000 == 114
      end,
      journal = journal,
    }
    local flags = "-DPAD=2 -DEXTRA=100 -DHALVES=8.0 -DSCALE=5 -cl-fast-relaxed-math"
    assert.equal(output_of(source, { options = flags }), output_of(source, { defines = cl.tuned(journal) }))
    local copied = require("lucl.tables").copy((cl.tuned(journal)))
    assert.equal(output_of(source, { options = flags }), output_of(source, { defines = copied }))
    local again = kit.quickly { source = source, defines = copied, range = 1, args = { cl.array("int", 1) } }
    assert.equal("-cl-fast-relaxed-math", again.best.options)
    for _, form in ipairs(in_every_form(sweep, journal)) do
      if type(form) == "string" and not form:find "csv$" then -- as jq saves it
        support.write(form, (support.read(form):gsub("(%d)%.0([],}])", "%1%2")))
      end
      assert.equal(flags .. "\n", report.render(type(form) == "string" and cl.results(form) or form, "defines"))
    end
  end)

  it("keeps an integer that another program has saved with a point #driverless", function()
    local sweep = results.new { rows = { samples.row({ K = 2, F = 2.0 }, 1) } }
    for _, ending in ipairs { ".json", ".t4.json" } do
      local path = sweep:save(support.tempdir() .. "/a" .. ending)
      support.write(path, (support.read(path):gsub('"K":2', "%0.0")))
      assert.equal("-DF=2.0 -DK=2\n", report.render(cl.results(path), "defines"))
    end
  end)

  it("is of one step, where a pipeline's steps were compiled differently", function()
    local y = cl.array("int", 1)
    local own = "kernel void k(global int *y) { *y = *y * 10 + OWN; }"
    local function sweep(second)
      return kit.quickly {
        source = "kernel void k(global int *y) { *y = *y * 10 + TILE; }",
        params = { A = { 1 }, B = { 2 } },
        pipeline = function(p)
          return {
            { range = 1, args = { y }, defines = { TILE = p.A } },
            { range = 1, args = { y }, defines = { [second] = p.B }, source = second == "OWN" and own or nil },
          }
        end,
        expect = { { 12 } },
      }
    end
    for _, form in ipairs(in_every_form(sweep "TILE")) do
      refuses({ form }, "different defines or options", "{ step = 1 }")
      refuses({ form, nil, nil, { step = 3 } }, "from 1 to 2")
      assert.same({ A = 1, B = 2, TILE = 2 }, (cl.tuned(form, nil, nil, { step = 2 })))
    end
    assert.same({ A = 1, B = 2, TILE = 1, OWN = 2 }, (cl.tuned(sweep "OWN")))
  end)

  it("is not that of a nearby size where a constraint depends on the size, unless asked", function()
    local journal = support.tempdir() .. "/k.jsonl"
    local sweep = kit.quickly {
      source = "kernel void k(global int *y) { *y = 1; }",
      params = { EACH = { 4 } },
      axes = { n = { 64 }, m = { 8 } },
      where = function(p)
        return p.n % p.EACH == 0
      end,
      range = 1,
      args = { cl.array("int", 1) },
      expect = { { 1 } },
      journal = journal,
    }
    for _, form in ipairs(in_every_form(sweep, journal)) do
      refuses({ form, nil, { n = 66 } }, "did not measure n=66", "depend", "nearest = true")
      assert.equal(4, cl.tuned(form, nil, { n = 66 }, { nearest = true }).EACH)
      assert.equal(4, cl.tuned(form, nil, { n = 64.0, m = 9 }).EACH)
    end
  end)

  it("ships no winner for a size that its range would round down", function()
    local journal = support.tempdir() .. "/j.jsonl"
    local sweep = require("spec.sweep.kit").quickly {
      source = "kernel void k(global int *y) { *y = 1; }",
      params = { EACH = { 4 } },
      axes = { n = { 8, 64 } },
      range = function(p)
        return p.n // p.EACH
      end,
      args = { cl.array("int", 1) },
      expect = { { 1 } },
      journal = journal,
    }
    for _, form in ipairs(in_every_form(sweep, journal)) do
      refuses({ form, nil, { n = 66 } }, "did not measure n=66")
      assert.equal(4, cl.tuned(form, nil, { n = 68 }).EACH)
    end
    assert.matches("TUNED_n % 4 == 0", report.render(sweep, "header", { every_size = true }), 1, true)
  end)
end)

describe("#driverless the axes on which a winner depends", function()
  local function exact_axes(more)
    local sweep = { source = "", range = 1, params = { A = { 1, 2, 3 } }, axes = { m = { 1 }, n = { 4, 8 } } }
    for name, value in pairs(more) do
      sweep[name] = value or nil
    end
    return table.concat(require "lucl.sweep.exact_axes"(require("lucl.sweep.definition").new(sweep)), " ")
  end

  -- stylua: ignore
  it("are those that where reads, or that decide what is compiled", function()
    local function sized(p) return p.A == 3 and { N = p.n } or {} end
    assert.equal("", exact_axes { where = function(p) return p.A > 1 end, range = function(p) return p.n end })
    assert.equal("", exact_axes { defines = function(p) return { B = p.A } end })
    assert.equal("n", exact_axes { where = { function(p) return p.A < 3 or p.n > 4 end } })
    assert.equal("m n", exact_axes { where = function(p) return pairs(p) ~= nil end })
    assert.equal("n", exact_axes { defines = sized })
    assert.equal("m", exact_axes { source = function(p) return tostring(p.m) end })
    assert.equal("n", exact_axes { range = false, pipeline = { { range = 1, defines = sized } } })
    assert.equal("", exact_axes { range = false, pipeline = function(p) return { { range = p.n } } end })
    local function computed(p) return { { range = 1, defines = { N = p.n } } } end
    assert.equal("m n", exact_axes { range = false, pipeline = computed })
  end)

  it("include one along which its configuration fails", function()
    local rows = { samples.row({ A = 1, n = 4 }, 1), { params = { A = 1, n = 64 }, status = "wrong" } }
    refuses({ results.new { rows = rows, axes = { "n" } }, nil, { n = 5 } }, "did not measure n=5")
  end)

  it("make a header for every size choose by equality", function()
    local sweep = samples.gemm()
    sweep.exact_axes = { "n" }
    local header = report.render(sweep, "header", { every_size = true })
    assert.matches("\n#if TUNED_n == 512 .*\n#elif TUNED_n == 2048 .*\n#else\n#error", header)
    assert.matches("\n#if TUNED_n < 1024 ", report.render(sweep, "header", { every_size = true, nearest = true }))
  end)
end)

describe("#driverless a file of lucl 0.1", function()
  it("opens whole, and ships only the sizes that it measured", function()
    for _, name in ipairs { "scale.jsonl", "scale.json", "scale.csv", "scale.t4.json" } do
      local sweep = cl.results(OLD .. name)
      assert.same({ ok = 8, build = 2, wrong = 2 }, sweep.counts)
      assert.equal(32, cl.tuned(sweep, nil, { n = 192 }).PRECISION)
      for _, form in ipairs(in_every_form(sweep)) do
        refuses({ form, nil, { n = 200 } }, "may depend on n")
      end
    end
  end)

  it("ships no winner that nothing checked, or that passed a void check", function()
    for name, why in pairs { unchecked = "nothing checked its outputs", untouched = "a wrong kernel could pass" } do
      local sweep = cl.results(OLD .. name .. ".jsonl")
      assert.is_table(sweep.best)
      for _, form in ipairs(in_every_form(sweep)) do
        refuses({ form }, why)
      end
      support.fails(function()
        report.render(sweep, "header")
      end, why)
    end
  end)

  it("has no winner at a size without rows, unless the sweep may not have reached it", function()
    local function ruled_out(stopped)
      local fields = { rows = { samples.row({ A = 8, n = 64 }, 1) }, axes = { "n" }, values = { n = { 64, 4 } } }
      fields.started, fields.stopped = "2020-01-01T00:00:00Z", stopped
      return require("lucl.results.migrate").sweep(fields).ruled_out
    end
    assert.same({ { { n = 4 } }, { { n = 4 } } }, { ruled_out "complete", ruled_out "count" })
    assert.is_nil(ruled_out "seconds")
  end)
end)
