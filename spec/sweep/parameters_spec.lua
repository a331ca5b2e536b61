local Planner = require "lucl.sweep.planner"
local cl = require "lucl"
local definition = require "lucl.sweep.definition"
local kit = require "spec.sweep.kit"
local parameters = require "lucl.sweep.parameters"
local support = require "spec.support"
local tables = require "lucl.tables"

local SOURCE = [[
#ifndef TILE_SIZE
#define TILE_SIZE 1
#endif
kernel void k(global int *y, int extra) { y[0] = TILE_SIZE + extra; }]]

local function sweep(params, more)
  local args = { cl.array("int", 1), 0 }
  return tables.copy({ source = SOURCE, params = params, range = 1, args = args, verify = false }, more or {})
end

local function notes(params, more)
  local defined = definition.new(sweep(params, more))
  return table.concat(parameters.check(defined, Planner.new(defined)), "\n")
end

describe("a parameter", function()
  it("gets no note if it reaches the source, the range or the arguments, however seldom", function()
    local params = { TILE_SIZE = { 1, 2 }, ITEMS = { 1, 2, 3, 4 }, EXTRA = { 0, 1 }, FIXED = { 1 } }
    assert.equal(
      "",
      notes(params, {
        range = function(p)
          return p.ITEMS == 3 and 2 or 1
        end,
        args = function(p)
          return { cl.array("int", 1), p.TILE_SIZE == 2 and p.EXTRA or 0 }
        end,
      })
    )
  end)

  it("gets a note if it changes nothing, with the name that was probably meant", function()
    assert.matches(
      "TILE_SIEZ %(did you mean 'TILE_SIZE'%?%) reaches neither",
      kit.notes(kit.quickly(sweep { TILE_SIEZ = { 1, 2 } }))
    )
    assert.matches("parameter UNROLL reaches neither", notes { UNROLL = { true, false } })
  end)

  it("gets a note where the source names it, but nothing can expand it", function()
    for _, more in ipairs {
      { source = "#ifndef UNROLL\n#define UNROLL 1\n#endif\n" .. SOURCE },
      { source = 'constant char name[] = "\\"UNROLL";\n' .. SOURCE },
      { source = "#define JOIN(U, b) U##b\n" .. SOURCE },
      { source = "#define TWICE (2 * UNROLL)\n#define UNUSED TWICE\n" .. SOURCE },
    } do
      assert.matches("UNROLL reaches neither", notes({ UNROLL = { 1, 2 } }, more))
    end
  end)

  it("gets no note where it is pasted together, or reached through another define", function()
    for _, more in ipairs {
      { source = "#define JOIN(a, b) a##b\nconstant int u = JOIN(UN, ROLL);\n" .. SOURCE },
      { source = "constant int quote = '\"', u = UNROLL, again = '\"';\n" .. SOURCE },
      { defines = { TILE_SIZE = "(2 * UNROLL)" } },
      { source = "#define TWICE (2 * UNROLL)\n#define TILE_SIZE TWICE\n" .. SOURCE },
      { source = "#define PICK(n) STEP_##n\n#define STEP_1 UNROLL\nconstant int u = PICK(1);\n" .. SOURCE },
    } do
      assert.equal("", notes({ UNROLL = { 1, 2 } }, more))
    end
  end)

  it("gets a note if the source only tests whether it is defined", function()
    for _, test in ipairs { "#ifdef FAST", "#if !defined(FAST)" } do
      local more = { source = test .. "\n#endif\n" .. SOURCE }
      assert.matches("FAST only with #ifdef", notes({ FAST = { false, true } }, more))
    end
  end)

  it("is refused if the source redefines it, or defines or options replace it", function()
    for text, more in pairs {
      ["at TILE_SIZE=1: the source redefines"] = { source = "#define TILE_SIZE 4\n" .. SOURCE },
      ["at TILE_SIZE=2: the source redefines"] = {
        source = "#if TILE_SIZE > 1\n#undef TILE_SIZE\n#define TILE_SIZE 1\n#endif\n" .. SOURCE,
      },
      ["also set the parameter TILE_SIZE"] = { options = "-DTILE_SIZE=4" },
      ["never gets its value"] = { defines = { TILE_SIZE = 4 } },
    } do
      support.fails(function()
        kit.quickly(sweep({ TILE_SIZE = { 1, 2 } }, more))
      end, text)
    end
    local table_of_steps = sweep { TILE_SIZE = { 1, 2 } }
    local step = { range = table_of_steps.range, args = table_of_steps.args, defines = { TILE_SIZE = 4 } }
    table_of_steps.pipeline, table_of_steps.range, table_of_steps.args = { step }, nil, nil
    support.fails(function()
      kit.quickly(table_of_steps)
    end, "also set the parameter TILE_SIZE")
  end)

  it("is not refused for another define that the source replaces", function()
    local more = { source = "#undef MODE\n#define MODE 2\nconstant int m = MODE;\n" .. SOURCE, defines = { MODE = 1 } }
    assert.same({ ok = 1 }, kit.quickly(sweep({ TILE_SIZE = { 1 } }, more)).counts)
  end)

  it("gets a note if it is misspelt, though the range uses it", function()
    local function range(p)
      return p.TILE_SIEZ
    end
    assert.matches(
      "never mentions TILE_SIEZ %(did you mean 'TILE_SIZE'",
      notes({ TILE_SIEZ = { 1, 2 } }, { range = range })
    )
  end)
end)

describe("a point of the axes at which where leaves nothing", function()
  it("is named in the results", function()
    local r = kit.quickly {
      source = SOURCE,
      params = { TILE_SIZE = { 8 } },
      axes = { n = { 4, 16 } },
      where = function(p)
        return p.n % p.TILE_SIZE == 0
      end,
      range = 1,
      args = { cl.array("int", 1), 0 },
    }
    assert.matches("rules out every configuration at n=4,", tostring(r))
  end)
end)
