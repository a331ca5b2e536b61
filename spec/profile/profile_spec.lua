local cl = require "lucl"
local faults = require "spec.faults.driver"
local json = require "dkjson"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local uv = require "luv"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

local function finding(profile, kind)
  for _, found in ipairs(profile.findings) do
    if found.kind == kind then return found.message end
  end
  error(("no finding of kind %s in:\n%s"):format(kind, profile), 2)
end

describe("a profile", function()
  it("has every command with its times", function()
    local profile = programs.profile { path "healthy", 3, programs.long() }
    assert.same({ churn = 3, write = 1, read = 1 }, programs.counts(profile))
    local sum = 0
    for i = 2, 4 do
      local command = profile.commands[i]
      assert.same({ "kernel", 1 }, { command.kind, command.queue })
      assert.is_true(command.queued <= command.started and command.ended <= profile.wall * 1e9)
      sum = sum + command.duration
    end
    assert.near(sum, profile.kernels, 1e-9)
    assert.is_true(sum > 0.01 and profile.waited > 0 and profile.cpu > 0)
    assert.same({ 8, 0, 1 }, { profile.commands[1].bytes, profile.exit_code, #profile.builds })
    assert.same({ { support.queue().device.name }, {}, false }, { profile.queues, profile.notes, profile.incomplete })
    assert.same({ "churn", 3 }, { profile.by_kernel[1].name, profile.by_kernel[1].count })
  end)

  it("changes nothing that the program sees", function()
    local alone, messages, code = support.spawn(path "witness", {}, { input = "x" })
    assert.equal(3, code, messages)
    local watched, with_summary = lucl("profile", { path "witness" }, { input = "x", code = 3 })
    assert.equal(alone, watched)
    assert.equal(messages, with_summary:sub(1, #messages))
  end)

  it("counts every launch of several threads and contexts", function()
    if support.driver == "oclgrind" then return pending "Oclgrind is not safe with threads" end
    local profile = programs.profile { path "threads" }
    assert.same({ { churn = 1004 }, 3, {} }, { programs.counts(profile), #profile.queues, profile.notes })
  end)

  it("joins child processes in the order enqueued, and keeps a forked child's calls apart", function()
    local profile = programs.profile { "sh", "-c", '"$0" 20 1 & "$0" 30 1 fork; wait', path "healthy" }
    assert.same({ churn = 50, write = 2, read = 2 }, programs.counts(profile))
    for i = 2, #profile.commands do
      assert.is_true(profile.commands[i - 1].queued <= profile.commands[i].queued)
    end
    assert.same({ 1, "clRetainContext", {} }, { #profile.failures, profile.failures[1].call, profile.notes })
  end)

  it("times one launch in N, and counts them all", function()
    local profile, timed = programs.profile { path "healthy", 100, 1, sample = 10 }, 0
    for _, command in ipairs(profile.commands) do
      if command.kind == "kernel" and command.duration then timed = timed + 1 end
    end
    assert.same({ 100, 10 }, { programs.counts(profile).churn, timed })
    assert.near(profile.by_kernel[1].total, profile.kernels, 1e-6)
    holds(profile.notes[1], "estimates")
  end)

  it("has no times from a driver that counts instead of timing, and says so", function()
    local env = faults.env { stamps = "counted" }
    env.OPENCL_LAYERS = env.OPENCL_LAYERS .. ":" .. uv.fs_realpath(support.build .. "/lib/lucl/layer.so")
    local profile = programs.profile { path "healthy", 3, 1, env = env }
    assert.same({ 0, "timer fault" }, { profile.kernels, profile.commands[2].problem })
    holds(profile.notes[1], "no times for 5 commands")
    local options = { env = env, cwd = support.tempdir(), code = 2 }
    holds(select(2, lucl("tune", { path "healthy", 3, 1 }, options)), "no kernel that the driver timed")
  end)

  it("says that it lacks what an extension's function enqueues", function()
    if not support.queue().device:has "cl_khr_command_buffer" then return pending "there are no command buffers" end
    local notes = programs.profile({ path "healthy", 1, 1, "extension" }).notes
    assert.equal(1, #notes)
    holds(notes[1], "enqueued through clEnqueueCommandBufferKHR are missing")
  end)

  it("keeps the builds of one name apart", function()
    local profile = programs.profile { path "healthy", 2, 1, "variant" }
    local counts = {}
    for _, kernel in ipairs(profile.by_kernel) do
      counts[kernel.build] = { kernel.name, kernel.count, kernel.options }
    end
    assert.same({ { "churn", 2, "" }, { "churn", 1, "-cl-mad-enable" } }, counts)
    holds(tostring(profile), "churn #1", "churn #2", "-cl-mad-enable")
  end)

  it("has what came before a kill", function()
    local profile = programs.profile { path "healthy", 300, 1, "kill" }
    assert.same(
      { 137, 9, 300, {} },
      { profile.exit_code, profile.signal, programs.counts(profile).churn, profile.notes }
    )
  end)

  it("is printed when a signal to lucl ends the program", function()
    local function watch(_, process)
      process:kill "sigterm"
    end
    local _, summary = lucl("profile", { path "healthy", 2, 1, "hang" }, { watch = watch, code = 143 })
    holds(summary, "was ended by signal 15", "churn")
  end)

  it("says what is missing when the log cannot grow, and the program goes on", function()
    local alone = support.spawn(path "healthy", { "3000", "1" })
    local stdout, summary = lucl("profile", { path "healthy", 3000, 1, "full" })
    assert.equal(alone, stdout)
    holds(summary, "the layer stopped recording healthy", "file too large", "churn")
  end)

  it("takes no more of the program's memory for more launches", function()
    if support.driver == "oclgrind" then return pending "Oclgrind is too slow" end
    local function growth(run)
      run(1000)
      return tonumber(run(60000):match "^%d+") - tonumber(run(1000):match "^%d+")
    end
    local kibibytes = growth(function(launches)
      return (select(2, lucl("profile", { path "healthy", launches, 1, "memory" })))
    end)
    assert.is_true(kibibytes < 2048, kibibytes) -- the log alone has 7 MiB
  end)

  it("is saved over an older file, and not over one that the program made by itself", function()
    local folder = support.tempdir()
    local old = support.write(folder .. "/old.txt", "old")
    local script = '"$0" 1 1; echo mine > $NAME'
    local profile = programs.profile { "sh", "-c", script, path "healthy", cwd = folder, env = { NAME = "a.txt" } }
    holds(support.read(profile:save(old)), "churn")
    support.fails(function()
      profile:save(folder .. "/a.txt")
    end, "a-2.txt")
    assert.equal("mine\n", support.read(folder .. "/a.txt"))
  end)

  it("is saved as a trace that lucl diff compares", function()
    local options = { cwd = support.tempdir() }
    lucl("profile -o fast.json", { path "healthy", 9, programs.long() // 1000 }, options)
    lucl("profile -o slow.json -o slow.txt", { path "healthy", 9, programs.long() // 5 }, options)
    local categories = {}
    for _, event in ipairs(json.decode(support.read(options.cwd .. "/slow.json")).traceEvents) do
      categories[event.cat or ""] = (categories[event.cat or ""] or 0) + 1
    end
    assert.same({ 9, 1, 1 }, { categories.kernel, categories.build, categories.read })
    holds(support.read(options.cwd .. "/slow.txt"), "churn")
    holds(lucl("diff slow.json slow.json", nil, options), "churn", "same")
    holds(lucl("diff fast.json slow.json", nil, { cwd = options.cwd, code = 1 }), "churn", "slower")
  end)
end)

describe("a profile's findings name", function()
  it("the transfers' rates", function()
    assert.matches("256 MiB in 8 writes at [%d.]+ %a?B/s", finding(programs.profile { path "throughput" }, "transfer"))
  end)

  it("a source that is built again and again", function()
    holds(finding(programs.profile { path "healthy", 1, 1, "rebuild" }, "rebuild"), "churn was built 3 times")
  end)
end)

describe("#driverless lucl profile", function()
  it("says why it may have seen no OpenCL call, and saves nothing", function()
    local folder = support.tempdir()
    local _, message = lucl("profile -o a.html", { "true" }, { cwd = folder, code = 2 })
    holds(message, "no OpenCL call was seen", "loader has no layers")
    assert.is_nil(io.open(folder .. "/a.html"))
    lucl("profile", { "sh", "-c", "exit 5" }, { code = 5 })
  end)

  it("refuses a mistake before it runs anything", function()
    local folder = support.tempdir()
    local mistakes = { ["-o a.csv"] = "another format", ["-o no/a.html"] = "no folder", ["--sample 0"] = "whole" }
    for words, why in pairs(mistakes) do
      holds(select(2, lucl("profile " .. words, { "touch", "ran" }, { cwd = folder, code = 2 })), why)
    end
    assert.is_nil(io.open(folder .. "/ran"))
    for why, command in pairs {
      ["No such file"] = { "./absent" },
      ["name a program"] = {},
      ["did you mean 'cwd'"] = { "true", cdw = "." },
      ["no folder"] = { "true", cwd = "/absent" },
      ["env cannot set"] = { "true", env = { A = {} } },
      ["word 2"] = { "true", {} },
    } do
      support.fails(function()
        cl.profile(command)
      end, why)
    end
  end)

  it("gives the program its folder and environment", function()
    local folder = support.tempdir()
    local command =
      { "sh", "-c", 'echo "$MODE ${HOME-none}" > seen', cwd = folder, env = { MODE = "a b", HOME = false } }
    support.fails(function()
      cl.profile(command)
    end, "no OpenCL call")
    assert.equal("a b none\n", support.read(folder .. "/seen"))
  end)
end)
