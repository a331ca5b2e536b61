local used_defines = require "lucl.source.used_defines"

describe("the defines that a source sees #driverless", function()
  local function seen(source, defines)
    local names = {}
    for name in pairs(used_defines.select(used_defines.words(source), defines or { TILE_M = 1, N = false })) do
      names[#names + 1] = name
    end
    table.sort(names)
    return table.concat(names, " ")
  end

  it("are those that its code names", function()
    assert.equal("N", seen "int a = N + TILE_MAX; // TILE_M")
    assert.equal("", seen "/* N \n TILE_M */ // \\\n N")
    assert.equal("N TILE_M", seen 'printf("//\\" /*"); N; char c = \'"\'; /* */ TIL\\\nE_M')
  end)

  it("include those that it might paste together, or reach through another", function()
    assert.equal("TILE_M", seen "#define SIZE(d) TILE_##d\nSIZE(M)")
    assert.equal("A B", seen("A", { A = "B + 1", B = 2, C = "A" }))
    assert.equal("N TILE_M", seen "#include UNKNOWN")
  end)
end)
