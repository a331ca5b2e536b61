local files = require "lucl.files"
local support = require "spec.support"
local uv = require "luv"

local function listing(folder)
  return (support.spawn("ls", { "-A", folder }))
end

local function refuses(path, endings, why)
  support.fails(function()
    files.replace(path, "new", endings)
  end, "cannot save " .. path, why)
end

describe("#driverless replacing a file", function()
  it("keeps its permissions, and takes the contents in pieces", function()
    local path = support.write(support.tempdir() .. "/a.txt", "old")
    uv.fs_chmod(path, tonumber("640", 8))
    files.replace(path, function(write)
      write("n", "e")
      write "w"
    end)
    assert.same({ "new", tonumber("640", 8) }, { support.read(path), uv.fs_stat(path).mode & 511 })
  end)

  it("leaves the old file, and nothing else, where the writer fails", function()
    local folder = support.tempdir()
    local path = support.write(folder .. "/a.txt", "old")
    support.fails(function()
      files.replace(path, function(write)
        write "half"
        error "stopped"
      end)
    end, "stopped")
    assert.same({ "old", "a.txt\n" }, { support.read(path), listing(folder) })
  end)

  it("refuses a journal, a folder, and the ending of another format", function()
    local folder = support.tempdir()
    refuses(support.write(folder .. "/a.npy", '\u{FEFF}{"version": 1, "format": "lucl-journal"}\r\n'), nil, "a journal")
    refuses(folder, nil, "it is a folder")
    refuses(folder .. "/a.HTML", { ".json" }, ".html is the ending of another format; use .json")
    refuses(folder .. "/a.t4.json", { ".json" }, "another format")
    refuses(folder .. "/a.htm", { ".json" }, "another format")
    refuses(folder .. "/a.json.gz", { ".json" }, "another format")
    assert.equal("a.npy\n", listing(folder))
    assert.equal("new", support.read(files.replace(folder .. "/a.trace", "new", { ".json" })))
  end)

  it("knows beforehand of a folder in which no file can be made", function()
    support.fails(function()
      files.check "/proc/self/a.json"
    end, "cannot save /proc/self/a.json")
  end)

  it("writes to a device in place", function()
    refuses("/dev/full", nil, "No space left")
    assert.equal("char", uv.fs_stat(files.replace("/dev/null", "new")).type)
  end)

  it("knows two names of a file that is yet to be made", function()
    local folder = support.tempdir()
    assert(uv.fs_symlink(folder, folder .. "/link"))
    assert.is_true(files.same(folder .. "/a.json", folder .. "/link/./a.json"))
    assert.is_false(files.same(folder .. "/a.json", folder .. "/b.json"))
  end)
end)

describe("#driverless a file that was read", function()
  local folder, input
  before_each(function()
    folder = support.tempdir()
    input = support.write(folder .. "/a.t4.json", "old")
  end)

  local function is_kept(path, role)
    support.fails(function()
      files.refuse_input(path)
    end, "cannot save " .. path, role)
  end

  it("is refused beforehand under each of its names", function()
    files.note_input(input, "a header")
    assert(uv.fs_link(input, folder .. "/hard") and uv.fs_symlink(input, folder .. "/soft"))
    for _, name in ipairs { "/./a.t4.json", "/hard", "/soft" } do
      is_kept(folder .. name, "a header")
    end
    files.refuse_input(support.write(folder .. "/other", "old"))
  end)

  it("stays when it is found late, and the work is saved beside it", function()
    files.note_input(input, "a header")
    support.write(folder .. "/a-2.t4.json", "taken")
    refuses(input, nil, "saved as " .. folder .. "/a-3.t4.json instead")
    local found =
      { support.read(input), support.read(folder .. "/a-2.t4.json"), support.read(folder .. "/a-3.t4.json") }
    assert.same({ "old", "taken", "new" }, found)
  end)

  it("may be replaced if it is only data being edited, or if this process saved it", function()
    files.note_input(input, files.DATA)
    is_kept(input, files.DATA)
    files.replace(input, "edited", nil, files.DATA)
    local own = files.replace(folder .. "/own", "first")
    files.note_input(own, "a header")
    files.replace(own, "second")
    assert.same({ "edited", "second" }, { support.read(input), support.read(own) })
  end)

  it("is found wherever a command line names it", function()
    files.note_program({ "./app", "a b", "--in=c d", "-ie", "cat <f|tee x", "@g", "later", 3 }, folder)
    for _, name in ipairs { "app", "a b", "c d", "e", "f", "g", "later" } do
      is_kept(support.write(folder .. "/" .. name, "old"), "program")
    end
    files.refuse_input(input)
  end)
end)

describe("#driverless quoting", function()
  it("hands any word to the shell unchanged", function()
    local words = { "a b", "it's", "$HOME `id`", "", "\\\n" }
    local printed = support.spawn("sh", { "-c", "printf '%s|' " .. files.quote(words) })
    assert.equal(table.concat(words, "|") .. "|", printed)
  end)
end)
