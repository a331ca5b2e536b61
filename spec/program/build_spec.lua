local cl = require "lucl"
local source = require "lucl.source"
local support = require "spec.support"
local uv = require "luv"
local fails, write = support.fails, support.write

local function result_of(program, element)
  local q = support.queue()
  local out = q:buffer(element or "int", 4)
  q:run(program:kernel(), 1, out)
  return q:read(out):totable()
end

describe("a build", function()
  local q, folder
  before_each(function()
    q, folder = support.queue(), support.tempdir() .. "/my kernel's folder"
    uv.fs_mkdir(folder, 448)
    uv.fs_mkdir(folder .. "/more headers", 448)
  end)

  it("keeps the names of kernels and parameters that are also those of built-in functions", function()
    local program = q:build "kernel void step(global int *length) { *length = 3; }"
    assert.equal("program: step", tostring(program))
    assert.equal("kernel step(global int* length)", tostring(program:kernel "step"))
    assert.equal(3, result_of(q:load_binary(program:binary()))[1])
  end)

  it("with -w keeps its lines, and leaves later builds their warnings and expressions their checks", function()
    if support.driver == "oclgrind" or support.driver == "rusticl" then return pending "-w changes no log there" end
    local said, problem = support.script [[
      local NOW = os.time() -- NVIDIA gives no log for a text that it has cached
      local q = require("lucl").queue()
      local function text(body) return "kernel void k(global int *x) {\n" .. body .. "\n} // " .. NOW end
      local quiet = q:build(text "x[0] = __LINE__; x[1] == 1;", { options = "-w" })
      local x = q:buffer("int", 2)
      q:run(q:load_binary(quiet:binary()):kernel(), 1, x)
      q:bench { kernel = quiet:kernel(), range = 1, args = { x }, samples = 3 }
      local _, failure = pcall(q.build, q, text "oops;", { options = "-w" })
      local _, refusal = pcall(q.compute, q, "0.5f * (x / " .. NOW .. ")", { x = x })
      print(q:read(x)[1], quiet.log:match "unused", tostring(failure):match "source:%d+",
        q:build(text "x[1] == 2;").log:match "unused", tostring(refusal):match "divides integers")
    ]]
    assert.equal("2\tnil\tsource:2\tunused\tdivides integers\n", said, problem)
  end)

  it("takes a BOM, CRLF and Latin-1, with headers beside it and in folders with spaces", function()
    write(
      folder .. "/near.h",
      '\239\187\191#pragma once\r\n#include "far.h"\r\nint near_value(void) { return \\\r\n FAR + 1; } // caf\233'
    )
    write(folder .. "/more headers/far.h", '#ifndef FAR\n#include "../near.h"\n#define FAR 20\n#endif')
    local path = write(
      folder .. "/main.cl",
      table.concat({
        "\239\187\191/* gr\246\223e",
        '#include "absent.h" */',
        '#include "near.h"',
        "  # include <near.h> /* again,",
        "   on two lines */",
        "#if 0",
        '#include "absent.h"',
        '#include "near.h"',
        "#endif",
        "kernel void get(global int *out) { out[0] = near_value(); out[1] = __LINE__; }",
      }, "\r\n")
    )
    assert.same({ 21, 10, 0, 0 }, result_of(q:build_file(path, { include = folder .. "/more headers" })))
    assert.equal(21, result_of(q:build_file(path, { options = ('-I "%s/more headers"'):format(folder) }))[1])
  end)

  it("keeps each define's kind and text", function()
    local program = q:build(
      "kernel void get(global float4 *out) { TYPE u = SUM; *out = (float4)(1 / REAL, 1 / WHOLE, u, TWICE(ON)); }",
      {
        defines = { REAL = 16.0, WHOLE = 16, TYPE = "unsigned int", ON = true, ["TWICE(x)"] = "(2 * (x))" },
        options = "-D 'SUM=(1 + 2)' -cl-mad-enable",
      }
    )
    assert.same({ 0.0625, 0, 3, 2 }, result_of(program, "float"))
  end)

  it("gives the file, line and source line of an error", function()
    write(folder .. "/bad.h", "\n\nint broken(void) { return in_header; }\n")
    local path = write(
      folder .. "/main.cl",
      '// one\r\n#include "bad.h"\r\nkernel void k(global int *x) {\r\n  x[0] = in_source;\r\n}\r\n'
    )
    local err = fails(function()
      q:build_file(path, { defines = { A = 1, B = 2 } })
    end, folder .. "/bad.h:3:", "{ return in_header; }", path .. ":4:", "  x[0] = in_source;")
    assert.same({ -11, "clBuildProgram" }, { err.code, err.call })
    assert.truthy(err.log:find(path .. ":4:", 1, true))
  end)

  it("says where a define replaced a name that the source declares", function()
    fails(function()
      q:build("kernel void k(global int *x, int chunk) { *x = chunk; }", { defines = { chunk = 4 } })
    end, "the define chunk replaced this name with 4")
  end)

  it("adds the options that a table of defines carries", function()
    local defines = { "-DB=20 -cl-mad-enable", A = 1 }
    local program =
      q:build("kernel void k(global int *x) { *x = A + B + C; }", { defines = defines, options = { "-DC=300" } })
    assert.same({ 321, "-cl-mad-enable" }, { result_of(program)[1], program.flags })
  end)

  it("points into the script for a source that is a string there", function()
    local line = debug.getinfo(1, "l").currentline
    fails(function()
      q:build [[
        kernel void k(global int *x) {
          x[0] = missing_name;
        }]]
    end, "source:2:", ("build_spec.lua:%d)"):format(line + 4))
  end)

  it("says what is wrong with a file, an option or a kernel's name", function()
    local program = q:build "kernel void first(global int *x) {} kernel void second(global int *x) {}"
    assert.equal(2, #program:kernels())
    for text, call in pairs {
      ["absent.cl"] = { q.build_file, q, "absent.cl" },
      ["directory"] = { q.build_file, q, folder },
      ["UTF-16"] = { q.build_file, q, write(folder .. "/wide.cl", "\255\254k\0") },
      ["use build_file"] = { q.build, q, "main.cl" },
      ["absent.h"] = { q.build, q, '#include "absent.h"' },
      ["did you mean 'defines'"] = { q.build, q, "", { define = {} } },
      ["-no-such-option"] = { q.build, q, "kernel void k() {}", { options = "-no-such-option" } },
      ["name one of"] = { program.kernel, program },
      ["did you mean 'second'"] = { program.kernel, program, "secnod" },
    } do
      fails(function()
        call[1](table.unpack(call, 2))
      end, text)
    end
  end)

  it("compiles and links apart, with headers as text", function()
    local headers = { ["twice.h"] = "#if 1\ntypedef int number;\n#endif\nnumber twice(number);" }
    local library = q:compile('#include "twice.h"\nnumber twice(number x) { return 2 * x; }', { headers = headers })
    local main =
      q:compile('#include "twice.h"\nkernel void get(global number *out) { *out = twice(21); }', { headers = headers })
    fails(function()
      main:kernel()
    end, "link it")
    local program = q:link { library, main }
    assert.equal(42, result_of(program)[1])
    assert.equal("int", program:type "number")
    assert.equal(42, result_of(q:link { q:link({ library }, { library = true }), main })[1])
  end)

  it("saves a binary with its signature, and refuses a damaged one", function()
    local saved = q:build("typedef struct { int a; } box; kernel void get(global box *out) { out->a = 5; }"):binary()
    local program = q:load_binary(saved)
    assert.equal("kernel get(global box* out)", tostring(program:kernel()))
    assert.same({ a = 5 }, result_of(program, program:type "box")[1])
    for _, damaged in ipairs { saved:sub(1, -2), saved:sub(1, 20), saved .. "x", (saved:gsub("\n", "\r\n")) } do
      fails(function()
        q:load_binary(damaged)
      end, "damaged")
    end
    fails(function()
      q:load_binary(program:driver_binary())
    end, "program:binary()")
  end)

  it("serves every device of a context", function()
    local output, errors = support.script(
      [[
      local cl = require "lucl"
      local devices = cl.device().platform.devices
      local context = cl.context(devices)
      local first, last = cl.queue(context), cl.queue { context = context, device = devices[#devices] }
      local add, sum = first:build("kernel void add(global int *x) { *x += 2; }"):kernel(), first:buffer("int", 1)
      local event = last:run(add, { 1, after = first:run(add, 1, sum) }, sum)
      print(context.num_devices == #devices, first:read(sum, { after = event })[1])]],
      { env = { POCL_DEVICES = "pthread pthread" } }
    )
    assert.equal("true\t4\n", output, errors)
    fails(function()
      cl.context { q.device, q.device }
    end, "the same")
  end)
end)

describe("a source's text #driverless", function()
  it("keeps a define on its own line", function()
    for _, defines in ipairs { { A = "1\n#error" }, { A = "1 \\" }, { A = "/* 1" }, { ["A -DB"] = 1 }, { A = {} } } do
      fails(function()
        source.resolve("", { defines = defines })
      end, "define")
    end
    fails(function()
      source.resolve("", { options = "-D" })
    end, "needs a value")
  end)

  it("spells every float so that it reads back", function()
    math.randomseed(3)
    for _ = 1, 500 do
      local value = math.random(-999, 999) * 10.0 ^ math.random(-20, 20)
      local back = tonumber(require("lucl.source.flags").define_text("A", value))
      assert.same({ value, "float" }, { back, math.type(back) })
    end
  end)

  it("maps NVIDIA's and PoCL's logs to the same place", function()
    local text = source.resolve(
      '#include "a.h"\nbad line',
      { file = "k.cl", defines = { A = 1 }, headers = { ["a.h"] = "\n\n" } }
    ).text
    local position = select(2, text:match("^(.*)bad line"):gsub("\n", "")) + 1
    for _, raw in ipairs {
      ("<kernel>:%d:5: error: no"):format(position),
      "error: k.cl:2:5 <Spelling=defines:1:9>: no",
    } do
      local _, found = require("lucl.program.build_log").read(raw, text)
      assert.same({
        { place = { file = "k.cl", number = 2, text = "bad line" }, column = 5, severity = "error", message = "no" },
      }, found)
    end
  end)
end)
