-- Each way to install, from a copy of the sources that is gone by the time the installed lucl runs.
local support = require "spec.support"
local uv = require "luv"

local SCRIPT = [==[
local cl = require "lucl"
local q = cl.queue()
local source = [[
  #include <lucl_diagnostics.h>
  kernel void saxpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
  }]]
local saxpy = q:build(source):kernel("saxpy")

local n = 1 << 12
local numbers = cl.array("float", n):random()
local x, y = q:buffer(numbers), q:buffer("float", n)
local event = q:run(saxpy, n, y, x, 2, n)
print(event)
assert(event:duration() > 0 and q:read(y)[1] == 2 * numbers[1])
assert(q:bench { kernel = saxpy, range = n, args = { y, x, 2, n }, seconds = 0.05 }.median > 0)

local results = cl.sweep {
  source = source, params = { GROUP = { 16, 64 } }, args = { cl.array("float", n), numbers, 1, n },
  range = function(p) return { n, local_size = p.GROUP } end,
  expect = { y = numbers }, precision = 0.5, journal = "saxpy.jsonl", quiet = true,
}
assert(results.counts.ok == 2)
print("module " .. package.searchpath("lucl", package.path))
]==]

local CLEAN = { LUA_PATH = false, LUA_CPATH = false, LUA_PATH_5_4 = false, LUA_CPATH_5_4 = false, MAKEFLAGS = "-j2" }
local ROCKS = "LUAROCKS_CONFIG=$HOME/offline.lua luarocks --lua-version 5.4"
local NOBODY = 65534

-- A home with a repository of the working tree's files. Where the specs run as root, it is another user's.
local function new_home()
  local home = uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-install-XXXXXX")
  local function shell(command, prefix)
    local env = { HOME = home, USER = "nobody", XDG_CACHE_HOME = false, POCL_CACHE_DIR = false }
    for name, value in pairs(CLEAN) do
      env[name] = value
    end
    local words = { "-c", ('exec %s sh -ec "$0"'):format(prefix or ""), command }
    local out, err, code = support.spawn("sh", words, { cwd = home, env = env })
    assert(code == 0, ("%s\nexit code %d\n%s\n%s"):format(command, code, out:sub(-2000), err:sub(-2000)))
    return out
  end
  local sources = "Makefile LICENSE bin docs examples lua make rockspec src tools"
  shell(("mkdir lucl; cd '%s'; cp -R %s \"$HOME/lucl\""):format(support.root, sources))
  support.write(home .. "/first.lua", SCRIPT)
  local is_root = uv.getuid() == 0
  if is_root then shell(("chown -R %d:%d ."):format(NOBODY, NOBODY)) end
  local as_user = is_root and ("setpriv --reuid=%d --regid=%d --clear-groups"):format(NOBODY, NOBODY) or nil
  local function run(command)
    return shell(command, as_user)
  end
  assert.not_equal("0\n", run "id -u")
  run "cp lucl/rockspec/offline.lua .; cd lucl; git init -q; git add ."
  run "cd lucl; git -c user.name=spec -c user.email= commit -qm Copy"
  return home, run
end

describe("lucl, installed by a user who is not root #install", function()
  local home, run
  before_each(function()
    home, run = new_home()
  end)
  after_each(function()
    support.spawn("rm", { "-rf", home })
  end)

  local function check(tree)
    local lucl = ("'%s/%s/bin/lucl' "):format(home, tree)
    run(("diff -r -x docs lucl/lua/lucl '%s/share/lua/5.4/lucl'; rm -rf lucl"):format(tree))
    local out = run(lucl .. "first.lua")
    assert.matches("^saxpy  [%d.]+ [^ ]*s\n", out)
    assert.equal(
      uv.fs_realpath(("%s/%s/share/lua/5.4/lucl/init.lua"):format(home, tree)),
      uv.fs_realpath(out:match "module ([^\n]*)")
    )
    run(lucl .. "report saxpy.jsonl -o saxpy.html")
    local page = support.read(home .. "/saxpy.html")
    assert.is_truthy(page:find("GROUP", 1, true) and page:find("Chart.js", 1, true))
    run(("rm saxpy.jsonl; %s profile -o run.html -- %s first.lua"):format(lucl, lucl))
    assert.matches("saxpy", support.read(home .. "/run.html"))
    assert.matches("precision", run(lucl .. "help bench"))
    assert.matches(
      "uchar",
      run('echo \'cl.array("uchar", 4):reshape { 2, 2 }:save "a.png"; print(cl.load "a.png")\' | ' .. lucl)
    )
    assert.matches("float%[2%] {0, 1}", run("echo 'cl.array(\"float\", 2):iota()' | " .. lucl))
    return lucl
  end

  it("works from `luarocks make`, in the user's own tree", function()
    run(("cd lucl; %s make --local"):format(ROCKS))
    check ".luarocks"
    assert.matches("module ", run(('eval "$(%s path)"; rm saxpy.jsonl; lua5.4 first.lua'):format(ROCKS)))
    run(ROCKS .. " remove --local lucl; test ! -e .luarocks/bin/lucl; test ! -e .luarocks/share/lua/5.4/lucl")
  end)

  it("works from a packed rock, in a custom tree", function()
    run "make -C lucl rock; mv lucl/build/rock/lucl-*.src.rock .; mv lucl away"
    run(ROCKS .. " install --tree tree lucl-*.src.rock; mv away lucl")
    local version = run(check "tree" .. "--version"):match "^lucl (%S+)"
    assert.is_truthy(uv.fs_stat(("%s/lucl-%s-1.src.rock"):format(home, version)))
  end)

  it("works from a git URL", function()
    run "make -C lucl rock; mv lucl/build/rock/*.rockspec ."
    run(ROCKS .. " install --tree tree lucl-*.rockspec")
    check "tree"
  end)

  it("works from `make install`, in a prefix with a space, and through a link", function()
    run 'make -C lucl -j2 install PREFIX="$HOME/my tools"'
    run "cp -R lucl kept"
    check "my tools"
    assert.matches(
      "^lucl %d",
      run 'mkdir links; ln -s "$HOME/my tools/bin/lucl" links; PATH=$HOME/links:$PATH lucl --version'
    )
    assert.equal("", run 'make -s -C kept uninstall PREFIX="$HOME/my tools"; find "my tools" -type f')
  end)
end)
