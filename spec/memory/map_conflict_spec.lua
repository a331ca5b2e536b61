local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

local WRITING, READING = "mapped for writing", "mapped for reading"

describe("mapped memory", function()
  local q, add, step

  setup(function()
    q = support.queue()
    local source = "kernel void add(global int *to, global const int *from) { to[get_global_id(0)] += *from; }"
    add = q:build(source):kernel()
    step = q.device.mem_base_addr_align // 32 -- elements between sub-buffers
  end)

  it("for writing takes no command, nor do its views, its parts and its parent", function()
    local whole, other = q:buffer("int", 3 * step), q:buffer("int", 3 * step):sub(1, 1)
    local part, sibling = whole:sub(1, step), whole:sub(step + 1, step)
    local mapped = q:map(part, { first = 2, count = 1 }):fill(7)
    local row = { region = { 1 } }
    for _, buffer in ipairs { part, whole, whole:view("float"):view "int", part:sub(1, 1) } do
      refuses(q, {
        { WRITING, q.run, add, 1, buffer, other },
        { WRITING, q.submit, add, 1, other, buffer },
        { WRITING, q.read, buffer },
        { WRITING, q.write, buffer, { 1 } },
        { WRITING, q.fill, buffer, 1 },
        { WRITING, q.copy, buffer, other },
        { WRITING, q.copy, other, buffer, { count = 1 } },
        { WRITING, q.read_rect, buffer, row },
        { WRITING, q.write_rect, buffer, { 1 }, row },
        { WRITING, q.copy_rect, buffer, other, row },
        { WRITING, q.copy_rect, other, buffer, row },
        { WRITING, q.migrate, { other, buffer } },
      })
    end
    refuses(cl.queue(q.context), { { WRITING, q.read, whole } })
    q:fill(sibling, 3)
    q:unmap(mapped)
    local values = q:read(whole)
    assert.same({ 0, 7, 3 }, { values[1], values[2], values[step + 1] })
  end)

  it("for reading takes only the commands that read", function()
    local buffer, other = q:buffer("int", { 5 }), q:buffer("int", 1)
    local mapped <close> = q:map(buffer, { mode = "read" })
    refuses(q, {
      { READING, q.run, add, 1, buffer, other },
      { READING, q.write, buffer, { 1 } },
      { READING, q.fill, buffer, 1 },
      { READING, q.copy, buffer, other },
      { READING, q.migrate, buffer, { discard = true } },
    })
    q:copy(other, buffer)
    q:run(add, 1, other, buffer)
    assert.same({ 10, 5, 5 }, { q:read(other)[1], q:read(buffer)[1], mapped[1] })
  end)

  it("for reading cannot be written by any route, and is read by all", function()
    local buffer, other = q:buffer("float2", { { 1, 2 } }), q:buffer("float2", 1)
    local mapped <close> = q:map(buffer, { mode = "read" })
    local scalars <close> = q:map(buffer:view "float", { mode = "read" })
    -- stylua: ignore
    for _, write in ipairs {
      function() scalars[1] = 0 end,
      function() mapped[1] = { 0, 0 } end,
      function() mapped[1][2] = 0 end,
      function() scalars:fill(math.sin) end,
      function() mapped:slice(1):fill(0) end,
      function() mapped:reshape({ 1, 1 }):iota() end,
      function() mapped:random() end,
      function() mapped:normal() end,
      function() mapped:set { { 0, 0 } } end,
      function() q:read(other, { into = mapped }) end,
      function() q:read_rect(other, { region = { 1 }, into = mapped }) end,
    } do
      support.fails(write, 'mode = "read"')
    end
    q:write(other, mapped)
    for _, copy in ipairs { q:read(other), (q:read(q:buffer(mapped))), mapped:copy(), mapped:convert "int" } do
      assert.is_true(cl.allclose(copy, mapped))
    end
    assert.same({ { 1, 2 }, "float2[1] {{1, 2}}", 8 }, { mapped:sum(), tostring(mapped), #mapped:bytes() })
  end)

  it("for reading cannot be written through a zero-copy buffer", function()
    local mapped <close> = q:map(q:buffer(cl.array("int", 1024), { zero_copy = true }), { mode = "read" })
    local over <close> = q:buffer(mapped, { zero_copy = true })
    refuses(q, { { READING, q.fill, over, 1 }, { READING, q.run, add, 1, over, q:buffer("int", 1) } })
  end)

  it("can be mapped again, unless the parts meet and one is written", function()
    local buffer = q:buffer("int", 4)
    local left <close> = q:map(buffer, { count = 2 })
    local right <close> = q:map(buffer, { first = 3, mode = "read" })
    local last <close> = q:map(buffer, { first = 4, mode = "read" })
    assert.same({ 2, 2, 1 }, { #left, #right, #last })
    refuses(q, {
      { WRITING, q.map, buffer, { first = 2, count = 1, mode = "read" } },
      { READING, q.map, buffer, { first = 4 } },
    })
  end)

  it("is free once the script has dropped the array", function()
    local buffer = q:buffer("int", 1)
    local function write()
      q:map(buffer)[1] = 4
    end
    write()
    q:run(add, 1, buffer, q:buffer("int", { 1 }))
    write()
    assert.equal(4, q:read(buffer)[1])
  end)

  it("of an image takes no command, nor does the buffer under it", function()
    local get = q:build("kernel void get(write_only image2d_t image) {}"):kernel()
    local image, buffer = q:image { width = 4, height = 2 }, q:buffer("float4", 8)
    local left <close> = q:map(image, { region = { 2, 2 } })
    local right <close> = q:map(image, { origin = { 3, 1 } })
    assert.same({ "float4", "float4" }, { left.type, right.type })
    refuses(q, {
      { WRITING, q.run, get, 1, image },
      { WRITING, q.read, image },
      { WRITING, q.fill, image, 0 },
      { WRITING, q.copy, buffer, image },
      { WRITING, q.copy, image, buffer },
      { WRITING, q.map, image, { origin = { 2, 2 } } },
    })
    local over = q:image(buffer)
    for mapped, used in pairs { [over] = buffer, [buffer] = over } do
      local _ <close> = q:map(mapped)
      refuses(q, { { WRITING, q.read, used } })
    end
  end)

  it("that is shared takes no command on the mapped part, even through a stored pointer", function()
    if #(q.device.svm_capabilities or {}) == 0 then return pending "the device has no shared virtual memory" end
    local shared, other = q:svm("int", 2 * step), q:buffer("int", { 1 })
    local follows = add.program:kernel()
    follows:use_svm { shared }
    local mapped = q:map(shared, { count = step })
    refuses(q, {
      { WRITING, q.run, add, 1, shared, other },
      { WRITING, q.run, follows, 1, other, other },
      { WRITING, q.read, shared:slice(2, 1) },
      { WRITING, q.copy, q:svm("int", 2 * step), shared },
    })
    q:fill(shared:slice(step + 1), 2)
    q:unmap(mapped)
    q:run(follows, 1, other, shared:slice(step + 1))
    assert.equal(3, q:read(other)[1])
  end)
end)

describe("zero-copy buffers over one array", function()
  it("are not copied onto each other where they overlap", function()
    local q, array = support.queue(), cl.array("int", 3072):iota()
    local low = q:buffer(array:slice(1, 2048), { zero_copy = true })
    local high = q:buffer(array:slice(1025), { zero_copy = true })
    refuses(q, { { "OVERLAP", q.copy, high, low }, { "OVERLAP", q.copy_rect, high, low, { region = { 2048 } } } })
  end)
end)
