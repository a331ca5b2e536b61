local index = require "lucl.source.index"
local tables = require "lucl.tables"

describe("a source's index #driverless", function()
  it("leads through macros, and to the names that they can paste together", function()
    local found = index.read [[
      #define PICK(n) STEP_##n
      #define STEP_1 first
      #define STEP_X other
      #define LOOP LOOP PICK
      #if defined(A) || B
      #elifndef C
      #endif]]
    local _, has = index.reach({ "LOOP" }, function(word)
      return found.macros[word] and index.words(found.macros[word].text)
    end, tables.sorted_keys(found.macros))
    assert.same({ true, nil }, { has.first, has.other })
    assert.same({ A = true, C = true }, found.tested)
  end)

  it("finds functions, and none where the braces do not balance", function()
    local code = "int a(void); __attribute__((x)) int b(int n) { { a(); } } struct S { int c; };"
    local functions = index.functions(code)
    assert.same({ 1, { b = true } }, { #functions, functions[1].names })
    assert.same({}, index.functions(code .. "}"))
  end)
end)
