-- Right arguments for each function, by its name. A function without a recipe is still called, with wild ones.
local cl = require "lucl"
local core = require "lucl.core"
local spirv = require "spec.program.spirv"
local values = require "spec.random.values"

local random, pick, live, makers = math.random, values.pick, values.live, values.makers

-- Valid for every range and argument that lucl lets through: each touches only first elements, where there are any.
local SOURCE = [[
  typedef struct { char tag; float2 at; int sides[3]; } Body;
  kernel void add(global float *y, constant float *x, float a) { if (x && y && !get_global_id(0)) *y += a * *x; }
  kernel void move(global Body *to, Body by, long2 step) { if (to && !get_global_id(0)) to->tag = by.tag + step.x; }
  kernel void share(local int *room, global void *any) { if (!get_local_id(0)) *room = any != 0; }
  kernel void look(read_only image2d_t image, sampler_t how, global float *y) {
    if (y && !get_global_id(0)) *y = get_image_width(image);
  }]]

local function maybe(value)
  if random(3) == 1 then return value end
end

local home, program
local function queue()
  if not pcall(home and home.flush, home) then home = cl.queue() end
  return home
end

local function built()
  if
    not pcall(function()
      return assert(program.context.num_devices and program.context == queue().context)
    end)
  then
    program = queue():build(SOURCE)
  end
  return program
end

local function element_type()
  return random(8) == 1 and live "type" or random(3) == 1 and pick(values.TYPES) or "float"
end

local function element(of)
  if type(of) ~= "string" then return { tag = 1, at = { 1, 2 }, sides = { 1, 2, 3 } } end
  local components = {}
  for i = 1, tonumber(of:match "%d+") or 0 do
    components[i] = i
  end
  return components[1] and components or random(100)
end

local function contents(of)
  local list = {}
  for i = 1, random(4) do
    list[i] = element(of)
  end
  return list
end

local function typed()
  local of = element_type()
  return of, random(2) == 1 and pick { 1, 4, 16, 64, 300 } or contents(of)
end

local function like(class, of)
  return live(class, function(object)
    return object.type == of
  end)
end

local function memory(of)
  local class = pick { "buffer", "buffer", "buffer", "buffer", "svm", "image", "array" }
  return of and like(class, of) or live(class)
end

-- A user event, which soon ends one way or the other: while it is open, most waits are refused.
local open_gates = {}
local function gate()
  if #open_gates < 3 and random(8) == 1 then open_gates[#open_gates + 1] = values.hold(cl.user_event(queue())) end
  return open_gates[1] and pick(open_gates) or live "event"
end

local function after()
  if open_gates[1] and random(10) == 1 then
    local ending = table.remove(open_gates, random(#open_gates))
    ending[pick { "complete", "complete", "fail", "release" }](ending)
  end
  return random(4) == 1 and pick { live "event", gate(), { gate(), live "event", live "event" }, {} } or nil
end

local function span(more)
  more = more or {}
  more.first, more.count, more.after = maybe(random(3)), maybe(random(4)), after()
  return more
end

local function box(more)
  more.origin, more.region, more.after = maybe { random(2), random(2) }, { random(2), random(2) }, after()
  return more
end

local function part_of(object, more)
  return (tostring(object):find "image" and box or span)(more)
end

local ARGUMENTS = {
  add = function()
    return { pick { memory "float", like("buffer", "float"), cl.null }, like("buffer", "float"), random(3) }
  end,
  move = function()
    local body = live "type"
    return { like("buffer", body), pick { element(body), cl.as(body, element(body)) }, { 1, 2 } }
  end,
  share = function()
    return { cl.scratch(random(4)), memory() }
  end,
  look = function()
    return { live "image", live "sampler", like("buffer", "float") }
  end,
}

local function job()
  local kernel = live "kernel"
  local range = pick { 1, 4, { 4, 2, local_size = { 2, 1 } }, { 3, local_size = 2, round_up = true, offset = 1 } }
  return { kernel = kernel, range = range, args = ARGUMENTS[kernel.name]() }
end

local function launch()
  local chosen = job()
  if random(4) == 1 then chosen.range = { 2, after = after() } end
  return chosen.kernel, chosen.range, table.unpack(chosen.args)
end

local function image_options()
  local shape = pick { {}, { height = 4 }, { height = 2 }, { height = 2, depth = 2 }, { array_size = 2 } }
  shape.width, shape.order, shape.access = 4, maybe "r", maybe(maybe "read_only")
  shape.channel = maybe(pick { "unorm_int8", "half_float", "signed_int32" })
  return shape
end

local function file()
  return pick { "array.npy", "array.bin", "picture.png" }
end

local function report()
  return "report" .. pick { ".csv", ".json", ".md", ".t4.json", ".html", ".svg", ".h" }
end

local function recording()
  return pick { "times.csv", "version-1.jsonl", "sweep.jsonl", "report.json" }
end

local function brief_job()
  local one = job()
  one.samples, one.seconds = 3, 0.01
  return one
end

local function brief_comparison()
  return { job(), job(), samples = 3, seconds = 0.01 }
end

-- Of one type and length, so that they fit each other and their programs are built once.
local function floats()
  local found = live(pick { "array", "buffer" }, function(object)
    return object.type == "float" and #object == 16
  end)
  if found.type == "float" and #found == 16 then return found end
  local made = pick { cl.array("float", 16), queue():buffer("float", 16) }
  values.keep(made)
  return made
end

local function picture()
  return cl.array(pick { "uchar", "ushort" }, 24):reshape(pick { { 4, 6 }, { 2, 4, 3 }, { 3, 2, 4 } })
end

function makers.model()
  local features = { { 0, 0.5, 1, stride = 1 }, { 0, 1, stride = 3 } }
  return core.new_model { features = features, max_rows = 4, max_candidates = 40, weight = 1, detail = 0.5, noise = 1 }
end

-- stylua: ignore start
makers.queue = queue
makers.program = built
function makers.platform() return queue().device.platform end
function makers.device() return queue().device end
function makers.context() return queue().context end
function makers.kernel() return built():kernel(pick { "add", "add", "move", "share", "look" }) end
function makers.type() return built():type "Body" end
function makers.array() return random(4) == 1 and picture() or cl.array(typed()) end
function makers.buffer() return queue():buffer(typed()) end
function makers.event() return random(3) == 1 and cl.user_event(queue()) or queue():marker() end
function makers.image() return queue():image { width = 4, height = 4 } end
function makers.sampler() return queue():sampler() end
function makers.svm() return queue():svm(typed()) end
function makers.pipe() return queue():pipe("float", 4) end
function makers.scratch() return cl.scratch(2) end
function makers.as() return cl.as("int", 1) end
function makers.null() return cl.null end
function makers.timeline() return (cl.record(function() queue():read(makers.buffer()) end)) end
function makers.bench() return queue():bench(brief_job()) end
function makers.compare() return queue():compare(brief_comparison()) end
function makers.results() return cl.replay { file = "times.csv" } end
function makers.inspection() return live("kernel"):inspect() end
function makers.diagnostics() return queue():diagnostics { capacity = 2 } end
function makers.failed_checks() return makers.diagnostics():read() end

-- A method's recipe gets its object, and returns the arguments after it.
local recipes = {
  ["cl.frombytes"] = function() return element_type(), ("x"):rep(384) end,
  ["cl.allclose"] = function() local a = live "array" return a, pick { a:copy(), contents(a.type), live "array" } end,
  ["cl.as"] = function() local of = element_type() return of, element(of) end,
  ["cl.scratch"] = function() return random(9), maybe(element_type()) end,
  ["cl.user_event"] = function() return live(pick { "queue", "context" }) end,
  ["cl.wait"] = function() return { live "event", live "event" } end,
  ["cl.load"] = function() return file(), maybe(pick { { type = element_type() }, { channels = random(4) } }) end,
  ["cl.show"] = function() return pick { { values.object(), job() }, values.object() }, maybe { lines = 5 } end,
  ["cl.help"] = function() return pick { "now", "round_up", cl.now, values.object() } end,
  ["cl.results"] = recording,
  ["cl.profile"] = function() return { "true", env = maybe { MODE = "fast" } } end,
  ["cl.address"] = function() return live "svm", maybe(2) end,
  ["cl.record"] = function() return values.intruder() end,
  ["cl.tuned"] = function() return pick { recording(), live "results" }, maybe(live "device"), maybe {} end,
  ["array.normal"] = function() return random(9), maybe(1), maybe(2) end,
  ["array.convert"] = function() return pick(values.TYPES) end,
  ["array.iota"] = function() return maybe(1), maybe(-1) end,
  ["array.random"] = function() return random(9), 1, 9 end,
  ["array.slice"] = function(a) return random(#a + 1), maybe(random(0, 2)) end,
  ["array.set"] = function(a) return pick { contents(a.type), like("array", a.type) }, maybe(2) end,
  ["array.reshape"] = function(a) return { 1, #a } end,
  ["array.save"] = file,
  ["array.__index"] = function(a) return random(#a + 1) end,
  ["array.__newindex"] = function(a) return random(#a + 1), element(a.type) end,
  ["buffer.view"] = element_type,
  ["buffer.sub"] = function() return pick { 1, 33 }, maybe(2), maybe { access = "read_only" } end,
  ["svm.slice"] = function(s) return random(#s) end,
  ["device.has"] = function() return "cl_khr_fp64" end,
  ["device.partition"] = function() return pick { { equally = 1 }, { by_counts = { 1 } } } end,
  ["event.on_complete"] = function() return values.intruder "late" end,
  ["kernel.use_svm"] = function() return { live "svm", maybe(live "svm") } end,
  ["kernel.sub_groups"] = function() return maybe { local_size = 2 } end,
  ["program.kernel"] = function() return pick { "add", "move", "share", "look" } end,
  ["program.type"] = function() return "Body" end,
  ["queue.build"] = function() return SOURCE, maybe { defines = { N = 1 }, options = "-w" } end,
  ["queue.compile"] = function() return SOURCE end,
  ["queue.build_file"] = function() return "source.cl" end,
  ["queue.compile_file"] = function() return "source.cl" end,
  ["queue.link"] = function(q) return { q:compile(SOURCE) } end,
  ["queue.load_binary"] = function() return built():binary() end,
  ["queue.load_il"] = spirv,
  ["queue.compute"] = function() return "a * x", { a = 2, x = floats() }, maybe { into = floats() } end,
  ["queue.reduce"] = function() return pick { "sum", "max", "argmin" }, floats() end,
  ["queue.scan"] = function() return "sum", floats(), maybe { into = floats() } end,
  ["queue.sort"] = function() return floats(), maybe { values = floats(), into = floats() } end,
  ["queue.select"] = function() return "x[0]", "y > 0", { x = cl.whole(floats()), y = floats() } end,
  ["queue.histogram"] = function() return floats(), maybe { min = 0, max = 1, into = floats() } end,
  ["cl.whole"] = floats,
  ["queue.allclose"] = function() return floats(), floats(), maybe { rtol = 0.5 } end,
  ["queue.run"] = launch,
  ["queue.submit"] = launch,
  ["queue.bench"] = brief_job,
  ["queue.compare"] = brief_comparison,
  ["queue.tune"] = function() return job(), { seconds = 0.01 } end,
  ["queue.marker"] = function() return { after = after() } end,
  ["queue.barrier"] = function() return { after = after() } end,
  ["queue.pinned"] = typed,
  ["queue.pipe"] = function() return element_type(), 4 end,
  ["queue.sampler"] = function() return maybe { filter_mode = "linear", normalized_coords = true } end,
  ["queue.map"] = function() local m = memory() return m, part_of(m, { mode = pick { "read", "overwrite" } }) end,
  ["queue.migrate"] = function() return { memory() }, { to = maybe "host", after = after() } end,
  ["queue.fill"] = function() local m = memory() return m, element(m.type), maybe(part_of(m, {})) end,
  ["queue.copy"] = function() local m = memory() return m, memory(m.type), maybe(part_of(m, {})) end,
  ["queue.copy_rect"] = function() local b = live "buffer" return b, like("buffer", b.type), box { pitch = 4 } end,
  ["queue.read_rect"] = function() return live "buffer", box { pitch = 4, wait = maybe(false) } end,
  ["model.include"] = function() return { random(0, 5), random(0, 5) } end,
  ["model.add_row"] = function() return random(3) end,
  ["model.fit"] = function() return { random(), maybe(random()) or false, random(), random() }, 2 end,
  ["model.pick"] = function() return random(2) end,
  ["timeline.save"] = function() return "trace.json" end,
  ["bench.save"] = report,
  ["compare.save"] = report,
  ["results.save"] = report,
}
-- stylua: ignore end

recipes["cl.array"] = function()
  local of, count = typed()
  local intrude, value = values.intruder(), element(of)
  local function each()
    intrude()
    return value
  end
  return of, count, count == 4 and each or nil
end

recipes["array.fill"] = function(array)
  local value = element(array.type)
  local function each()
    return value
  end
  return pick { value, each }
end

recipes["queue.unmap"] = function(q)
  return random(2) == 1 and live "array" or values.hold(q:map(live "buffer")), { after = after() }
end

recipes["cl.queue"] = function()
  return { context = maybe(live "context"), out_of_order = maybe(true), profiling = maybe(false) }
end

recipes["cl.sweep"] = function()
  local array = cl.array("float", 4)
  local args = pick { { array, array, 2 }, { cl.null, like("array", "float"), 1 } }
  -- stylua: ignore
  return {
    source = SOURCE, kernel = "add", params = { UNUSED = { 1, 2 } }, range = 2, args = args,
    isolate = false, precision = 0.9, budget = { count = 2 }, quiet = true, journal = maybe "sweep.jsonl",
  }
end

recipes["cl.replay"] = function()
  local strategy = maybe(pick { "grid", "random", "model", "genetic", "anneal" })
  return { file = recording(), strategy = strategy, budget = maybe { count = 3 }, seed = maybe(random(9)) }
end

recipes["queue.buffer"] = function()
  if random(2) == 1 then return typed() end
  return live "array", { zero_copy = maybe(true), access = maybe(pick { "read_only", "write_only" }) }
end

recipes["queue.svm"] = function()
  local of, count = typed()
  return of, count, maybe { grain = "fine" }
end

recipes["queue.image"] = function()
  if random(2) == 1 then return image_options() end
  if random(3) == 1 then return pick { picture(), cl.load "picture.png" } end
  return like(pick { "array", "buffer" }, "float"), { width = 4, height = maybe(4) }
end

recipes["queue.read"] = function()
  local from = memory()
  return from, part_of(from, { into = maybe(like("array", from.type)), wait = maybe(false) })
end

recipes["queue.write"] = function()
  local to = memory()
  return to, pick { contents(to.type), like("array", to.type) }, { wait = maybe(false), after = after() }
end

recipes["queue.write_rect"] = function()
  local to = live "buffer"
  return to, like("array", to.type), box { pitch = 4, host_pitch = 2, wait = maybe(false) }
end

local here = debug.getinfo(1, "S").source:match "^@(.*/)"
local fixture <close> = assert(io.open(here .. "../results/fixtures/version-1.jsonl"))
for name, text in pairs {
  ["source.cl"] = SOURCE,
  ["times.csv"] = "A,B,time_ms\n1,1,4\n1,2,3\n2,1,2.5\n2,2,\n4,1,1\n4,2,6\n",
  ["version-1.jsonl"] = fixture:read "a",
} do
  local written <close> = assert(io.open(name, "w"))
  written:write(text)
end
picture():save "picture.png"

return recipes
