local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

describe("a sweep in workers, with a journal and the strategy", function()
  local function backwards(space, evaluate)
    for i = #space, 1, -1 do
      evaluate(space:point(i))
    end
  end

  for _, strategy in ipairs { "auto", "genetic", "anneal", backwards } do
    local name = strategy == backwards and "of a user" or strategy
    local tag = strategy == "auto" and "" or " #slow"
    it(name .. " keeps its rows as the budget grows past the space, and runs each valid point once" .. tag, function()
      local path = support.tempdir() .. "/j.jsonl"
      local function run(count)
        return cl.sweep(kit.sweep(nil, {
          params = { HOW = { "good", "wrong" }, A = { 1, 2, 3 }, B = { 1, 2, 3 } },
          where = function(p)
            return p.A ~= p.B
          end,
          strategy = strategy,
          budget = { count = count },
          journal = path,
        }))
      end

      local before = 0
      for _, count in ipairs { 4, 10, 100 } do
        local seen, resumed, rows = {}, 0, run(count).rows
        for _, row in ipairs(rows) do
          local p = row.params
          local key = p.HOW .. p.A .. p.B
          assert(p.A ~= p.B and not seen[key], key)
          assert.equal(p.HOW == "good" and "ok" or "wrong", row.status)
          seen[key], resumed = true, resumed + (row.resumed and 1 or 0)
        end
        assert.same({ math.min(count, 12), before }, { #rows, resumed })
        before = #rows
      end
      assert.equal(12, #kit.records(path, "row"))
    end)
  end
end)
