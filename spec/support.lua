-- What the specs share: the queue under test, files, and child processes.
local assert = require "luassert"
local uv = require "luv"

local support = {}

support.root = uv.cwd()
support.build = os.getenv "LUCL_BUILD" or support.root .. "/build"
support.sanitized = support.build:find "sanitize$" ~= nil

local queue
function support.queue()
  queue = queue or require("lucl").queue()
  return queue
end

local PLATFORMS = { Portable = "pocl", Oclgrind = "oclgrind", Intel = "intel", NVIDIA = "nvidia", rusticl = "rusticl" }

-- support.driver is found on first use, so that specs without a device never load one.
setmetatable(support, {
  __index = function(_, key)
    if key == "driver" then return PLATFORMS[support.queue().device.platform.name:match "^%a+"] or "other" end
  end,
})

-- They tell no `max_count` of sub-groups, and do not vectorise some kernels that PoCL 3 and 7 do.
function support.is_pocl_5_or_6()
  return support.driver == "pocl" and support.queue().device.driver_version:find "^[56]%." ~= nil
end

-- Asserts that `action` raises an error holding each plain text, and returns the error.
function support.fails(action, ...)
  local ok, err = pcall(action)
  assert(not ok, "expected an error")
  for _, text in ipairs { ... } do
    assert(tostring(err):find(text, 1, true), ("expected %q in: %s"):format(text, err))
  end
  return err
end

local scratch
-- A new empty folder, removed when the specs end.
function support.tempdir()
  scratch = scratch
    or setmetatable({ path = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-spec-XXXXXX") }, {
      __gc = function(self)
        os.execute(("rm -rf '%s'"):format(self.path))
      end,
    })
  return (uv.fs_mkdtemp(scratch.path .. "/XXXXXX"))
end

function support.write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
  return path
end

function support.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

-- Runs a program to its end. Returns stdout, stderr and the exit code, which is 128 + the signal for a killed one.
-- Options: env (added to ours), cwd, input, timeout (seconds), watch(stdout so far, process).
function support.spawn(program, args, options)
  options = options or {}
  local variables, env = uv.os_environ(), {}
  for name, value in pairs(options.env or {}) do
    variables[name] = value
  end
  for name, value in pairs(variables) do
    env[#env + 1] = value and name .. "=" .. value or nil
  end
  local stdio = { uv.new_pipe(), uv.new_pipe(), uv.new_pipe() }
  local texts, open, code = { "", "", "" }, 2, nil
  local process, reason = uv.spawn(
    program,
    { args = args, stdio = stdio, env = env, cwd = options.cwd },
    function(status, signal)
      code = signal ~= 0 and 128 + signal or status
    end
  )
  assert(process, ("cannot run %s: %s"):format(program, reason))
  if options.input then stdio[1]:write(options.input) end
  stdio[1]:shutdown()
  for i = 2, 3 do
    stdio[i]:read_start(function(_, data)
      texts[i], open = texts[i] .. (data or ""), open - (data and 0 or 1)
      if data and i == 2 and options.watch then options.watch(texts[i], process) end
    end)
  end
  local timer = uv.new_timer()
  uv.update_time()
  timer:start((options.timeout or 300) * 1000, 0, function()
    process:kill "sigkill"
    open = 0
  end)
  while not code or open > 0 do
    uv.run "once"
  end
  for _, handle in ipairs { timer, process, table.unpack(stdio) } do
    handle:close()
  end
  uv.run "nowait"
  return texts[2], texts[3], code
end

-- Returns once the process's main thread sleeps, as it does in a wait or a read.
function support.await_sleep(pid)
  while not support.read(("/proc/%d/stat"):format(pid)):find "%) [SZ] " do
    uv.sleep(5)
  end
end

function support.lucl(args, options)
  return support.spawn(support.build .. "/lucl", args, options)
end

-- Runs Lua source in a fresh interpreter that can require lucl.
function support.script(source, options)
  local path = support.write(support.tempdir() .. "/script.lua", source)
  return support.spawn(support.build .. "/with-lucl", { path }, options)
end

local locale_folder
-- The variables with which a child process can call os.setlocale "odd". That locale has a decimal comma, and, as in
-- Turkish, "i" is not the lower case of "I".
function support.odd_locale()
  if not locale_folder then
    locale_folder = support.tempdir()
    local map = { "<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP" }
    for code = 0, 127 do
      map[#map + 1] = ("<U%04X> /x%02x"):format(code, code)
    end
    support.write(locale_folder .. "/map", table.concat(map, "\n") .. "\nEND CHARMAP\n")
    support.write(
      locale_folder .. "/source",
      'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
        .. "LC_CTYPE\ntoupper (<U0061>,<U0041>)\ntolower (<U0041>,<U0061>)\nEND LC_CTYPE\n"
    )
    support.spawn("localedef", { "-c", "-f", "./map", "-i", "./source", "./odd" }, { cwd = locale_folder })
  end
  return { LOCPATH = locale_folder }
end

-- With these, freed memory is overwritten, so that a driver which uses it crashes. glibc spares what it caches.
support.POISON = { MALLOC_PERTURB_ = "165", GLIBC_TUNABLES = "glibc.malloc.tcache_count=0" }

function support.poisoned(source)
  return support.script(source, { env = support.POISON, timeout = 60 })
end

return support
