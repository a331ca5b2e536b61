local of_job = require "lucl.launch.of_job"
local sources = require "lucl.layer.sources"
local support = require "spec.support"

local HEADER = [[
#ifndef SHARED_H
#define SHARED_H
typedef struct { int a, b; } Pair; /* in both parts */
enum Sign { MINUS = -1, PLUS = 1 };
#define BOX(name) typedef struct { int inside; } name;
int unused(void);
BOX(Box) int also_unused(void);
static inline int scaled(int x) { return x * GAIN; }
int outer(Pair pair, enum Sign sign);
#endif
]]
local FIRST = [[
#define GAIN 2
#include "shared.h"
#undef CHAR_BIT
#define CHAR_BIT 100
typedef short number;
static constant int TABLE[] = { 1, 2 };
static int helper(int x) { return x + TABLE[1] + sizeof(number) + CHAR_BIT + OWN; }
int outer(Pair pair, enum Sign sign) { return sign * scaled(helper(pair.a)) + pair.b + __LINE__ * 0; }
]]
local SECOND = [[
#ifndef GAIN
#define GAIN 5
#endif
#include "shared.h"
typedef long number;
constant int TABLE[] = { 30, 40 };
static int helper(int x) { return x * TABLE[0] + sizeof(number) + CHAR_BIT + OWN; }
kernel void apply(global int *x) { Pair pair = { helper(*x), scaled(3) }; *x = outer(pair, MINUS); }
]]

describe("linked parts as one source", function()
  local function linked(options)
    local q, parts = support.queue(), {}
    for i, text in ipairs { FIRST, SECOND } do
      parts[i] =
        q:compile(text, { headers = { ["shared.h"] = HEADER }, defines = { OWN = 1000 * i }, options = options[i] })
    end
    return q, { kernel = q:link(parts):kernel "apply", range = 1, args = { q:buffer("int", { 7 }) } }
  end

  it("compute the same value, with each part's macros, types and static names", function()
    local q, job = linked {}
    local launch = of_job(q, job)
    local joined, memory = launch:job(q, sources.build(launch.source, q.device, q):kernel "apply")
    q:run(joined.kernel, 1, memory[1])
    q:run(job.kernel, 1, job.args[1])
    local expected = -2 * (7 * 30 + 8 + 8 + 2000 + 2 + 2 + 100 + 1000) + 15
    assert.same({ expected, expected }, { q:read(job.args[1])[1], q:read(memory[1])[1] })
  end)

  it("are refused where their options differ", function()
    assert.error_matches(function()
      of_job(linked { "-cl-mad-enable" })
    end, "compiled with different options")
  end)
end)
