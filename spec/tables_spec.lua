local tables = require "lucl.tables"

describe("tables #driverless", function()
  it("are copied with the later entries winning", function()
    assert.same({ a = 1, b = 3 }, tables.copy({ a = 1, b = 2 }, { b = 3 }))
  end)

  it("are copied deeply, as plain data", function()
    local original = { list = { 1, { 2 } }, flag = false, call = print }
    local copy = tables.deep_copy(original)
    assert.same({ list = { 1, { 2 } }, flag = false }, copy)
    assert.are_not.equal(original.list, copy.list)
    assert.same({ list = { 1 }, flag = false }, tables.deep_copy(original, 2))
  end)

  it("list their keys in order", function()
    assert.same({ "a", "b", "c" }, tables.sorted_keys(tables.set { "c", "a", "b", "a" }))
  end)
end)
