-- The process that rewrites kernels while the checked program runs. src/layer/checking.c asks through a socket, with
-- the ids that its log gives to a kernel and a queue. The answer is a number: N.kernel is the file for the layer, and
-- N.plan the one with which check/reports.lua decodes that kernel's reports.
local FOLDER = os.getenv "LUCL_CHECK_SERVER"

if ... then return end -- required, not run

local core = require "lucl.core"
core.tether()

local bounds = require "lucl.rewrite.bounds"
local cl = require "lucl"
local files = require "lucl.files"
local numbers = require("lucl.layer.plan").numbers
local readers = require "lucl.layer.plan_records"
local serialize = require "lucl.serialize"
local source = require "lucl.source"
local sources = require "lucl.layer.sources"
local uv = require "luv"
local variants = require "lucl.layer.variants"

local LARGEST_REPORT = 512 << 10
local LOG_START = 16

-- The records that are needed here, by their numbers in src/layer/log_format.h and plan.h.
local READERS = { [32] = readers.program, [33] = readers.build, [34] = readers.binary }
READERS[35], READERS[36] = readers.header, readers.part
READERS[2] = function(process, given, name, driver)
  process.queues[given[1]] = { device = { name = name, driver = driver } }
end
READERS[3] = function(process, given, name)
  process.kernels[given[1]] = { name = name, program = process.programs[given[2]] }
end

local seconds, microseconds = uv.gettimeofday()
local log = { epoch = seconds + microseconds * 1e-6 - uv.hrtime() * 1e-9, builds = {}, binaries = {} }
local processes, by_program, by_text, queues, count = {}, {}, {}, {}, 0

---Reads what a process has added to its log since the last time.
---@param path string
---@return table process
local function follow(path)
  local process = processes[path] or { at = LOG_START, found = log, programs = {}, kernels = {}, queues = {} }
  processes[path] = process
  function process.span(_, _, began)
    return { started = began }
  end
  local file <close> = assert(io.open(path, "rb"))
  file:seek("set", process.at)
  while true do
    local size, kind, number_count = ("I4I2I2"):unpack(file:read(8) or numbers(0))
    if size == 0 then return process end
    local bytes = file:read(size - 8)
    if READERS[kind] then
      local given, texts = { ("i8"):rep(number_count):unpack(bytes) }, {}
      local at = table.remove(given)
      while at + 3 <= #bytes do
        texts[#texts + 1], at = ("s4"):unpack(bytes, at)
      end
      pcall(READERS[kind], process, given, table.unpack(texts)) -- it may name a program that an extension made
    end
    process.at = process.at + size
  end
end

---@param plan table
---@param kernel string What follows the number in the layer's file
---@return integer number
local function save(plan, kernel)
  count = count + 1
  files.replace(("%s/%d.plan"):format(FOLDER, count), serialize.encode(plan))
  files.replace(("%s/%d.kernel"):format(FOLDER, count), numbers(count) .. kernel)
  return count
end

---@param found lucl.layer.Source
---@param site table
---@param group integer[]?
---@return integer number
local function rewrite(found, site, group)
  local device = sources.device(site.queue.device)
  queues[device] = queues[device] or cl.queue(device)
  local settings = { options = found.options, include = found.include, headers = found.given, file = found.file }
  local unit = source.resolve(found.text, settings)
  local checked = bounds.rewrite(queues[device], { unit }, { kernels = { site.name }, local_size = group })
  -- The checked kernel would have variables of its own, and PoCL 3 does not tell the layer of them.
  if checked.texts[1]:find "#define LUCL_HAS_GLOBALS 1" then error("its program has variables in global memory", 0) end
  if checked.report_size > LARGEST_REPORT then error("it has too many accesses", 0) end
  local plan, entry, sized = checked.plan, checked.kernels[site.name], {} ---@diagnostic disable-line: invisible
  for i, position in ipairs(entry.sized) do
    sized[i] = numbers(2 * (position - 1) + (entry.spaces[position] == "local" and 1 or 0))
  end
  local words, recipe = 3 * plan.most_parameters + 8 * #plan.sites + 1, 8 * (6 + #sized)
  local texts = variants.recipe_texts(checked.texts[1], checked.flags[1])
  local head = numbers(checked.report_size, words, recipe, recipe + 16 + #texts, #sized) .. table.concat(sized)
  local kept = { sites = plan.sites, entries = plan.entries, variables = plan.variables, words = words }
  kept.most_parameters = plan.most_parameters
  return save(kept, head .. numbers(0, 0) .. texts .. site.name .. "\0")
end

---Programs make the same kernel again and again, and some the same program.
---@param question string
---@return integer number
local function answer(question)
  local kernel_id, queue_id, x, y, z, at = ("i8i8i8i8i8"):unpack(question)
  local path = question:sub(at)
  local process, folder = follow(path), path:match "^.*/"
  local kernel, queue = process.kernels[kernel_id], process.queues[queue_id]
  local site = { name = kernel.name, program = kernel.program or { origin = "unknown", parts = {}, headers = {} } }
  site.queue = queue
  local key = ("%p %s %s %d %d %d"):format(site.program, site.name, queue.device.name, x, y, z)
  if by_program[key] then return by_program[key] end
  for name in uv.fs_scandir_next, assert(uv.fs_scandir(folder)) do -- a binary may be from another process
    if name:find "%.log$" and site.program.origin ~= "source" then follow(folder .. name) end
  end
  local number, why = sources.try(function()
    local found = sources.of(log, site)
    local same = serialize.digest { found.text, found.options, key:match " .*", found.unknown and key }
    by_text[same] = by_text[same] or rewrite(found, site, x > 0 and { x, math.max(y, 1), math.max(z, 1) } or nil)
    return by_text[same]
  end)
  by_program[key] = number or save({ why = why }, numbers(0, 0, 0, 0, 0))
  return by_program[key]
end

local server = uv.new_pipe()
assert(server:bind(("/proc/self/fd/%d/socket"):format(assert(uv.fs_open(FOLDER, "r", 0)))))
server:listen(128, function()
  local client, question = uv.new_pipe(), ""
  server:accept(client)
  client:read_start(function(_, chunk)
    question = question .. (chunk or "")
    if chunk then return end
    client:try_write(numbers(sources.try(answer, question) or 0))
    client:close()
  end)
end)
core.catch_signals(false) -- a program that is killed as it waits leaves a broken pipe
io.stdout:write("\n"):flush()
uv.run()
