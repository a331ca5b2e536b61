local cl = require "lucl"
local json = require "dkjson"
local measure = require "spec.measure.support"
local support = require "spec.support"

local function column(list, key)
  local values = {}
  for i, item in ipairs(list) do
    values[i] = item[key]
  end
  return values
end

-- A builder with commands given as {name, kind, queue, queued, enqueued, started, ended, bytes, thread, estimate}.
-- They go in as another program's would, through a log.
local function builder_with(commands)
  local builder, file, estimates = require("lucl.measure.timeline").builder(), io.tmpfile(), {}
  local function write(type, ...)
    local count = select("#", ...)
    file:write(("I4I2I2" .. ("i8"):rep(count)):pack(8 + 8 * count, type, count, ...))
  end
  file:write "lucl-log\2\0\0\0\0\0\0\0"
  write(1)
  for i, command in ipairs(commands) do
    local queued, enqueued, started, ended, bytes, _, estimate = table.unpack(command, 4, 10)
    write(5, 0, 0, i, bytes or 0, queued, 0, started and 1 or 0)
    if started then write(6, i, enqueued, 0, 0, started, ended) end
    estimates[i] = estimate
  end
  file:seek "set"
  builder.commands:read_layer_log(file, 0, function() end, function(_, _, i)
    return commands[i][1], commands[i][2], commands[i][3], i, commands[i][9]
  end)
  file:close()
  builder.estimates = estimates
  return builder
end

describe("cl.record", function()
  local q, other, slow, buffer, large
  setup(function()
    q, slow = support.queue(), measure.job(5000)
    other, buffer, large = cl.queue(q.device), q:buffer("int", 1000), measure.long_read(q)
    measure.launch(q, slow):wait()
  end)

  local function two_queues()
    return cl.record(function()
      local event = measure.launch(q, slow)
      q:read(large)
      other:fill(buffer, 1):wait()
      q:submit(slow.kernel, 1, slow.args[1], 1)
      return event
    end)
  end

  it("lists every command, and does not charge a read for the kernel before it", function()
    local timeline, event = two_queues()
    local commands = timeline.commands
    assert.same({ "churn", "read", "fill", "churn" }, column(commands, "name"))
    assert.same({ "kernel", "read", "fill", "kernel" }, column(commands, "kind"))
    assert.same({ 1, 1, 2, 1 }, column(commands, "queue"))
    local kernel, read = commands[1], commands[2]
    assert.near(event:duration(), kernel.duration, 1e-12)
    assert.is_true(read.started >= kernel.ended)
    assert.same({ 4 << 20, (4 << 20) / read.duration }, { read.bytes, read.bandwidth })
    assert.is_nil(kernel.bytes)
    assert.near(kernel.duration + commands[4].duration, timeline.kernels, 1e-12)
    assert.near(read.duration + commands[3].duration, timeline.transfers, 1e-12)
    assert.near(timeline.wall, timeline.kernels + timeline.transfers + timeline.idle, 1e-6)
    assert.is_true(timeline.cpu > 0 and timeline.waited > 0 and timeline.waited < timeline.wall)
    for _, command in ipairs(commands) do
      assert.is_true(0 <= command.queued and command.queued <= command.started)
      -- The two clocks are matched to within a tick of the driver's.
      assert.is_true(command.ended <= timeline.wall * 1e9 + 1e5)
      assert.equal("integer", math.type(command.started))
    end
    for _, part in ipairs { "churn", "B/s", "idle", "wall time", "CPU time", q.device.name } do
      assert.truthy(tostring(timeline):find(part, 1, true), part)
    end
  end)

  it("passes arguments and results, and stops recording after an error", function()
    assert.same({ 3, 4 }, { select(
      2,
      cl.record(function(a)
        return a, a + 1
      end, 3)
    ) })
    support.fails(function()
      cl.record(error, "inside")
    end, "inside")
    assert.same({}, { require("lucl.core").observe() })
    assert.matches("no commands", tostring(cl.record(function() end)))
    support.fails(function()
      cl.record "code"
    end, "must be a function")
  end)

  it("nests, and shows a bench as one wait", function()
    local inner
    local outer = cl.record(function()
      q:fill(buffer, 0)
      inner = cl.record(function()
        q:read(buffer)
      end)
      q:bench {
        run = function()
          q:fill(buffer, 0)
        end,
        name = "filling",
        samples = 2,
      }
    end)
    assert.same({ { "fill", "read" }, { "read" } }, { column(outer.commands, "name"), column(inner.commands, "name") })
    assert.truthy(table.concat(column(outer.waits, "name"), ","):find "bench filling")
  end)

  it("says why a command has no times, and does not hang on a blocked one", function()
    local gate, plain = cl.user_event(q.context), cl.queue { device = q.device, profiling = false }
    local timeline = cl.record(function()
      plain:fill(buffer, 0):wait()
      other:fill(buffer, 0, { after = { gate } })
    end)
    gate:complete()
    other:finish()
    assert.same({ "not profiled", "blocked" }, column(timeline.commands, "problem"))
    assert.matches("blocked", tostring(timeline))
    assert.matches("fill +2 +not profiled", timeline:summary())
    timeline:save(support.tempdir() .. "/trace.json")
  end)

  it("keeps the times of a queue that was released", function()
    local timeline = cl.record(function()
      local brief <close> = cl.queue(q.device)
      brief:fill(buffer, 0)
      brief:fill(buffer, 0):release()
    end)
    assert.is_number(timeline.commands[1].duration)
    assert.equal("released", timeline.commands[2].problem)
  end)

  it("sums up a long recording by name", function()
    local timeline = cl.record(function()
      for _ = 1, 250 do
        q:fill(buffer, 0)
      end
    end)
    assert.matches("fill +250 ", tostring(timeline))
    for i = 2, 250 do
      assert.is_true(timeline.commands[i].started >= timeline.commands[i - 1].ended)
    end
    assert.equal(250, select(2, timeline:list():gsub("\n", "")))
  end)

  it("takes a mean over the commands that have times", function()
    local timeline = cl.record(function()
      measure.launch(q, slow)
      measure.launch(cl.queue { device = q.device, profiling = false }, slow)
    end)
    local time = require("lucl.text").seconds(timeline.commands[1].duration)
    assert.matches(("churn +2 +%s +%s"):format(time, time), timeline:summary())
  end)

  it("says how its methods are called", function()
    local timeline = cl.record(function() end)
    for _, method in ipairs { "list", "summary", "save" } do
      support.fails(function()
        timeline[method] "trace.json"
      end, method .. ": expected lucl's timeline", "call :" .. method)
    end
  end)

  it("saves a track for the host and for each queue", function()
    local timeline, path = two_queues(), support.tempdir() .. "/trace.json"
    timeline:save(path)
    local trace, tracks, slices = json.decode(support.read(path)), {}, {}
    for _, event in ipairs(trace.traceEvents) do
      if event.name == "thread_name" then tracks[#tracks + 1] = event.args.name end
      if event.ph == "X" and event.pid == 2 then slices[event.args.number] = event end
    end
    assert.same({ "host", "queue 1: " .. q.device.name, "queue 2: " .. q.device.name }, tracks)
    assert.equal(1, trace.otherData.version)
    for i, command in ipairs(timeline.commands) do
      assert.equal(command.name, slices[i].name)
      assert.near(command.duration * 1e6, slices[i].dur, 1e-3)
    end
    support.fails(function()
      timeline:save(path .. "/nowhere")
    end, "cannot save", "nowhere")
    support.fails(function()
      timeline:save(path .. ".html")
    end, "ending of another format")
    support.fails(function()
      timeline:save "/dev/full"
    end, "No space")
  end)

  it("saves a trace that Chromium's importer reads #browser", function()
    local recorded, path = two_queues(), support.tempdir() .. "/trace.json"
    local commands, first = {}, recorded.commands[1]
    for i, name, kind, queue, queued, enqueued, started, ended in recorded:each() do
      commands[i] = { name, kind, queue, queued, enqueued, started, ended }
    end
    -- As on an out-of-order queue: a command that starts within another and ends after it.
    table.insert(commands, { "churn", "kernel", 1, first.queued, first.queued, first.started + 5, first.ended + 5 })
    local timeline = builder_with(commands):finish { queues = recorded.queues, wall = recorded.wall, cpu = 0 }
    timeline:save(path)
    local model = require("spec.timeline.chromium").import(support.read(path))
    local queue = ("queue %%d: %s"):format(q.device.name)
    assert.same({ "churn", "read", "churn" }, column(model.tracks[queue:format(1)], "name"))
    assert.same({ "churn" }, column(model.tracks[queue:format(1) .. " (overlapping)"], "name"))
    assert.same({ "fill" }, column(model.tracks[queue:format(2)], "name"))
    assert.equal("enqueue churn", model.tracks.host[1].name)
    assert.near(1e6 * first.duration, model.tracks[queue:format(1)][1].microseconds, 1e-3)
  end)
end)

describe("a timeline from plain records #driverless", function()
  local function finish(builder)
    return builder:finish { queues = { "a", "b" }, wall = 1e-6, cpu = 0, exit_code = 3 }
  end

  it("has totals, and each name's share of them", function()
    local builder = builder_with {
      { "slow", "kernel", 1, 0, 5, 100, 400 },
      { "read", "read", 2, 5, 9, 50, 150, 1000 },
      { "slow", "kernel", 1, 9, 12, nil, nil, nil, 2, 100 },
      { "marker", "marker", 1, 12, 13, 600, 900 },
    }
    builder:wait("finish", 13, 913)
    builder:wait("k.cl", 0, 50, 2, "build")
    local timeline = finish(builder)
    for field, nanoseconds in pairs { kernels = 400, transfers = 100, idle = 550, waited = 900 } do
      assert.near(nanoseconds * 1e-9, timeline[field], 1e-15, field)
    end
    assert.same({ 3, 1 }, { timeline.exit_code, #timeline.waits })
    assert.matches("slow +2 +400 ns +200 ns +80.0%%\n.*read +1 +100 ns +100 ns +20.0%%", timeline:summary())
    assert.near(0.8, timeline:groups()[1].share, 1e-12)
  end)

  it("writes any name into its trace as text, with exact times", function()
    local name, path = 'a"\\\nµ%s', support.tempdir() .. "/trace.json"
    local builder = builder_with {
      { name, "kernel", 1, 7, 1234581, 20, 1000020, nil, 2 },
      { "\255", "kernel", 2, 8, 8 },
    }
    builder:wait("early", -7, 0)
    finish(builder):save(path)
    local slices = {}
    for _, event in ipairs(json.decode(support.read(path)).traceEvents) do
      if event.ph == "X" then
        table.insert(slices, { event.name, event.tid, event.ts, event.dur, event.args.problem })
      end
    end
    assert.same({
      { "enqueue " .. name, 2, 0.007, 1234.574 },
      { name, 1000, 0.02, 1000 },
      { "enqueue \u{FFFD}", 1, 0.008, 0, "not sampled" },
      { "wait: early", 1, -0.007, 0.007 },
    }, slices)
  end)

  it("has a long list of commands that behaves as a plain one", function()
    local count = 10050
    local given = {}
    for i = 1, count do
      given[i] = { "k", "kernel", 1, i, i, 4 * i, 5 * i }
    end
    local commands = finish(builder_with(given)).commands
    assert.same({ count, 5 * count }, { #commands, commands[count].ended, commands[0], commands[count + 1] })
    commands[7].name = "seventh"
    collectgarbage()
    assert.equal("seventh", commands[7].name)
    table.sort(commands, function(a, b)
      return a.duration > b.duration
    end)
    assert.same({ count, 1 }, { commands[1].queued, table.remove(commands).queued })
    table.insert(commands, 1, { queued = 0 })
    local seen = 0
    for i, command in pairs(commands) do
      seen = seen + 1
      assert(command.queued == (i == 1 and 0 or count + 2 - i))
    end
    assert.equal(count, seen)
  end)
end)

describe("the time that commands keep a device busy #driverless", function()
  it("counts an overlap once, in whatever order they come", function()
    local a, b, c = { started = 0, ended = 30 }, { started = 20, ended = 40 }, { started = 100, ended = 110 }
    for _, spans in ipairs { { a, b, c }, { a, c, b }, { c, b, a } } do
      assert.near(50e-9, require("lucl.measure.observer").busy_time(spans), 1e-15)
    end
  end)
end)
