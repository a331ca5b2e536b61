local support = require "spec.support"

-- From the top down. A layer is a folder or a file, and may import itself and what comes after it.
local LUA =
  [[cli repl check profile tune explain rewrite capture launch layer sweep pool worker algorithms compute measure
  sensors search report results array_files init luassert devices program types source drivers statistics random
  serialize json csv_cells files text optional options tables errors core terminal libpng libzip jansson]]
local C = "core optional explain timeline layer search json system memory kernel queue array device base"

-- Loaded on use: report/ prints and saves results, and explain/ counts the bytes and FLOPs that are "auto".
local LATE = { ["results -> report"] = true, ["measure -> explain"] = true, ["worker -> explain"] = true }

-- Every import in a folder's files that does not point down.
local function upward(folder, order, imports_of)
  local ranks, found, count = {}, {}, 0
  for layer in order:gmatch "%S+" do
    count = count + 1
    ranks[layer] = count
  end
  local listing = support.spawn("find", { "-name", "*.lua", "-o", "-name", "*.[ch]" }, { cwd = folder })
  for path, layer in listing:gmatch "%./(([%w_]+)%S*)" do
    for target, late in imports_of(support.read(folder .. "/" .. path), layer) do
      local edge = layer .. " -> " .. target
      local down = ranks[layer] and ranks[target] and ranks[layer] <= ranks[target]
      if not down and not (late and LATE[edge]) then table.insert(found, path .. ": " .. edge) end
    end
  end
  assert.matches("%S", listing)
  return found
end

local function requires(source)
  return coroutine.wrap(function()
    for line in source:gmatch "[^\n]+" do
      for module in line:gsub("^%s*%-%-.*", ""):gmatch 'require[ (]"(lucl[%w_.]*)"' do
        coroutine.yield(module:match "^lucl%.([%w_]+)" or "init", line:find "^%s" ~= nil)
      end
    end
  end)
end

local function includes(source)
  return source:gmatch '#include "[./]*([%w_]+)/'
end

describe("the layers #driverless", function()
  it("import only those below them, in Lua", function()
    assert.same({}, upward("lua/lucl", LUA, requires))
  end)

  it("include only those below them, in C", function()
    assert.same({}, upward("src", C, includes))
  end)
end)
