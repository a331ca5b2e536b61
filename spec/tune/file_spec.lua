local programs = require "spec.layer.programs"
local support = require "spec.support"
local tables = require "lucl.tables"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

local HEADER = "#define EXTRA 0\n"

local function new_folder(source)
  local folder = support.tempdir()
  uv.fs_mkdir(folder .. "/headers", tonumber("755", 8))
  support.write(folder .. "/headers/step.h", HEADER)
  support.write(folder .. "/work.cl", source)
  return folder
end

describe("a tuned entry", function()
  local PLAIN = '#include "step.h"\nkernel void work(global float *x) { x[get_global_id(0)] += EXTRA; }'
  local OBSERVING = HEADER:gsub("EXTRA 0", "EXTRA get_local_id(0)")

  local function tuned_for(command)
    local file = support.tempdir() .. "/a.tuned"
    tuned.update(file, "app", programs.entries(command, { work = { 8 } }))
    return file
  end

  local function applies(file, command, folder, env)
    local options = { cwd = folder, env = env }
    local stdout, stderr = lucl("run --tuned " .. file, command, options)
    assert.equal(programs.alone(command, options), stdout)
    return not stderr:find "not applied"
  end

  it("applies only to the same source, options, device and range #slow", function()
    local app, folder = path "from_file", new_folder(PLAIN)
    local command = { app, "work.cl", "-I headers", 64, 1, cwd = folder }
    local file = tuned_for(command)
    assert.is_true(applies(file, command, folder))
    assert.is_false(applies(file, { app, "work.cl", "-I headers -DOTHER", 64, 1 }, folder))
    assert.is_false(applies(file, command, folder, { POCL_EXTRA_BUILD_FLAGS = "-DOTHER" }))
    assert.is_false(applies(file, { app, "work.cl", "-I headers", 128, 1 }, folder))
    assert.is_false(applies(file, { app, "work.cl", "-I headers", 64, 2 }, folder))
    assert.is_false(applies(file, command, new_folder(PLAIN .. " ")))
    support.write(file, (support.read(file):gsub('"driver":"', "%0older ")))
    assert.is_false(applies(file, command, folder))
  end)

  it("applies only where the compiler finds the same headers #slow", function()
    local folder = new_folder(PLAIN)
    local command = { path "from_file", "work.cl", "-I first -I headers -I " .. folder, 64, 1, cwd = folder }
    local file, edited, shadowed = tuned_for(command), new_folder(PLAIN), new_folder(PLAIN)
    assert.is_true(applies(file, command, edited))
    support.write(edited .. "/headers/step.h", OBSERVING)
    assert.is_false(applies(file, command, edited))
    uv.fs_mkdir(shadowed .. "/first", tonumber("755", 8))
    support.write(shadowed .. "/first/step.h", OBSERVING)
    assert.is_false(applies(file, command, shadowed))
  end)

  it("applies beside one of the same source whose headers are out of date", function()
    local folder = new_folder(PLAIN)
    local command = { path "from_file", "work.cl", "-I headers", 64, 1, cwd = folder }
    local file = tuned_for(command)
    support.write(folder .. "/headers/step.h", "#define EXTRA 1\n")
    command[4] = 128
    tuned.update(file, "app", programs.entries(command, { work = { 8 } }))
    assert.matches(
      "^lucl: work over 64: not applied\n[^\n]*\n$",
      select(2, lucl("run --tuned " .. file, command, { cwd = folder }))
    )
  end)

  it("applies to the binary that the program cached", function()
    local folder = new_folder(PLAIN)
    local command = { path "from_file", "work.cl", "-I headers", 64, 1, "cached", cwd = folder }
    local file = tuned_for(command)
    command[6] = "binary"
    assert.is_true(applies(file, command, folder))
  end)

  it("is for the build that was launched, where a program is built again with other options #slow", function()
    local folder = new_folder "kernel void work(global float *x) { x[get_global_id(0)] += STEP; }"
    local command = { path "from_file", "work.cl", "-DSTEP=1", 64, 1, "again", cwd = folder }
    lucl("capture", command, { cwd = folder })
    assert.same({ 1 }, dofile(folder .. "/captured/work/sweep.lua").params.STEP)
    assert.is_true(applies(tuned_for(command), command, folder))
  end)
end)

describe("#driverless a tuned file", function()
  local GOOD = [[{"format":"lucl-tuned","version":1,"entries":[{"kernel":"k","program":"00000000000000ff",
    "device":{"name":"a","driver":"b"},"global_size":[64,6],"tuned_size":[8,3]}]}]]

  local function run(text, code)
    local file = support.write(support.tempdir() .. "/a.tuned", text)
    return lucl("run --tuned " .. file, { "sh", "-c", "echo ran; exit 7" }, { code = code })
  end

  it("opens as an editor saves it, and leaves the program its output and exit code", function()
    assert.equal("ran\n", (run("\u{FEFF}" .. GOOD:gsub("\n", "\r\n") .. "\r\n", 7)))
  end)

  it("is refused, with the cause, before the program runs", function()
    for why, text in pairs {
      ["must divide"] = GOOD:gsub("8,3", "8,4"),
      ["tuned_size of entry 1"] = GOOD:gsub("8,3", "8"),
      ["program of entry 1"] = GOOD:gsub("ff", "00"),
      ["version 3"] = GOOD:gsub(":1,", ":3,"),
      ["not a file that lucl tune wrote"] = GOOD:sub(1, 60),
    } do
      local stdout, stderr = run(text, 2)
      assert.equal("", stdout)
      holds(stderr, why)
    end
  end)

  it("of version 2 is refused for each field that the layer could not trust", function()
    local function fault(variant, assumes, entry)
      assumes = tables.copy({ dimensions = 2 }, assumes)
      entry = tables.copy({ kernel = "k", program = "00000000000000ff", source = "abc", memory = { 1, 2 } }, entry)
      entry.device = { name = "a", driver = "b" }
      entry.variants = entry.variants or { tables.copy({ name = "k", assumes = assumes }, variant) }
      return select(2, pcall(tuned.update, support.tempdir() .. "/a.tuned", "app", { entry }))
    end
    assert.equal(0, fault({ order = { 2, 1 }, padded = true, local_size = { 4, 4 } }, { apart = { 2 } }))
    for place, said in pairs {
      ["list of variants"] = fault({}, {}, { variants = {} }),
      ["the source of entry"] = fault({}, {}, { source = "a\0b" }),
      ["assumed dimensions"] = fault({}, { dimensions = 4 }),
      ["assumed aligned"] = fault({}, { aligned = 16 }),
      ["assumed apart"] = fault({}, { apart = { 3 } }),
      ["assumed scalars"] = fault({}, { scalars = { { argument = 3, bytes = "abc" } } }),
      ["assumed local_size"] = fault({}, { local_size = { 4 } }),
      ["the order"] = fault { order = { 1, 1 } },
      ["the inserts"] = fault { inserts = { { at = 2, text = "" }, { at = 1, text = "" } } },
      ["the arguments"] = fault { arguments = { { from = 1, bytes = "00" } } },
      ["the global_size"] = fault { global_size = { 64 } },
      ["the local_size"] = fault { local_size = { 4, 0 } },
      ["the padded"] = fault({ padded = true, local_size = { 4, 4 } }, { offset = "any" }),
      ["the name"] = fault({}, {}, { variants = { { order = { 2, 1 }, assumes = { dimensions = 2 } } } }),
    } do
      holds(tostring(said), place)
    end
  end)

  it("gives a padded range the true sizes as its offset, in the variant's order", function()
    local variant = { order = { 2, 1 }, local_size = { 8, 4 }, padded = true, assumes = { dimensions = 2 } }
    local range = tuned.range(variant, { global_size = { 5, 17 } })
    assert.same({ global_size = { 24, 8 }, offset = { 17, 5 }, local_size = { 8, 4 } }, range)
  end)

  it("never replaces another file, or one that it cannot keep whole, and says so before the program runs", function()
    for text, why in pairs {
      ["\127ELF"] = "would overwrite",
      [GOOD:sub(1, 60)] = "not a file",
      [GOOD:gsub(":1,", ":3,")] = "version 3",
    } do
      local file = support.write(support.tempdir() .. "/app", text)
      local printed, said = lucl("tune -o " .. file, { "echo", "ran" }, { code = 2 })
      holds(said, why)
      assert.same({ "", text }, { printed, support.read(file) })
    end
  end)

  it("keeps the entries for other launches, and replaces or removes those that were tuned again", function()
    local file = support.write(support.tempdir() .. "/a.tuned", (GOOD:gsub("64,6", "64.0,6")))
    local old = tuned.load(file)[1]
    local others = {}
    for key, value in pairs {
      kernel = "other",
      program = "00000000000000fe",
      device = { name = "a", driver = "c" },
      global_size = { 128, 6 },
      offset = { 1, 0 },
      local_size = { 1, 1 },
    } do
      table.insert(others, tables.copy(old, { [key] = value }))
    end
    assert.same({ 1, 0 }, { tuned.update(file, "app", others) })
    local new = tables.copy(old, { global_size = { 64, 6 }, tuned_size = { 4, 2 } })
    assert.same({ 6, 0 }, { tuned.update(file, "app", { new }, { new }) })
    assert.same(new, tuned.load(file)[7])
    assert.same({ 6, 1 }, { tuned.update(file, "app", {}, { new }) })
    assert.same(others, tuned.load(file))
    local general = tables.copy(old)
    general.global_size = nil
    assert.same({ 6, 0 }, { tuned.update(file, "app", { tables.copy(general, { edited = "folder" }) }) })
    assert.same({ 4, 0 }, { tuned.update(file, "app", { general }) })
  end)
end)
