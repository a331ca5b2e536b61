local cl = require "lucl"
local json = require "dkjson"
local shapes = require "spec.algorithms.shapes"
local support = require "spec.support"

local TYPES = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double" }
local LENGTHS = support.driver == "oclgrind" and { 0, 1, 1500 } or { 0, 1, 1000, 70001 }
local same = shapes.same

describe("the algorithms #python", function()
  local folder, histograms

  setup(function()
    folder = support.tempdir()
    local arguments = { "spec/algorithms/numpy_peer.py", folder, json.encode(LENGTHS), table.unpack(TYPES) }
    local out, err, code = support.spawn(support.root .. "/build/peers/bin/python", arguments)
    assert.equal(0, code, err)
    histograms = json.decode(out)
  end)

  local function check(q, name, length)
    local function load(label)
      return cl.load(("%s/%s.%d.%s.npy"):format(folder, name, length, label))
    end
    local plain, wild, indices = load "plain", load "wild", cl.array("long", length):iota(0)
    local sorted, order = q:sort(wild, { values = indices })
    assert.is_true(load("sorted"):bytes() == sorted:bytes())
    same(load "order", order)
    same(load "falling", select(2, q:sort(wild, { values = indices, descending = true })))
    same(load "kept", q:select("x", "x > 1", { x = wild }))
    same(load "min", q:scan("min", wild))
    same(load "max", q:scan("max", wild))
    same(load "auto", q:histogram(length > 1 and plain or cl.array(name, 0), { bins = 13 }))
    local sums = q:scan("sum", plain)
    if name == "half" or name == "float" or name == "double" then
      assert(cl.allclose(sums, load "sum", { rtol = 0, atol = name == "double" and 1e-10 or 2e-4 }))
    else
      assert.equal(load "sum", sums)
    end
    if length == 0 then return end
    local places = { q:reduce("argmin", plain), q:reduce("argmax", plain), q:reduce("argmin", wild) }
    places[4] = q:reduce("argmax", wild)
    same(load "places", places)
  end

  for _, name in ipairs(TYPES) do
    it("give NumPy's results for " .. name, function()
      for _, length in ipairs(LENGTHS) do
        check(support.queue(), name, length)
      end
    end)

    it("put each " .. name .. " beside an edge in NumPy's bin", function()
      for number, range in ipairs(histograms[name]) do
        local path = ("%s/%s.%d.%%s.npy"):format(folder, name, number)
        local options = { bins = range[1], min = range[2], max = range[3] }
        same(cl.load(path:format "counts"), support.queue():histogram(cl.load(path:format "binned"), options))
      end
    end)
  end
end)
