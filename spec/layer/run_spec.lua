-- What a watched program inherits, and the signals that it gets.
local programs = require "spec.layer.programs"
local support = require "spec.support"
local uv = require "luv"

local LUCL = support.build .. "/lucl"
local ENDING_SIGNALS = { "1", "2", "3", "10", "12", "15" }

-- Runs a line of bash in a new folder, with $lucl set and TMPDIR in that folder. Returns its output and the folder.
local function shell(line, ...)
  local folder = support.tempdir()
  uv.fs_mkdir(folder .. "/tmp", tonumber("700", 8))
  local options = { cwd = folder, env = { lucl = LUCL, TMPDIR = folder .. "/tmp" } }
  return (support.spawn("bash", { "-c", line, "bash", ... }, options)), folder
end

local function is_empty(folder)
  return not uv.fs_scandir_next(uv.fs_scandir(folder))
end

describe("#driverless a watched program", function()
  for whom, title in pairs {
    parent = "to lucl alone",
    group = "to the process group",
    both = "to lucl and then to the group, as timeout does",
    apart = "to a group that it has left",
  } do
    it("gets once each signal that is sent " .. title, function()
      local line = 'setsid -w "$lucl" profile -- "$@"'
      local counts, folder = shell(line, programs.path "signalled", whom, table.unpack(ENDING_SIGNALS))
      assert.equal("111111", counts)
      assert.is_true(is_empty(folder .. "/tmp"))
    end)
  end

  for _, target in ipairs { "leader", "group" } do
    it("is suspended and continued with its job's " .. target, function()
      local line = '"$1" "$2" "$lucl" profile -- sh -c "printf a; read x; printf b; read x; exit 5"'
      assert.equal("suspended, suspended, exited with 5", (shell(line, programs.path "job_control", target)))
    end)
  end

  it("inherits ignored and blocked signals, descriptors and its process group", function()
    local show = [[grep -h '^\(SigIgn\|SigBlk\|NSpgid\)' /proc/self/status]]
    for _, line in ipairs {
      "%s " .. show,
      "env --ignore-signal=HUP,INT,PIPE,TERM,TSTP,RTMIN --block-signal=USR1,ALRM %s " .. show,
      "env --ignore-signal=QUIT %s " .. show,
      "%s " .. show .. " & wait",
      "%s sh -c 'ls /proc/$$/fd' 7< /dev/null",
      "%s sh -c 'ls /proc/$$/fd' <&-",
    } do
      local alone, watched =
        shell(line:format "" .. "; echo =; " .. line:format '"$lucl" profile --'):match "(.+)=\n(.*)"
      assert.equal(alone, watched, line)
    end
  end)

  it("ignores SIGINT in a script's background, with no launcher to say so", function()
    local line = [["$1" -e 'pcall(require("lucl").profile, { "sh", "-c", "kill -INT $$; echo alive" })' & wait]]
    assert.equal("alive\n", (shell("unset LUCL_SIGINT; " .. line, uv.exepath())))
  end)

  it("dies with lucl, and its folder is removed", function()
    -- The program holds the pipe, so the line ends only when the program has.
    local line = [["$lucl" profile -- sh -c 'kill -KILL $PPID; exec sleep 1000' | cat
      while [ -n "$(ls tmp)" ]; do sleep 0.01; done; echo gone]]
    assert.equal("gone\n", (shell(line)))
  end)

  it("gets the same input in each run, from a file or from a pipe that may never end", function()
    local script = support.write(
      support.tempdir() .. "/runs.lua",
      [[local Run = require "lucl.layer.run"
        local input <close> = require("lucl.layer.input").new()
        for _, bytes in ipairs { 4, 300000, 300000, 4 } do
          local _ <close> = Run.start({ "sh", "-c", "head -c $0 | cksum", bytes }, {}, { input:open(), 1, 2 })
        end]]
    )
    local short, long = shell "seq 2 99999 | head -c 4 | cksum", shell "seq 2 99999 | head -c 300000 | cksum"
    for _, line in ipairs {
      'seq 99999 > input; { read first; "$lucl" "$1"; } < input',
      'seq 2 inf | "$lucl" "$1"',
      'seq 2 99999 | head -c 300000 | "$lucl" "$1"',
    } do
      local sums, folder = shell(line, script)
      assert.equal(short .. long .. long .. short, sums, line)
      assert.is_true(is_empty(folder .. "/tmp"))
    end
  end)

  it("loses no input, however soon a run ends", function()
    local script = support.write(
      support.tempdir() .. "/runs.lua",
      [[local uv = require "luv"
        local input <close> = require("lucl.layer.input").new()
        local function read(count)
          local descriptor, parts = input:open(), {}
          while count > 0 do
            table.insert(parts, assert(uv.fs_read(descriptor, count)))
            count = count - #parts[#parts]
          end
          return table.concat(parts)
        end
        for run = 1, 300 do read(run * 5000) end
        io.write(read(2000000))]]
    )
    local line = 'seq inf | "$lucl" "$1" | cksum'
    assert.equal(shell "seq inf | head -c 2000000 | cksum", (shell(line, script)))
  end)

  it("gets all its input where that cannot be saved, and is not run again", function()
    local script = support.write(
      support.tempdir() .. "/runs.lua",
      [[local input <close> = require("lucl.layer.input").new()
        local _ <close> = require("lucl.layer.run").start({ "wc", "-c" }, {}, { input:open(), 1, 2 })
        input:open()]]
    )
    local said = shell('ulimit -f 64; head -c 300000 /dev/zero | "$lucl" "$1" 2>&1', script)
    programs.holds(said, "300000\n", "cannot keep the standard input (File too large)")
  end)

  it("gets in each run what was typed at a terminal in the first", function()
    local script = support.write(
      support.tempdir() .. "/runs.lua",
      [[local input <close> = require("lucl.layer.input").new()
        for _ = 1, 3 do
          local _ <close> = require("lucl.layer.run").start({ "sh", "-c", "cat >> seen" }, {}, { input:open(), 1, 2 })
        end]]
    )
    local line = [[printf 'typed\n\4' | script -qec "'$lucl' '$1'" /dev/null > /dev/null; cat seen]]
    assert.equal(("typed\n"):rep(3), (shell(line, script)))
  end)
end)

describe("lucl profile", function()
  it("keeps the profile of a program that a hangup ends, and marks it as incomplete", function()
    local line = [[setsid -w "$lucl" profile -o a.json -- sh -c '"$0" 2 1 > /dev/null; kill -HUP 0' "$1"; echo $?]]
    local code, folder = shell(line, programs.path "healthy")
    assert.equal("129\n", code)
    programs.holds(support.read(folder .. "/a.json"), '"name":"churn"', '"incomplete":true')
    assert.is_true(is_empty(folder .. "/tmp"))
  end)

  it("saves the profile before a signal that comes after the program's end takes effect", function()
    -- The FIFO opens when lucl starts to save. It saves b.txt only after that.
    local line = [[mkfifo a.txt; "$lucl" profile -o a.txt -o b.txt -- "$1" 2 1 > /dev/null &
      { kill -HUP $!; cat; } < a.txt > /dev/null; wait; cat b.txt]]
    programs.holds(shell(line, programs.path "healthy"), "churn")
  end)

  it("names the program in what it saves, and not its arguments", function()
    local line = [["$lucl" profile -o a.json -o a.html -o a.txt -- "$1" 2 1 --password=MARKER > /dev/null
      grep -l healthy a.*; grep -l -e MARKER -e "$1" a.*]]
    assert.equal("a.html\na.json\na.txt\n", (shell(line, programs.path "healthy")))
  end)

  it("replaces an earlier profile, and no file that the program opened or made by itself", function()
    local line = [[echo source > read.txt; echo old > old.txt; export A=read.txt B=made.txt
      "$lucl" profile -o read.txt -o made.txt -o old.txt -- sh -c 'cat $A > $B; "$0" 2 1 > /dev/null' "$1"
      echo $?; cat read.txt made.txt; grep -l churn *.txt]]
    assert.equal("2\nsource\nsource\nmade-2.txt\nold.txt\nread-2.txt\n", (shell(line, programs.path "healthy")))
  end)

  it("says that it lacks the later commands of a process that outlives the program", function()
    local line = [[mkfifo ready
      "$lucl" profile -o a.json -- sh -c '"$0" 2 1 hang > ready 2>&1 & echo $! > pid; read line < ready' "$1"
      kill $(cat pid); cat a.json]]
    programs.holds(shell(line, programs.path "healthy"), "still running when the program ended", '"incomplete":true')
  end)

  it("replaces no file that the program is given #driverless", function()
    for _, command in ipairs { "touch ran a.txt", "touch ran < a.txt", "./a.txt" } do
      local line = 'echo touch ran > a.txt; chmod +x a.txt; "$lucl" profile -o a.txt -- %s 2>&1; cat a.txt; ls'
      assert.matches(
        "would overwrite a file that this run uses.*\ntouch ran\na.txt\ntmp\n$",
        (shell(line:format(command)))
      )
    end
  end)
end)
