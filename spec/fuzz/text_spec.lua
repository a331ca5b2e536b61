local comments = require "lucl.source.comments"
local declarations = require "lucl.types.declarations"
local flags = require "lucl.source.flags"
local log = require "lucl.program.build_log"
local mutate = require "spec.fuzz.mutate"
local probe = require "lucl.types.probe"
local source = require "lucl.source"

local function damaged(samples, words)
  return function()
    return mutate.text(samples, words)
  end
end

local function lines_of(text)
  local lines = {}
  for line in (text .. "\n"):gmatch "([^\n]*)\n" do
    lines[#lines + 1] = line
  end
  return lines
end

local SOURCES = {
  [[
#include "a.h"
#define PACKED __attribute__((packed))
typedef struct PACKED Body { float3 at, speed[2][3]; struct { int x; } inner; global char *name; } Body, *Link;
#ifdef WIDE
typedef double real; // it's wide
#else
typedef float real; /* "narrow" */
#endif
union Bits { uint u; float f; }; typedef real Row[4];
kernel void k(global Body *b) { char c = '}'; printf("/* %d {", \
  c); }
]],
  [[
#define NAME "b.h"
#if 0
#include <a.h>
#elif 1
#include NAME
#endif
struct Node { struct Node *next; enum { A, B } tag; int bits : 3; };
]],
}
local HEADERS = { ["a.h"] = '#pragma once\nint a;\n#include "b.h"\nint after;\n', ["b.h"] = '#include "a.h"\nint b;' }
local C_WORDS = { "struct ", "union ", "typedef ", "{", "}", ";", "(", ")", "[", "]", "*", ",", "/*", "*/", "//" }
for _, directive in ipairs { "if 1", "else", "endif", 'include "a.h"', "pragma once", "define real", "include " } do
  C_WORDS[#C_WORDS + 1] = "\n#" .. directive .. "\n"
end

describe("damaged text #driverless", function()
  it("as a build log keeps every line, and quotes only lines of the source", function()
    local text = '#line 1 "defines"\n#define N 1\n#line 1 "k.cl"\nfirst\n\tsecond é\n#line 7 "a.h"\nthird'
    local logs = {
      "error: k.cl:2:9 <Spelling=defines:1:11>: use of 'x'\nwarning: a.h:7:1: unused\nDevice cpu failed to build",
      "<kernel>:5:3: error: expected ';'\n  second\n  ^\nptxas info    : Used 8 registers",
      "input.cl:7:2: fatal error: 'b.h' file not found\r\n1 error generated.",
      "Compilation started\nIn file included from k.cl:1:\na.h:7:3: note: here",
    }
    mutate.each(3000, damaged(logs, { ":", ":1", "k.cl", "error: ", "<kernel>", " <Spelling=" }), function(raw)
      local whole, diagnostics = log.read(raw, text)
      local _, count = raw:gsub("[^\r\n]+", "")
      assert(not raw:find "%S" or #lines_of(whole) == count, "a line was lost")
      for _, diagnostic in ipairs(diagnostics) do
        assert(text:find(diagnostic.place.text, 1, true) and math.type(diagnostic.column) == "integer")
      end
      assert(#log.explain(whole, diagnostics, function() end) < #raw + 1000 * #diagnostics + 1)
    end)
  end)

  it("as declarations gives questions about names that are in it, and marks that keep its lines", function()
    mutate.each(1000, damaged(SOURCES, C_WORDS), function(text)
      assert(#comments.blank(text) == #text)
      local found = declarations.read(text)
      local asked = probe.new(found)
      found:parameter_types()
      for _, name in ipairs(found:names()) do
        assert(name:find "_t$" or text:find(name, 1, true), name)
        for _, spelling in ipairs { name, "struct " .. name } do
          if found.declared[spelling] then asked:ask_declared(spelling) end
        end
      end
      local marked = asked:append_to(text):gsub("#define lucl_branch_%d+\n", ""):gsub("#line %d+\n", "")
      assert(marked:sub(1, #text) == text)
    end)
  end)

  it("as a source is refused, or keeps each line at its number", function()
    mutate.each(2000, damaged(SOURCES, C_WORDS), function(text)
      local resolved, refusal = mutate.attempt(source.resolve, text, { headers = HEADERS, defines = { N = 1 } })
      if not resolved then return assert(refusal:find "zero bytes" or refusal:find "includes may nest", refusal) end
      if resolved.unknown or text:find "#%s*%d" then return end -- a source may number its own lines
      local original = lines_of((text:gsub("\r+\n", "\n"):gsub("\r", "\n")))
      local file, number = nil, 0
      for _, line in ipairs(lines_of(resolved.text)) do
        local next_number, next_file = line:match '^#line (%d+) ?"?([^"]*)"?$'
        local is_mine = file == "source"
          and not line:find "^#"
          and not next_number
          and not line:find "lucl"
          and line:match "[%w_]+"
        assert(not is_mine or (original[number] or ""):find(is_mine, 1, true), line)
        file, number = next_file ~= "" and next_file or file, tonumber(next_number) or number + 1
      end
    end)
  end)

  it("as options is refused, or reaches the driver as plain words and whole #define lines", function()
    local samples =
      { [[-D N=4 -DNAME="a b" -I 'my folder' -cl-fast-relaxed-math]], "-UX -w -D 'F(x)=(x+1)' -cl-std=CL2.0" }
    mutate.each(3000, damaged(samples, { "-D", "-I", "-U", " ", "=", "/*", "??/", "#" }), function(options)
      local read = mutate.attempt(flags.read, nil, options)
      if not read then return end
      assert(read.rest:find "^[%w_=.,:+/ -]*$" and not (" " .. read.rest):find " %-[DIU]")
      local blanked, closed = comments.blank(read.preamble)
      assert(closed and #lines_of(blanked) == #lines_of(read.preamble))
      for line in read.preamble:gmatch "[^\n]+" do
        assert(line:find "^#define [%a_]" or line:find "^#undef [%a_]", line)
      end
    end)
  end)
end)
