-- Programs that close their loader, open it again, or hold two.
local programs = require "spec.layer.programs"
local support = require "spec.support"
local uv = require "luv"

local function first_line(command)
  return (support.spawn("sh", { "-c", command }, { cwd = support.root })):match "[^\n]+"
end

-- ocl-icd up to 2.3.4 starts a layer with clInitLayer. PyOpenCL's is a later one, with clDeinitLayer.
local LOADERS = {
  ["the system's loader"] = "PATH=$PATH:/sbin ldconfig -p | grep -o '/.*/libOpenCL.so.1$' | grep -v cuda",
  ["PyOpenCL's loader #programs"] = "ls $PWD/build/peers/lib/*/site-packages/pyopencl/.libs/libOpenCL*",
  ["Khronos' loader #programs"] = "ls $PWD/build/khronos/libOpenCL.so.1",
}

-- A folder of vendors with only Oclgrind, which starts quickly and differs from the driver under test.
local function oclgrind_alone()
  local folder, library = support.tempdir(), first_line "find /usr/lib /usr/local/lib -name liboclgrind-rt-icd.so"
  if library then return support.write(folder .. "/oclgrind.icd", library) and folder end
end

local function copy_of(library)
  local path = support.tempdir() .. "/libOpenCL-copy.so"
  assert(uv.fs_copyfile(library, path))
  return path
end

-- Runs the steps of programs/loaders.c, alone and watched. Returns what it printed, and how many fills were timed.
local function watch(steps, env)
  local command = { programs.path("loaders", "-D_GNU_SOURCE", "-ldl") }
  if steps[1]:find "khronos" then -- Intel builds it, against its compiler's libraries
    command = { "env", "LD_LIBRARY_PATH=" .. support.root .. "/build/intel/lib", command[1] }
  end
  for word in table.concat(steps, " "):gmatch "%S+" do
    table.insert(command, word)
  end
  local alone = env == nil and programs.alone(command)
  local stdout, summary = programs.lucl("profile", command, { env = env })
  if alone then assert.equal(alone, stdout) end
  assert.is_nil(summary:gsub("Note: [^\n]*symbolizer", ""):find "Note:", summary)
  return stdout, tonumber(summary:match "\nfill +(%d+)")
end

for title, finder in pairs(LOADERS) do
  describe("under " .. title .. ", a watched program", function()
    local library, vendors, other
    lazy_setup(function()
      library = assert(first_line(finder), "run tools/setup programs")
      vendors = os.getenv "OCL_ICD_VENDORS" or "/etc/OpenCL/vendors"
      -- Intel's runtime does not start in a process that has loaded Oclgrind.
      other = support.driver ~= "intel" and oclgrind_alone() or vendors
    end)
    local function open(number, path, folder)
      return ("open %d %s %s/"):format(number, path, folder)
    end

    it("has its last command timed, whether or not it closes the loader", function()
      assert.equal(1, select(2, watch { open(1, library, vendors), "fill 1" }))
      assert.equal(1, select(2, watch { open(1, library, vendors), "fill 1 close 1" }))
    end)

    it("opens the loader again and again, at new addresses and with other drivers", function()
      local steps = {}
      for i = 1, 10 do
        steps[i] = open(1, library, i % 2 == 0 and vendors or other) .. " fill 1 close 1"
      end
      assert.equal(10, select(2, watch(steps)))
    end)

    it("gets each loader's own platforms, and goes on with one when the other is closed", function()
      local first, second =
        open(1, library, other), open(2, copy_of(first_line(LOADERS["the system's loader"])), vendors)
      assert.equal(4, select(2, watch { first, second, "fill 1 fill 2 close 1 fill 2", first, "close 2 fill 1" }))
    end)

    it("keeps the user's own layers for its children", function()
      local stdout = watch({ open(1, library, vendors), "fill 1 layers" }, { OPENCL_LAYERS = "/none/a.so:/none/b.so" })
      programs.holds(stdout, "layer.so:/none/a.so:/none/b.so\n")
    end)
  end)
end

describe("a watched program", function()
  it("survives the reading of its last times, on a driver that frees a thread's memory at exit", function()
    local vendors = oclgrind_alone()
    if not vendors then return pending "needs Oclgrind" end
    -- Each block has pages of its own, so a write to a freed one crashes.
    local env = { MALLOC_MMAP_THRESHOLD_ = "0" }
    assert.equal(1, select(2, watch({ "open 1 libOpenCL.so.1", vendors .. "/", "fill 1" }, env)))
  end)

  it("gets all the layers that lucl was given, after lucl has started its own loader", function()
    local script = [[print(q.device.name) pcall(cl.profile, { "sh", "-c", "echo $OPENCL_LAYERS" })]]
    local path = support.write(support.tempdir() .. "/layers.lua", script)
    local stdout = programs.lucl(path, nil, { env = { OPENCL_LAYERS = "/none/a.so:/none/b.so" } })
    programs.holds(stdout, "layer.so:/none/a.so:/none/b.so\n")
  end)

  for _, last in ipairs { "queue", "buffer" } do
    it("sees what it has released destroyed, down to its " .. last, function()
      local command = { programs.path "released", programs.long(), last }
      local stdout, summary = programs.lucl("profile", command)
      assert.equal(programs.alone(command), stdout)
      assert.matches("\nchurn +2 ", summary)
    end)
  end
end)
