local cl = require "lucl"
local core = require "lucl.core"
local mutate = require "spec.fuzz.mutate"
local support = require "spec.support"

local random, pick = math.random, mutate.pick

-- A struct in one of the ways that people write them, and the path to each number in it.
local function random_struct(name, earlier)
  local members, paths = {}, {}
  for i = 1, random(4) do
    local inner = earlier[1] and random(4) == 1 and pick(earlier)
    local spelled = inner and inner.spelled
      or pick { "char", "unsigned short", "int", "float", "long", "real", "uchar3" }
    local field, length =
      pick { "f" .. i, "f" .. i, ({ "step", "length", "min", "x" })[i] }, random(3) == 1 and random(3)
    local note = pick { "", " /* int hidden; */", " // }\n", "\n#if 0\nint absent;\n#endif\n" }
    members[i] = ("%s %s%s;%s"):format(spelled, field, length and ("[%d]"):format(length) or "", note)
    for _, rest in ipairs(inner and inner.paths or { spelled == "uchar3" and ".z" or "" }) do
      paths[#paths + 1] = ("." .. field) .. (length and ("[%d]"):format(length - 1) or "") .. rest
    end
  end
  local attribute = pick { "", "", "__attribute__((packed))", "__attribute__((aligned(32)))", "PACKED" }
  local body, is_typedef = table.concat(members, " "), random(2) == 1
  return {
    text = is_typedef and ("typedef struct %s { %s } %s;"):format(attribute, body, name)
      or ("struct %s { %s } %s;"):format(name, body, attribute),
    spelled = is_typedef and name or "struct " .. name,
    paths = paths,
  }
end

local function random_program()
  local structs, lines = {}, { "#define PACKED __attribute__((packed))", "typedef short real;" }
  for i = 1, random(3) do
    structs[i] = random_struct("S" .. i, structs)
    lines[#lines + 1] = structs[i].text
  end
  local outermost = structs[#structs]
  lines[#lines + 1] = ("kernel void mark(global %s *s) {"):format(outermost.spelled)
  for i, path in ipairs(outermost.paths) do
    lines[#lines + 1] = ("s[1]%s = %d;"):format(path, i)
  end
  return table.concat(lines, "\n") .. "\n}"
end

describe("random input", function()
  it("as structs is read at the offsets where a kernel writes", function()
    local q = support.queue()
    mutate.each(8, random_program, function(text)
      local kernel = q:build(text):kernel()
      local buffer = q:buffer(kernel.args[1].element, 2)
      q:run(kernel, 1, buffer)
      for path, wanted in text:gmatch "\ns%[1%](%S+) = (%d+);" do
        local in_lua = path:gsub("%[(%d)%]", "[%1 + 1]"):gsub("%.z$", "[3]")
        assert(load("return (...)" .. in_lua)(q:read(buffer)[2]) == tonumber(wanted), path)
      end
    end)
  end)

  it("as a stray word among the options is refused", function()
    support.fails(function()
      support.queue():build("", { options = "-w fast" })
    end, "'fast' does not start with a dash")
  end)

  it("as options gives a program or an error", function()
    local q = support.queue()
    local words =
      { "-w", "-g", "-O2", "-x", "cl", "-cl-std=", "-cl-std=CL1.2", "-cl-std=CL9.9", "-", "--", "-cl-", "-s" }
    table.move(
      { "-cl-opt-disable", "-create-library", "-Werror", ("-w "):rep(700), ("x"):rep(3000) },
      1,
      5,
      #words + 1,
      words
    )
    mutate.each(25, function()
      return pick(words) .. " " .. pick(words)
    end, function(options)
      local program, refusal = mutate.attempt(q.build, q, "kernel void k(int x) {}", { options = options })
      assert(program and tostring(program) or refusal:find "option" or refusal:find "cannot build", refusal)
    end)
  end)

  describe("as a saved binary", function()
    local SOURCE = "typedef struct { int a[2]; float b; } S; kernel void k(global S *s, float x) { s->b = x; }"

    it("is refused if one byte differs", function()
      local q = support.queue()
      local saved = q:build(SOURCE):binary()
      mutate.each(300, function()
        local at = random(2) == 1 and random(40) or random(#saved)
        return pick {
          mutate.text({ saved }, { "t", "s" }),
          saved:sub(1, at - 1) .. mutate.text({ "x" }, { "\r\n" }) .. saved:sub(at + 1),
        }
      end, function(bytes)
        local program, refusal = mutate.attempt(q.load_binary, q, bytes)
        assert((program ~= nil) == (bytes == saved))
        assert(program or refusal:find "damaged" or refusal:find "do not come from" or refusal:find "version", refusal)
      end)
    end)

    it("cannot crash the process through its signatures, even with a checksum that fits", function()
      local q = support.queue()
      local saved = q:build(SOURCE):binary()
      local head, start, loaded = saved:sub(1, 16), saved:match ".*()knowledge", 0
      mutate.each(150, function()
        local body = saved:sub(25, start - 1) .. mutate.text({ saved:sub(start) }, { "t\1\0\0\0", "y", "T", "\255" })
        return head .. ("<i8"):pack(core.checksum(body)) .. body
      end, function(bytes)
        local program = mutate.attempt(q.load_binary, q, bytes)
        local ok, kernel = pcall(program and program.kernel, program)
        loaded = loaded + (ok and #tostring(kernel) > 0 and 1 or 0)
        pcall(q.run, q, kernel, 1, cl.scratch(1), "neither fits")
      end)
      assert.is_true(loaded > 0)
    end)
  end)
end)
