local files = require "lucl.files"
local support = require "spec.support"
local uv = require "luv"

describe("the REPL, through a pipe", function()
  local function session(input)
    local output, errors, code = support.lucl({}, { input = input })
    assert.equal(0, code, errors)
    return output:gsub("^.-\n", ""):gsub(">+ ", ""), errors
  end

  it("prints values, joins unfinished lines, and keeps locals", function()
    local output =
      session "local a, b = 6, { 7 }\na *\nb[1], b, nil\nfor i = 1, 2 do\nprint(i) end -- two\n=a\nreturn 1"
    assert.equal("42\t{ 7 }\tnil\n1\n2\n6\n1\n\n", output)
  end)

  it("keeps constants too", function()
    assert.equal("5\tnil\n\n", (session "local n <const> = 5 do local inner <const> = 6 end\nn, inner\n"))
  end)

  it("shares a line's locals with its functions, and keeps them past an error", function()
    local input = "local count, none = 0 local function bump() count = count + 1 end\nbump() bump()\n"
    assert.equal("2\tnil\t4\n\n", (session(input .. "local w = 4; error 'later'\ncount, none, w\n")))
  end)

  it("leaves inner locals, strings and comments as they are, and resets a bare local", function()
    local input = "x = 1 local x s = 'local y = 1' if s then local z = 2 end -- local v = 3\nx, s, y, z, v\n"
    assert.equal("nil\tlocal y = 1\tnil\tnil\tnil\n\n", (session(input)))
  end)

  it("closes a variable at the end of its line", function()
    assert.equal("buffer (released)\n\n", (session "local b <close> = q:buffer('int', 1)\nb\n"))
  end)

  it("names the typed line in the error of a bare call", function()
    assert.matches("^stdin:1: cannot load", (select(2, session "cl.load 'missing.npy'\n")))
  end)

  it("goes on after any error", function()
    local input = "x = = 1\nerror { code = 3 }\nerror()\nerror(setmetatable({}, { __tostring = error }))\n"
    local output, errors = session(input .. "q:buffer('flaot', 1)\n'alive'\nif x then")
    assert.matches("^alive\n", output)
    assert.matches("^stdin:1: unexpected symbol.*{ code = 3 }.*stdin:1: unknown type 'flaot'.*'end' expected", errors)
  end)

  it("leaves coroutines working", function()
    local input = "f = coroutine.wrap(function(a) error(coroutine.yield(a + 1, nil), 0) end)\nf(1)\npcall(f, 'x')\n"
    assert.equal(
      "2\tnil\nfalse\tx\ntrue\t5\n\n",
      (session(input .. "coroutine.resume(coroutine.create(math.abs), -5)\n"))
    )
  end)
end)

describe("the REPL, in a terminal", function()
  local folder, marks

  local function tmux(...)
    local output, errors, code = support.spawn("tmux", { "-S", folder .. "/socket", "-f", "/dev/null", "-u", ... })
    assert(code == 0, errors)
    return output
  end

  -- Returns the screen once it matches.
  local function see(pattern)
    local screen
    for _ = 1, 1200 do
      screen = tmux("capture-pane", "-p", "-J"):gsub(" +\n", "\n"):match "^.*%S" or ""
      if screen:find(pattern) then return screen end
      uv.sleep(50)
    end
    error(("the screen never matched %q:\n%s"):format(pattern, screen), 2)
  end

  local function press(...)
    tmux("send-keys", ...)
  end

  local function enter(line)
    press("-l", line)
    press "Enter"
  end

  local function await_sleep()
    local shell = tmux("display-message", "-p", "#{pane_pid}"):match "%d+"
    support.await_sleep(tonumber(support.read(("/proc/%s/task/%s/children"):format(shell, shell)):match "%d+"))
  end

  local function start(variables)
    local command = { "env", "HOME=" .. folder, "INPUTRC=/dev/null", support.build .. "/lucl" }
    table.insert(command, 2, variables or "LUCL_HISTORY=" .. folder .. "/history")
    marks = marks + 1
    local line = files.quote(command) .. "; echo exit $?; sleep 100"
    tmux("new-session", "-d", "-s", "run" .. marks, "-x", "100", "-y", "30", "-c", folder, line)
    see "\n>$"
  end

  -- Shows that the prompt is back, and that `kept` is.
  local function assert_alive()
    see "\n>$"
    marks = marks + 1
    enter("kept + " .. marks)
    see("\n" .. 1000 + marks .. "\n>$")
  end

  before_each(function()
    folder = support.tempdir()
    marks = 0
  end)
  after_each(function()
    tmux "kill-server"
  end)

  it("completes names, shows tables, and keeps its history", function()
    support.write(folder .. "/photograph.png", "")
    start()
    press("cl.devi", "Tab", "s()", "Enter")
    see "cl.devices%(%)\n{.*compute units?.*}\n>$"
    press("q:ben", "Tab")
    see "> q:bench$"
    press("C-u", "'photo", "Tab")
    see "> 'photograph.png'$"
    press "C-u"
    enter "q.device:info()"
    assert.matches("^>? ?q?.*address_bits.* more\n}", see "more\n}\n>$")
    enter "6 * 7"
    see "42\n>$"
    enter "_ + 1"
    see "43\n>$"
    enter "for i = 1, 2 do"
    enter "  print(i * 11) end"
    see "11\n22\n>$"
    press("Up", "Enter")
    see "> for i = 1, 2 do\n  print%(i %* 11%) end\n11\n22\n>$"
    press "C-d"
    see "exit 0"
    start()
    press("Up", "Enter")
    see "> for i = 1, 2 do\n  print%(i %* 11%) end\n11\n22\n>$"
    press("Up", "Up", "Up", "Up", "Enter")
    see "> 6 %* 7\n42\n>$"
  end)

  it("runs pasted lines in turn, until one fails", function()
    start()
    tmux("set-buffer", "local kept = ('%d')\n  :format(999)\nkept = kept + 1\nerror 'stop'\nkept = 0")
    tmux("paste-buffer", "-p")
    press "Enter"
    see "stdin:1: stop"
    assert_alive()
  end)

  for name, variables in pairs { ["with Readline"] = false, ["without it"] = "LUCL_READLINE=libmissing.so" } do
    it("comes back from Ctrl-C at any time, " .. name, function()
      start(variables)
      enter "kept = 1000"
      assert_alive()
      press("-l", "kept = half")
      see "half$"
      press "C-c"
      assert_alive()
      enter "for i = 1, 2 do"
      see ">>$"
      press "C-c"
      assert_alive()
      for _, endless in ipairs {
        "while true do end",
        "coroutine.wrap(function() pcall(coroutine.wrap(load 'while true do end')) repeat until false end)()",
        "io.read()",
      } do
        enter("print 'running' " .. endless)
        see "\nrunning$"
        if endless == "io.read()" then await_sleep() end
        press "C-c"
        see "interrupted!\n>$"
        assert_alive()
      end
    end)
  end

  it("comes back from a search of the history, and from Ctrl-C many times over", function()
    start()
    enter "kept = 1000"
    press("C-r", "kep")
    see "reverse%-i%-search"
    press "C-c"
    assert_alive()
    enter "print 'running' while true do end"
    see "\nrunning$"
    press("C-c", "C-c", "C-c", "C-c")
    await_sleep()
    assert_alive()
  end)

  it("comes back at the second Ctrl-C from a loop that catches the first", function()
    start()
    enter "kept = 1000"
    assert_alive()
    enter "repeat print(pcall(load 'print [[running]] while true do end')) until false"
    see "\nrunning$"
    press "C-c"
    see "interrupted!\nrunning$"
    press "C-c"
    assert_alive()
  end)

  it("comes back from printing an endless kernel's event, and then leaves", function()
    start()
    if support.driver ~= "pocl" and support.driver ~= "intel" then
      return pending "an endless kernel is run only on a CPU's threads"
    end
    enter 'kept, spin = 1000, q:build("kernel void spin(volatile global int *x) { while (!*x); }"):kernel()'
    enter 'q:run(spin, 1, q:buffer("int", { 1 })):wait().status'
    see "\ncomplete\n>$"
    assert_alive()
    enter 'q:run(spin, 1, q:buffer("int", 1)), print "running"'
    see "\nrunning$"
    await_sleep()
    press "C-c"
    see "\n[%^C]*interrupted!\n>$"
    assert_alive()
    enter "print 'again' while true do print(pcall(q.finish, q)) end"
    see "\nagain$"
    await_sleep()
    press "C-c"
    see "\n[%^C]*false%s[^\n]*interrupted!$"
    await_sleep()
    press "C-c"
    see "interrupted!\n>$"
    assert_alive()
    press "C-d"
    see "exit 0"
  end)
end)
