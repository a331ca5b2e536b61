local Random = require "lucl.random"
local log = require "lucl.layer.log"
local page = require "lucl.profile.page"
local profile = require "lucl.profile"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local uv = require "luv"

local CASES = 600 * (tonumber(os.getenv "LUCL_FUZZ") or 1)
local HEAD = 16
local NUMBERS = { 0, 1, -1, 2, 3, 7, 255, 1 << 31, -1 << 31, 1 << 32, 1 << 56, math.maxinteger, math.mininteger }

-- A real log, as its head and its records, and the moment before it began. The program is a copy that is then
-- removed, so that no profile takes the time to resolve its places.
local function recorded(command, plan)
  local copy = support.tempdir() .. "/app"
  assert(uv.fs_copyfile(command[1], copy))
  command[1] = copy
  local origin = math.floor(uv.hrtime())
  local run <close> = programs.run(command, plan)
  os.remove(copy)
  for name in uv.fs_scandir_next, uv.fs_scandir(run.folder) do
    if name:find "%.log$" then
      local bytes, at = support.read(run.folder .. "/" .. name), HEAD + 1
      local records = { bytes:sub(1, HEAD), origin = origin }
      while ("<I4"):unpack(bytes, at) > 0 do
        table.insert(records, bytes:sub(at, at + ("<I4"):unpack(bytes, at) - 1))
        at = at + #records[#records]
      end
      return records
    end
  end
end

local folder
local function read(bytes, origin)
  folder = folder or support.tempdir()
  support.write(folder .. "/1-2.log", bytes)
  return log.read(folder, origin)
end

local function replace(record, at, bytes)
  return record:sub(1, at) .. bytes .. record:sub(at + #bytes + 1)
end

local function damage(records, random)
  local at, other = random(#records), random(#records)
  local record = records[at]
  local how = random(6)
  if how == 1 then
    table.remove(records, at)
  elseif how == 2 then
    table.insert(records, other, record)
  elseif how == 3 then
    records[at] = replace(record, random(0, #record - 1), string.char(random(0, 255)))
  elseif how == 4 then -- another type, or another count of numbers
    records[at] = replace(record, 2 + 2 * random(2), string.char(random(0, 45)))
  else
    records[at] =
      replace(record, 8 * random(0, math.min(#record // 8 - 1, 11)), ("<i8"):pack(NUMBERS[random(#NUMBERS)]))
  end
end

describe("the reader of the layer's log", function()
  local logs
  lazy_setup(function()
    local capture = { sample = 1, limit = 1 << 20, rules = { { action = "capture_one", launch = 1 } } }
    logs = {
      recorded({ programs.path "healthy", 6, 1, "rebuild" }, { sample = 2 }),
      recorded({ programs.puzzle "zero_time.c" }, capture),
      recorded({ programs.path "healthy", 2, 1 }, capture),
    }
  end)

  it("keeps all that comes before a cut, wherever that is", function()
    local bytes, before = table.concat(logs[1]), 0
    for length = 0, #bytes, 4 do
      local count = #read(bytes:sub(1, length), logs[1].origin).timeline.commands
      assert.is_true(count >= before)
      before = count
    end
    assert.equal(8, before)
  end)

  it("passes over a type of record that it does not know, and reads no other version", function()
    local records = table.move(logs[1], 1, #logs[1], 1, {})
    table.insert(records, 4, ("<I4I2I2i8"):pack(16, 999, 1, 5))
    local found = read(table.concat(records), logs[1].origin)
    assert.same({ 8, {} }, { #found.timeline.commands, found.notes })
    programs.holds(read(replace(table.concat(records), 8, "\1"), 0).notes[1], "could not write")
  end)

  it("makes a profile that prints and saves from any damaged log", function()
    local damaged, trace = 0, support.tempdir() .. "/trace.json"
    for seed = 1, CASES do
      local random, sound = Random.new(seed), logs[1 + seed % #logs]
      local records = table.move(sound, 1, #sound, 1, {})
      for _ = 1, random(4) do
        damage(records, random)
      end
      local ok, problem = xpcall(function()
        local run = { log = read(table.concat(records), sound.origin), name = "app", exit_code = 0, wall = 9, cpu = 1 }
        local made = profile.of_run(run, 2)
        assert(utf8.len(tostring(made)) and utf8.len(page.render(made)))
        assert(made.kernels >= 0 and made.transfers >= 0 and made.waited >= 0)
        made:save(trace)
        if run.log.notes[1] then damaged = damaged + 1 end
      end, debug.traceback)
      assert(ok, ("seed %d: %s"):format(seed, problem))
    end
    assert.is_true(damaged > CASES / 4 and damaged < CASES)
  end)
end)
