-- The layer and its host, both built with a sanitizer, whose every report fails the host.
local by_hand = require "spec.layer.tuned"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local lucl = programs.lucl

-- Returns a function that makes a command of a program's name and arguments, and the variables that choose the layer.
local function sanitized(sanitizers)
  local flag, layer = "-fsanitize=" .. sanitizers, support.tempdir() .. "/layer.so"
  local flags = "LAYER_FLAGS=-O1 -fno-sanitize-recover=all " .. flag
  local _, stderr, code = support.spawn("make", { "-s", layer, flags }, { env = { MAKEFLAGS = false } })
  assert.equal(0, code, stderr)
  local env = {
    LUCL_LAYER_LIBRARY = layer,
    ASAN_OPTIONS = "detect_leaks=0", -- the hosts release little
    TSAN_OPTIONS = "halt_on_error=1 ignore_noninstrumented_modules=1 detect_deadlocks=0",
  }
  local function command(name, ...)
    -- GCC's sanitizers before 14 cannot start under the widest randomisation of addresses.
    return { "setarch", uv.os_uname().machine, "-R", programs.path(name, flag), ... }
  end
  return command, env
end

local function is_elsewhere()
  return support.driver ~= "pocl" or support.sanitized
end

-- Captures as lucl tune does, with little room, and then applies a size for the named kernels. Returns how many
-- launches were captured.
local function resize(command, options, sizes)
  command.cwd = options.cwd
  command.env = options.env
  local file = support.tempdir() .. "/a.tuned"
  tuned.update(file, "app", programs.entries(command, sizes))
  assert.equal("", select(2, lucl("run --tuned " .. file, command, options)))
  local plan = { sample = 1, limit = 1 << 20, room = 50000, allowance = 1 << 50 }
  plan.rules = { { action = "capture_spread" } }
  local run <close> = programs.run(command, plan)
  return #run.log.captures
end

-- Plays scenes of programs/replaced.c with a variant that the layer builds, and then loads from its cache.
local function replace(command, env, scenes)
  local cache = support.tempdir()
  for scene in scenes:gmatch "%S+" do
    local words = command("replaced", by_hand.ADD, scene)
    words.env = env
    assert.is_true(select(2, by_hand.run(words, { by_hand.add {} }, cache)).applied > 0)
  end
end

describe("#slow the layer", function()
  it("is clean under ASan and UBSan", function()
    if is_elsewhere() then return pending "it runs once, on PoCL" end
    local command, env = sanitized "address,undefined"
    local options = { cwd = programs.folder_for_arguments(), env = env }
    lucl("profile", command "witness", { env = env, code = 3 })
    lucl("profile --sample 3", command "threads", options)
    lucl("profile", command("released", programs.long(), "queue"), options)
    lucl("profile", command("healthy", 3000, 1, "fork"), options)
    lucl("profile", command("healthy", 3000, 1, "full"), options)
    programs.holds(select(2, lucl("capture -k values -k sample", command("arguments", "more"), options)), "Captured")
    assert.equal(9, resize(command "arguments", options, { sample = { 1, 1 }, within = { 1 }, hidden = { 1 } }))
    replace(command, env, "queries clones contexts shared_memory")
  end)

  it("is clean under TSan, with threads that share a queue", function()
    if is_elsewhere() then return pending "it runs once, on PoCL" end
    local command, env = sanitized "thread"
    local options = { cwd = support.tempdir(), env = env }
    assert.matches("\nchurn +1,004 ", select(2, lucl("profile", command "threads", options)))
    lucl("profile --sample 3", command "threads", options)
    lucl("capture --launch 500", command "threads", options)
    assert.is_true(resize(command "threads", options, { churn = { 4 } }) >= 3)
    replace(command, env, "threads")
  end)
end)
