-- Reads recorded times from a file of any format that lucl knows, which is told by its content and not its name.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local journal = require "lucl.results.journal"
local json = require "lucl.json"
local migrate = require "lucl.results.migrate"
local objectives = require "lucl.results.objective"
local options = require "lucl.options"
local results = require "lucl.results"
local text = require "lucl.text"

---@class lucl.ReadOptions What the file of another program may not say
---@field params? string[] the columns that are parameters
---@field decimal? "."|","
---@field maximize? string the metric to rank by
---@field minimize? string

local readers = { MAX_BYTES = 256 << 20 }

local WRITTEN = "/* Tuned by lucl:" -- how the headers of reports begin

readers.HINT_RULES = {
  maximize = "string",
  minimize = "string",
  decimal = options.one_of { ".", "," },
  params = {
    words = "a list of the names of columns",
    accepts = function(names)
      if type(names) ~= "table" then return false end
      for position = 1, math.max(#names, 1) do
        if type(names[position]) ~= "string" then return false end
      end
      return true
    end,
  },
}

---@param path string
local function refuse_size(path)
  errors.raise("%s holds more than the limit of %s", path, text.bytes(readers.MAX_BYTES))
end

---Stops at the limit, since a pipe has no size to ask for.
---@param file file*
---@param path string
---@return string
local function read_all(file, path)
  local pieces, size = {}, 0
  while true do
    local piece, why = file:read(1 << 20)
    if why then errors.raise("cannot read %s: %s", path, why) end
    if not piece then return table.concat(pieces) end
    pieces[#pieces + 1], size = piece, size + #piece
    if size > readers.MAX_BYTES then refuse_size(path) end
  end
end

---@param path string
---@return string
local function gunzip(path)
  local pipe <close> = assert(io.popen(("gzip -dc < %s 2> /dev/null"):format(files.quote { path })))
  local content = read_all(pipe, path)
  local ok, _, code = pipe:close()
  if not ok then
    errors.raise("cannot unpack %s: %s", path, code == 127 and "gzip is not installed" or "it is damaged or cut short")
  end
  return content
end

---Python writes NaN and Infinity into JSON, and Kernel Tuner leaves its cache unclosed until it has finished.
---@param content string
---@param path string
---@return table
---@return boolean? unclosed
local function decode(content, path)
  local document, problem = json.decode(content)
  if document then return document end
  local mended = content:gsub("([:,%[]%s*)NaN%f[%W]", "%1null"):gsub("([:,%[]%s*)%-?Infinity%f[%W]", "%1null")
  local unclosed = content:find('"tune_params', 1, true) and mended:sub(-64):find "[,{]%s*$" ~= nil
  if unclosed then mended = mended:sub(1, -65) .. mended:sub(-64):gsub(",%s*$", "") .. "}}" end
  if mended ~= content then document = json.decode(mended) end
  if not document then errors.raise("%s is not valid JSON: %s", path, problem) end
  ---@cast document table
  return document, unclosed
end

---@param content string
---@param path string
---@param hints lucl.ReadOptions
---@return table
local function read_json(content, path, hints)
  if content:sub(1, 256):find '^[^\n]*"lucl%-journal"' then
    errors.raise("%s is a journal, which must be a plain file: unpack it first", path)
  end
  local document, unclosed = decode(content, path)
  if document.format == "lucl-results" then return require("lucl.results.saved").from_table(document, path) end
  if type(document.otherData) == "table" and document.otherData.format == "lucl-trace" then
    return require "lucl.results.readers.trace"(document.otherData, path)
  end
  if type(document.cache) == "table" then
    local fields = require "lucl.results.readers.kernel_tuner"(document, path, hints)
    fields.stopped = unclosed and "interrupt" or nil
    return fields
  end
  if type(document.results) ~= "table" then
    errors.raise("%s is JSON, but not lucl's results, T4 results or a Kernel Tuner cache", path)
  end
  return require "lucl.results.readers.t4"(document, path, hints)
end

---@param path string
---@param hints lucl.ReadOptions
---@return table fields
local function read(path, hints)
  local file <close>, why = io.open(path, "rb")
  if not file then errors.raise("cannot read %s", why) end
  ---@cast file file*
  files.note_input(path, "the file being read")
  local size = file:seek "end"
  if files.is_journal(path) then return journal.latest(journal.read(path), path) end
  file:seek "set"
  -- A trace can be huge, and all that counts here is on its first line.
  local head = size and (file:read(1 << 22) or ""):match '^({"displayTimeUnit"[^\n]*),"traceEvents":%[\n'
  if head then return read_json(head .. "}", path, hints) end
  file:seek "set"
  if size and size > readers.MAX_BYTES and file:read(0) then refuse_size(path) end
  local content = read_all(file, path)
  if content:find "^\31\139" then content = gunzip(path) end
  if content:find "^PK\3\4" then errors.raise("%s is a workbook or a zip archive: save it as CSV", path) end
  if content:find("\0", 1, true) then errors.raise("%s is binary or UTF-16: save it as UTF-8 text", path) end
  content = content:gsub("^\u{FEFF}", "", 1)
  if not content:find "%S" then errors.raise("%s is empty", path) end
  if content:find '^%s*{%s*["}]' or content:find "^%s*%[%s*[{%[%]]" then return read_json(content, path, hints) end
  return require "lucl.results.readers.csv"(content, path, hints)
end

---Keeps saves from replacing the swept kernel and its headers, unless lucl wrote one. Their paths start from the folder
---in which the sweep ran, which may be this one, or that of the results or any above it.
---@param sweep lucl.Results
---@param path string
local function protect_source(sweep, path)
  local source, folders = sweep.source or {}, { "" }
  local resolved = select(2, files.kind(path)) or ""
  for last in resolved:gmatch "()/" do
    table.insert(folders, resolved:sub(1, last))
  end
  for _, name in ipairs { source.file or "", table.unpack(source.headers or {}) } do
    for _, folder in ipairs(folders) do
      local file <close> = files.kind(folder .. name) == "file" and io.open(folder .. name, "rb") or nil
      if file and file:read(#WRITTEN) ~= WRITTEN then files.note_input(folder .. name, "the swept kernel's source") end
    end
  end
end

---As `readers.open`, for callers that have checked the hints.
---@param path string
---@param hints? lucl.ReadOptions
---@return lucl.Results
function readers.read(path, hints)
  hints = hints or {}
  if hints.maximize and hints.minimize then errors.raise "give maximize or minimize, not both" end
  local fields = core.in_c_locale(read, path, hints)
  local sweep = fields.groups and fields or results.new(migrate.sweep(fields))
  protect_source(sweep, path)
  local chosen = { name = hints.maximize or hints.minimize, goal = hints.maximize and "maximize" or "minimize" }
  local by_time = hints.minimize == "time" and (sweep.objective.name == "median" or sweep.objective.name == "mean")
  if chosen.name and not by_time and not objectives.same(chosen, sweep.objective) then
    errors.raise("%s keeps its own objective: maximize and minimize are for other tuners' T4 files and caches", path)
  end
  return sweep
end

---`cl.results`: opens a journal, saved results, or any other file of recorded times.
---@param path string
---@param hints? lucl.ReadOptions
---@return lucl.Results
function readers.open(path, hints)
  errors.expect(path, "string", "results: the path")
  return readers.read(path, options.check(hints, readers.HINT_RULES, "results"))
end

return readers
