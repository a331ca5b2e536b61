local file = require "lucl.tune.file"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local tables = require "lucl.tables"
local tuned = require "spec.layer.tuned"
local uv = require "luv"

local ADD, holds = tuned.ADD, programs.holds

describe("#slow a program with random memory, scalars and ranges", function()
  -- Each variant gives other results wherever one of its assumptions fails, whatever the compiler does.
  local BLEND = [[
    #ifndef X
    #define X get_global_id(0)
    #define Y get_global_id(1)
    #endif
    #ifndef WIDTH
    #define WIDTH get_global_size(0)
    #endif
    uint sum(global const uint *in, uint count) {
      uint total = 0;
      for (uint i = 0; i < count; i += 1023) total = total * 7 + in[i];
      return total;
    }
    kernel void blend(global uint *out, global const uint *in, global uint *grid, uint2 counts, uint step, float zero) {
    #ifdef CONSTANTS
      step = 3, zero = 0;
    #endif
    #ifdef PADDED
      if (X >= get_global_offset(1) || Y >= get_global_offset(0)) return;
    #endif
      grid[Y * 32 + X] = grid[Y * 32 + X] * step + WIDTH + as_uint(zero) / 3;
      if (X != 3 || Y != 1) return;
    #ifdef APART
      grid[1023] += sum(in, counts.y);
    #endif
      for (uint i = 0; i < counts.x; i++) out[i] += step;
    #ifndef APART
      grid[1023] += sum(in, counts.y);
    #endif
    }]]
  local SWAPPED = "#define X (get_global_id(1) - get_global_offset(1))\n"
    .. "#define Y (get_global_id(0) - get_global_offset(0))\n#define WIDTH get_global_offset(1)\n"

  local function new_entry()
    local scalars = { { argument = 5, bytes = file.hex(("=i4"):pack(3)) }, { argument = 6, bytes = "00000000" } }
    local exact = { dimensions = 2, global_size = { 16, 8 }, local_size = { 2, 2 }, apart = { 1 }, scalars = scalars }
    local variants = {
      { name = "blend", options = "-DAPART -DCONSTANTS -DWIDTH=16", local_size = { 8, 2 }, assumes = exact },
      {
        name = "blend",
        options = "-DAPART -DPADDED",
        inserts = { { at = 0, text = SWAPPED } },
        order = { 2, 1 },
        local_size = { 4, 8 },
        padded = true,
        assumes = { dimensions = 2, local_size = "any", apart = { 1 } },
      },
      { local_size = { 4, 2 }, assumes = { dimensions = 2, local_size = "any", offset = "any" } },
    }
    return tuned.entry("blend", BLEND, { memory = { 1, 2, 3 }, variants = variants })
  end

  local seed = os.getenv "LUCL_SEED" or 1
  local function command()
    return { programs.path "random_launches", BLEND, seed, support.driver == "oclgrind" and 100 or 250 }
  end
  local own
  lazy_setup(function()
    own = programs.alone(command())
  end)

  it("gives its own results and statuses, from every variant and from none", function()
    local printed, outcome = tuned.run(command(), { new_entry() })
    assert.equal(own, printed)
    assert.is_true(math.min(outcome.own, table.unpack(outcome.by_variant)) > 0)
  end)

  it("gives others once an assumption is left out", function()
    for _, left_out in ipairs { { 2, "apart" }, { 1, "scalars" }, { 1, "global_size" } } do
      local entry = new_entry()
      entry.variants[left_out[1]].assumes[left_out[2]] = nil
      assert.not_equal(own, (tuned.run(command(), { entry })), left_out[2])
    end
  end)

  it("is held to overlap only where it does", function()
    local entry = new_entry()
    entry.variants = {}
    for dimensions = 1, 2 do
      local assumes = { dimensions = dimensions, local_size = "any", offset = "any", apart = { 1 } }
      entry.variants[dimensions] = { assumes = assumes }
    end
    local _, outcome = tuned.run(command(), { entry })
    assert.equal(select(2, own:gsub("apart 0", "")), outcome.applied)
  end)
end)

describe("a variant", function()
  local function command(scene, source)
    return { programs.path "replaced", source or ADD, scene }
  end

  local function plays(scene, applied, own, source, env)
    local scene_command = tables.copy(command(scene, source), { env = env })
    local alone = programs.alone(scene_command)
    if alone:find "cannot" then return pending "the driver cannot" end
    local printed, outcome = tuned.run(scene_command, { tuned.add({}, source) })
    assert.equal(alone, printed)
    assert.same({ applied, own }, { outcome.applied, outcome.own }, table.concat(outcome.reasons, "\n"))
  end

  it("does not show in the program's queries or events", function()
    plays("queries", 2, 0)
  end)

  it("leaves the program its errors", function()
    local applied = support.driver == "oclgrind" and 2 or 1 -- Oclgrind takes a queue of another context
    plays("mistakes", applied, 5 - applied)
  end)

  it("takes a clone's own arguments #slow", function()
    plays("clones", 3, 0)
  end)

  it("is released with the program, in each context #slow", function()
    plays("contexts", 3, 0)
  end)

  it("is built for each device #slow", function()
    plays("devices", 2, 0, nil, { POCL_DEVICES = support.driver == "pocl" and "pthread pthread" or nil })
  end)

  it("serves threads, with their own kernels and with one between them #slow", function()
    if support.driver == "oclgrind" then return pending "Oclgrind crashes when threads share a queue" end
    plays("threads", 800, 0)
  end)

  it("counts shared virtual memory as overlapping the host's #slow", function()
    plays("shared_memory", 1, 3)
  end)

  it("counts an image as overlapping its buffer #slow", function()
    local source = "kernel void add(global int *out, read_only image1d_buffer_t in, int step) {"
      .. "  out[0] += step + read_imagei(in, 1).x; }"
    plays("images", 1, 1, source)
  end)

  it("may have its own source, arguments and range, and an edit is tried first #slow", function()
    local edit = tuned.add {
      name = "other",
      arguments = { { from = 3 }, { local_bytes = 64 }, { from = 1 }, { bytes = file.hex(("=i2"):pack(7)) } },
      global_size = { 1, 6 },
      offset = { 0, 1 },
      local_size = "driver",
      assumes = { dimensions = 1, global_size = { 64 }, local_size = { 4 } },
    }
    edit.edited = "captured/add"
    edit.source = [[kernel void other(int step, local int *shared, global int *out, short given) {
      if (get_global_id(0) + get_global_id(1) == 1) out[0] = 1000 * given + 100 * step + get_global_size(1);
    }]]
    assert.equal("7106\n", (tuned.run(command "once", { edit, tuned.add {} })))
  end)

  it("has the range that tuned.range gives #slow", function()
    local source = [[kernel void add(global int *out, global int *in, int step) {
      if (get_global_id(0) == get_global_offset(0))
        out[0] = 10000 * get_global_size(0) + 100 * get_global_offset(0) + get_local_size(0);
    }]]
    for _, fields in ipairs {
      { local_size = { 24 }, padded = true },
      { local_size = { 24 } },
      { local_size = { 16 } },
      { local_size = { 16 }, assumes = { dimensions = 1, local_size = { 4 }, least_items = 64, most_items = 64 } },
      { local_size = { 16 }, assumes = { dimensions = 1, local_size = { 4 }, least_items = 65 } },
      { local_size = { 16 }, assumes = { dimensions = 1, local_size = { 4 }, most_items = 63 } },
      { local_size = { 16 }, assumes = { dimensions = 1, local_size = { 4 }, offset = { 1 } } },
      { local_size = { 16 }, assumes = { dimensions = 1 } },
    } do
      local entry, own = tuned.add(fields, source), { global_size = { 64 }, local_size = { 4 } }
      local range = file.range(entry.variants[1], own) or own
      local expected = 10000 * range.global_size[1] + 100 * (range.offset or { 0 })[1] + range.local_size[1]
      assert.equal(expected .. "\n", (tuned.run(command("once", source), { entry })))
    end
  end)

  it("gives way when the driver refuses it, and lucl run says what happened #slow", function()
    local entry = tuned.add { label = "sound" }
    for _, fields in ipairs {
      { label = "broken", inserts = { { at = 0, text = "#error no\n" } } },
      { label = "misnamed", name = "absent" },
      { label = "short", arguments = { { from = 1 } } },
      { label = "odd", local_size = { 7 } },
      {
        label = "two",
        assumes = { dimensions = 1, local_size = "any", scalars = { { argument = 3, bytes = "02000000" } } },
      },
    } do
      table.insert(entry.variants, 1, tuned.add(fields).variants[1])
    end
    local path = tuned.save { entry, tuned.add({}, ADD .. " "), tables.copy(entry, { kernel = "idle" }) }
    local options = { env = { XDG_CACHE_HOME = tuned.cache } }
    local printed, said = programs.lucl("run -v --tuned " .. path, command "once", options)
    assert.equal("1\n", printed)
    holds(said, "add: applied to 1 launch\n  sound took 1\n", "two: in 1 launch, argument 3 had another value")
    holds(said, "odd: in 1 launch, its groups did not divide", "short: in 1 launch, the driver refused")
    holds(said, "misnamed: in 1 launch, it could not be built: ", "broken: in 1 launch, it could not be built: ")
    holds(said, "add: not applied\n  it was built from another source", "idle: not applied\n  it was not launched")
  end)

  it("is built with no warnings, and leaves the program's later builds theirs", function()
    for scene, expected in pairs { once = "11\n", warnings = "11\nwarned\n" } do
      local noisy = { at = 0, text = ("#warning %s %d\n"):format(scene, os.time()) }
      local path = tuned.save { tuned.add { inserts = { noisy, { at = #ADD - 3, text = " + 10" } } } }
      local options = { env = { XDG_CACHE_HOME = tuned.cache } }
      local printed, said = programs.lucl("run --tuned " .. path, command(scene), options)
      assert.equal(expected, printed)
      assert.is_true(scene == "warnings" or said == "", said)
    end
  end)

  it("applies under lucl profile, around lucl run or inside it", function()
    local run = { "run", "--tuned", tuned.save { tuned.add { inserts = { { at = #ADD - 3, text = " + 10" } } } }, "--" }
    for _, words in ipairs {
      { "profile", "--", support.build .. "/lucl", table.unpack(run) },
      tables.copy(run, { [5] = support.build .. "/lucl", [6] = "profile", [7] = "--" }),
    } do
      table.move(command "once", 1, 3, #words + 1, words)
      local printed, said = support.lucl(words, { env = { XDG_CACHE_HOME = tuned.cache } })
      assert.equal("11\n", printed, said)
      assert.matches("\nadd [^\n]* 1 ", said)
      assert.not_matches("applied", said)
    end
  end)
end)

describe("the cache of builds", function()
  local command = { "", ADD, "once" }
  lazy_setup(function()
    command[1] = programs.path "replaced"
  end)

  local function items(cache)
    local found = {}
    for name in uv.fs_scandir_next, uv.fs_scandir(cache .. "/lucl/builds") do
      table.insert(found, cache .. "/lucl/builds/" .. name)
    end
    return found
  end

  it("is private, serves a second run, and mends damage #slow", function()
    local cache = support.tempdir()
    local function run()
      assert.equal(1, select(2, tuned.run(command, { tuned.add {} }, cache)).applied)
      assert.equal(1, #items(cache))
      return items(cache)[1], uv.fs_stat(items(cache)[1]).ino
    end
    local item, inode = run()
    assert.same({ 448, 384 }, { uv.fs_stat(cache .. "/lucl/builds").mode & 511, uv.fs_stat(item).mode & 511 })
    assert.same({ item, inode }, { run() })
    local bytes = support.read(item)
    for _, damaged in ipairs { "", bytes:sub(1, #bytes // 2), bytes:sub(1, 99) .. "damage" .. bytes:sub(106) } do
      support.write(item, damaged)
      run()
      assert.not_equal(damaged, support.read(item))
    end
  end)

  it("holds no build that includes a file #slow", function()
    local cache, header = support.tempdir(), support.tempdir() .. "/extra.h"
    local entry = tuned.add { inserts = { { at = #ADD - 3, text = ('\n#include "%s"\n'):format(header) } } }
    for extra = 1, 2 do
      support.write(header, "+" .. extra)
      assert.equal(1 + extra .. "\n", (tuned.run(command, { entry }, cache)))
    end
    assert.same({}, items(cache))
  end)

  it("is not a folder that others can write to, and keeps what was used last #driverless", function()
    local cache, temporary = support.tempdir(), support.tempdir()
    local function lua(code)
      local script = support.write(temporary .. "/script.lua", code)
      return (support.lucl({ script }, { env = { XDG_CACHE_HOME = cache, TMPDIR = temporary } }))
    end
    local folder = lua 'io.write(require("lucl.layer.build_cache").folder())'
    for age = 1, 4 do
      local path = support.write(folder .. "/" .. age, "")
      local descriptor = uv.fs_open(path, "w", 384)
      uv.fs_ftruncate(descriptor, 100 << 20)
      uv.fs_close(descriptor)
      uv.fs_utime(path, 0, os.time() - age * 10)
    end
    lua 'require("lucl.layer.build_cache").trim(0)'
    assert.same({ cache .. "/lucl/builds/1", cache .. "/lucl/builds/2" }, items(cache))
    uv.fs_chmod(folder, tonumber("777", 8))
    holds(lua 'io.write(require("lucl.layer.build_cache").folder())', temporary .. "/lucl-builds-")
  end)

  it("knows a binary that the program cached under lucl run, while its headers stay #slow", function()
    local source = "kernel void work(global float *x) { x[get_global_id(0)] += 1; }"
    local folder, cache = support.tempdir(), support.tempdir()
    support.write(folder .. "/work.cl", source)
    local variant = { name = "work", assumes = { dimensions = 1, local_size = "any" } }
    local entry = tuned.entry("work", source, { headers = { { path = "new.h" } }, variants = { variant } })
    entry.source = source:gsub("1;", "2;")
    local function applied(how, own_cache)
      local words = { programs.path "from_file", "work.cl", "", 4, 4, how, cwd = folder }
      local printed, outcome = tuned.run(words, { entry }, own_cache or cache)
      assert.equal(outcome.applied > 0 and "41.5\n" or "21.5\n", printed)
      return outcome.applied
    end
    assert.same({ 5, 5, 0 }, { applied "cached", applied "binary", applied("binary", support.tempdir()) })
    support.write(folder .. "/new.h", "")
    assert.equal(0, applied "binary")
  end)
end)
