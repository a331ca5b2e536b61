local cl = require "lucl"
local needs = require "spec.memory.needs"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

local fails = support.fails

describe("shared virtual memory", function()
  local q, program

  setup(function()
    q = support.queue()
    program = q:build [[
      typedef struct { ulong next; int value; } Node;
      typedef struct { int a, b, c; } Triple;
      kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }
      kernel void count(global int *x) { atomic_inc(x); }
      kernel void walk(global int *sum, global Node *node) {
        for (; node; node = (global Node *)node->next) *sum += node->value;
      }]]
  end)

  local function need(capability, given)
    local listed = table.concat(q.device.svm_capabilities or {}, " ")
    needs(pending, listed:find(capability), "shared virtual memory", function()
      q:svm("int", 1, given)
    end)
  end

  it("gives a zero-copy buffer over a part of it that part's elements, in a rectangular copy", function()
    need("fine_grain_buffer", { grain = "fine" })
    local shared, to = q:svm("int", 4096, { grain = "fine" }):iota(1), q:buffer("int", 2)
    q:copy_rect(to, q:buffer(shared:slice(1025, 16), { zero_copy = true }), { region = { 2 } })
    assert.same({ 1025, 1026 }, q:read(to):totable())
  end)

  for _, grain in ipairs { "coarse", "fine" } do
    describe(grain .. "-grained,", function()
      local given = { grain = grain }
      local function need_grain()
        need(grain .. "_grain_buffer", given)
      end

      it("starts as zeros or as a copy, and goes to a kernel whole or in part", function()
        need_grain()
        assert.same({ 0, 0, 0 }, q:read(q:svm("int", 3, given)):totable())
        local shared = q:svm(cl.array("int", { 1, 2, 3 }), given)
        q:run(program:kernel "twice", 3, shared)
        q:run(program:kernel "twice", 2, shared:slice(2))
        assert.same({ { 2, 8, 12 }, 3, "int", 12 }, { q:read(shared):totable(), #shared, shared.type, shared.size })
      end)

      it("takes the result of a read as its last argument", function()
        need_grain()
        local from, to = q:buffer("int", { 4, 5 }), q:svm("int", 2, given)
        q:write(to, q:read(from))
        assert.same({ 4, 5 }, q:read(to):totable())
        assert.same({ 4, 5 }, q:read(q:svm(q:read(from))):totable())
      end)

      it("is written, filled and copied", function()
        need_grain()
        local a, b = q:svm("int", 6, given), q:svm("int", { 7, 8, 9 }, given)
        q:write(a, { 1, 2 }, { first = 2 })
        q:fill(a, -1, { first = 4, count = 1 })
        q:copy(a, b, { first = 5, from_first = 2 })
        assert.same({ 1, 2, -1, 8, 9 }, q:read(a, { first = 2 }):totable())
        local triples = q:svm(program:type "Triple", 3, given)
        q:fill(triples, { a = 1, b = 2, c = 3 }, { first = 3 })
        assert.same({ { a = 0, b = 0, c = 0 }, { a = 1, b = 2, c = 3 } }, q:read(triples, { first = 2 }):totable())
      end)

      it("holds pointers that a kernel follows", function()
        need_grain()
        local Node, walk, sum = program:type "Node", program:kernel "walk", q:buffer("int", 1)
        local tail = q:svm(Node, { { next = 0, value = 1000 }, { next = 0, value = 20 } }, given)
        local head = q:svm(Node, { { next = cl.address(tail, 2), value = 1 } }, given)
        walk:use_svm { tail }
        tail:release()
        collectgarbage()
        q:run(walk, 1, sum, head)
        assert.equal(21, q:read(sum)[1])
      end)

      it("outlives its release while commands wait to use it", function()
        need_grain()
        local gate, shared = cl.user_event(q.context), q:svm(cl.array("int", 1 << 18):fill(1), given)
        q:run(program:kernel "twice", { #shared, after = { gate } }, shared)
        local result = q:read(shared, { wait = false })
        shared:release()
        collectgarbage()
        gate:complete()
        q:finish()
        assert.equal(2 << 18, result:sum())
      end)

      it("migrates", function()
        need_grain()
        local shared = q:svm("int", { 1, 2 }, given)
        assert.equal(8, q:migrate({ shared }, { to = "host" }).bytes)
        q:migrate(shared)
        assert.same({ 1, 2 }, q:read(shared):totable())
      end)

      it("refuses what is wrong, and says why", function()
        need_grain()
        local shared, twice = q:svm("int", 4, given), program:kernel "twice"
        local foreign = cl.queue({ context = cl.context { q.device } }):svm("int", 4, given)
        -- stylua: ignore
        refuses(q, {
          { "cannot take", q.run, twice, 1, q:svm("float", 4, given) },
          { "another context", q.run, twice, 1, foreign },
          { "another context", q.read, foreign },
          { "the shared memory has 4", q.write, shared, { 1, 2 }, { first = 4 } },
          { "do not fit", q.read, shared, { into = cl.array("int", 3) } },
          { "overlap", q.copy, shared, shared, { first = 2, count = 2 } },
          { "expected shared virtual memory", q.copy, shared, q:buffer("int", 4) },
          { "allows in one allocation", q.svm, "char", q.device.max_mem_alloc_size + 1, given },
        })
      end)
    end)
  end

  it("is reached through a mapping where it is coarse-grained", function()
    need "coarse_grain_buffer"
    local shared = q:svm("int", 4)
    fails(function()
      return shared[1]
    end, "through q:map")
    q:unmap(q:map(shared, { first = 2, mode = "write" }):iota(1))
    q:run(program:kernel "twice", 4, shared)
    local mapped <close> = q:map(shared)
    shared:release()
    q:finish()
    assert.same({ 0, 2, 4, 6 }, mapped:totable())
  end)

  it("is a plain array where it is fine-grained", function()
    need("fine_grain_buffer", { grain = "fine" })
    local shared = q:svm("int", 3, { grain = "fine" }):iota(1)
    q:run(program:kernel "twice", 3, shared):wait()
    assert.same({ 2, 4, 6 }, shared:totable())
    fails(function()
      q:map(shared)
    end, "needs no mapping")
  end)

  it("takes atomics", function()
    need("atomics", { atomics = true })
    local counter = q:svm("int", { 5 }, { atomics = true })
    q:run(program:kernel "count", 100, counter):wait()
    assert.equal(105, counter[1])
  end)
end)
