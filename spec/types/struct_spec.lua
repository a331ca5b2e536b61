local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

local SOURCE = [[
  #define PACKED __attribute__((packed))
  #define COUNT 3
  typedef float real;
  typedef real pair[2];
  struct Tag { char c; long l; };
  typedef struct { char a; int b; } PACKED Tight;
  typedef struct {
    float3 position; /* a comment; with { marks } */
    real grid[2][COUNT], mass;
  #ifdef CHARGED
    real charge;
  #endif
    Tight tight;
    struct { short id; } marks[2];
    struct Tag tag;
    pair ends;
  } Body;
  typedef union { int i; float f; } Either;
  kernel void move(global Body *bodies, Body by) {
    global Body *b = bodies + get_global_id(0);
    b->position += by.position;
    b->grid[1][2] += by.mass;
    b->tight.b += by.tight.a;
    b->marks[1].id += by.marks[0].id;
    b->tag.l += by.tag.l;
    b->ends[1] += by.ends[0];
  }
  kernel void either(global int *out, Either e) { *out = e.i; }]]

local function body(n)
  return {
    position = { n, n, n },
    grid = { { n, n, n }, { n, n, n } },
    mass = n,
    tight = { a = n, b = n },
    marks = { { id = n }, { id = n } },
    tag = { c = n, l = n },
    ends = { n, n },
  }
end

describe("structs", function()
  local q, program, Body
  lazy_setup(function()
    q = support.queue()
    program = q:build(SOURCE)
    Body = program:type "Body"
  end)

  it("go to a kernel as tables, by value and in buffers #padded_struct", function()
    local bodies = q:buffer(Body, { body(1), body(2) })
    q:run(program:kernel "move", 2, bodies, body(10))
    local moved = body(2)
    moved.position, moved.grid[2][3], moved.tight.b, moved.marks[2].id = { 12, 12, 12 }, 12, 12, 12
    moved.tag.l, moved.ends[2] = 12, 12
    assert.same(moved, q:read(bodies)[2])
    assert.is_true(cl.allclose(q:read(bodies, { first = 2 }), { moved }))
    assert.is_false(cl.allclose(q:read(bodies, { first = 2 }), { body(2) }))
  end)

  it("fill a buffer, whatever their size", function()
    local bodies = q:buffer(Body, 3)
    q:fill(bodies, body(4), { first = 2 })
    assert.same({ body(0), body(4), body(4) }, q:read(bodies):totable())
  end)

  it("have the compiler's layout, and only the fields that it kept", function()
    assert.equal("Tight { char a at 0; int b at 1; }  5 bytes", tostring(program:type "Tight"))
    assert.same({ 16, "float" }, { program:type("Tag").size, program:type "real" })
    local charged = q:build(SOURCE, { defines = { CHARGED = 1 } })
    assert.equal("charge", charged:type("Body").fields[4].name)
    fails(function()
      q:run(charged:kernel "move", 1, q:buffer(Body, 1), body(1))
    end, "argument 1")
  end)

  it("refuse a missing, unknown or wrong field, and stay as they were", function()
    local array = cl.array(Body, { body(1) })
    for text, change in pairs {
      ["field 'mass' of Body is missing"] = { "mass" },
      ["no field 'mas' (did you mean 'mass'?)"] = { "mas", 1 },
      ["field 'marks': item 2: field 'id': 1.5"] = { "marks", { { id = 1 }, { id = 1.5 } } },
    } do
      local value = body(2)
      value[change[1]] = change[2]
      fails(function()
        array[1] = value
      end, text)
    end
    assert.same(body(1), array[1])
  end)

  it("say when a layout cannot be known, and then take bytes", function()
    for name, text in pairs { Either = "it is a union", Bdoy = "did you mean 'Body'" } do
      fails(function()
        program:type(name)
      end, text)
    end
    local out, either = q:buffer("int", 1), program:kernel "either"
    fails(function()
      q:run(either, 1, out, cl.as("long", 7))
    end, "sizes differ")
    q:run(either, 1, out, cl.as("int", 7))
    assert.equal(7, q:read(out)[1])
  end)
end)
