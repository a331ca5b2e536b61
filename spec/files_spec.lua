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

describe("#driverless quoting", function()
  it("hands any word to the shell unchanged", function()
    local words = { "a b", "it's", "$HOME `id`", "", "\\\n" }
    local printed = support.spawn("sh", { "-c", "printf '%s|' " .. files.quote(words) })
    assert.equal(table.concat(words, "|") .. "|", printed)
  end)
end)
