-- Random trees of headers, built through lucl and by the driver alone.
local core = require "lucl.core"
local helpers = require "spec.program.support"
local mutate = require "spec.fuzz.mutate"
local support = require "spec.support"

local random, pick = math.random, mutate.pick

local HEADERS = 5
local MACROS = [[
#define Q_(x) #x
#define Q(x) Q_(x)
#define CAT_(a, b) a ## b
#define CAT(a, b) CAT_(a, b)
#define SECOND(a, ...) __VA_ARGS__
#define APPLY(f, x) f(x)
]]

-- Lines that name only later headers, so that nothing includes itself. Each line of code adds a digit to a hash.
local function random_lines(first, depth)
  local lines = {}
  for _ = 1, random(4) do
    local n, name = random(first, HEADERS), pick { "N", "M" } .. first
    local target = pick {
      ('"h%d.h"'):format(n),
      ("<h%d.h>"):format(n),
      ('"sub/h%d.h"'):format(n),
      ("Q(CAT(h, %s).h)"):format(name),
      ("APPLY(Q, SECOND(0, sub/CAT(h, %s).h))"):format(name),
      ("H%d"):format(first),
    }
    local forms = {
      ("STEP(%d + __LINE__)"):format(random(100)),
      ("#undef %s\n#define %s %d"):format(name, name, n),
      ("#undef H%d\n#define H%d <CAT(h, %s).h>"):format(first, first, name),
      "#define FLAG" .. random(3),
      "#undef FLAG" .. random(3),
      ("  # include %s /* why */"):format(target),
      "#include " .. target,
    }
    if first == HEADERS and depth > 0 or first > HEADERS then forms = { forms[1], forms[4] } end
    if depth < 2 and random(3) == 1 then
      local condition = pick { "0", "1", "defined FLAG" .. random(3), name .. " % 2", '__has_include("absent.h")' }
      condition = pick { condition, condition, ("__has_include(%s)"):format(target) }
      local branches = { condition, random_lines(first, depth + 1), random_lines(first, depth + 1) }
      forms = { ("#if %s\n%s\n#else\n%s\n#endif"):format(table.unpack(branches)) }
    end
    lines[#lines + 1] = pick(forms)
  end
  return table.concat(lines, "\n")
end

local function random_tree()
  local files, main = {}, { MACROS }
  for i = 1, HEADERS do
    main[#main + 1] = ('#define N%d %d\n#define M%d %d\n#define H%d "h%d.h"'):format(i, i, i, HEADERS, i, i)
    for _, folder in ipairs { "", "sub/" } do
      local body = i < HEADERS and random_lines(i + 1, 0) or ("STEP(%d)"):format(random(100))
      local guard = ("G%d%d"):format(i, #folder)
      files[("%sh%d.h"):format(folder, i)] =
        pick { body, "#pragma once\n" .. body, ("#ifndef %s\n#define %s\n%s\n#endif"):format(guard, guard, body) }
    end
  end
  main[#main + 1] = "#define STEP(n) hash = hash * 31 + n;\nkernel void k(global uint *out) { uint hash = 1;"
  main[#main + 1] = random_lines(1, 0) .. '\n#include "h1.h"\nSTEP(__LINE__) *out = hash; }'
  return setmetatable({ files = files, main = table.concat(main, "\n") }, {
    __tostring = function(tree)
      return tree.main
    end,
  })
end

describe("a random tree of headers #slow", function()
  it("gives what the driver alone gives", function()
    local q = support.queue()
    local function hash_of(kernel)
      local out = q:buffer("uint", 1)
      q:run(kernel, 1, out)
      return q:read(out)[1]
    end
    mutate.each(support.driver == "oclgrind" and 60 or 4, random_tree, function(tree)
      local options = "-I " .. helpers.folder(tree.files)
      local plain <close>, code = core.build_source(q.context, q.device, options, tree.main)
      assert(code == 0, plain.build_log)
      local kernel = core.new_kernel(plain, "k", false)
      core.set_signature(kernel, { { kind = "global", name = "out", declared = "global uint*", base = "uint" } })
      assert.equal(hash_of(kernel), hash_of(q:build(tree.main, { options = options }):kernel()))
    end)
  end)
end)
