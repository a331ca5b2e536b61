-- What a search found, in words: each change, its gain, and the edit that would make it permanent.
local Search = require "lucl.tune.search"
local edits = require "lucl.tune.edits"
local tables = require "lucl.tables"
local text = require "lucl.text"

local report = {}

---@class lucl.Change
---@field kind "restrict"|"constants"|"group_size"|"padding"|"swap"|"coarsen"|"unroll"|"registers"|"rounding"
---@field message string What was changed, its gain, and the edit
---@field edit string
---@field gain number? Of the variant over the same without this change; none if that does not run
---@field gain_ci lucl.Interval?

---@param sizes integer[]?
---@return string
local function size_text(sizes)
  return sizes and table.concat(sizes, "×") or "the driver's choice"
end

---@param positions integer[]
---@param spell fun(position: integer): string|integer
---@param separator string?
---@return string
local function list(positions, spell, separator)
  local parts = {}
  for i, position in ipairs(positions) do
    parts[i] = spell(position)
  end
  return table.concat(parts, separator or ", ")
end

---An integer or a vector of them, as OpenCL C spells it.
---@param argument lucl.launch.Value
---@return string
function report.value(argument)
  local value = argument.value
  return type(value) == "table" and ("(%s)(%s)"):format(argument.type, table.concat(value, ", ")) or tostring(value)
end

---For each change: its label, and its edit.
---@type table<string, fun(choice: lucl.tune.Choice, launch: lucl.Launch, places: lucl.tune.Places): string, string>
local WORDS = {}

function WORDS.restrict(choice, launch)
  local declared = list(choice.restrict, function(position)
    return ("%s restrict %s"):format(launch.parameters[position].declared, launch.parameters[position].name)
  end)
  local names = list(choice.restrict, function(position)
    return launch.parameters[position].name
  end)
  return "restrict on " .. names, "declare " .. declared
end

function WORDS.constants(choice, launch)
  local equations = list(choice.constants, function(position)
    return ("%s = %s"):format(launch.parameters[position].name, report.value(launch.args[position]))
  end)
  return "constant " .. equations, "make " .. equations .. " known to the compiler, with -D in place of the arguments"
end

function WORDS.size(choice, launch)
  local size, own = size_text(choice.size), size_text(launch.range.local_size)
  local label = "groups of " .. size .. (size == own and "" or ", not " .. own)
  local edit = "launch with a local size of " .. size
  if not choice.padded then return label, edit end
  return label .. ", over a padded range",
    edit .. ", round the global size up to a multiple of that, and return where get_global_id is past the true size"
end

function WORDS.swap(choice)
  local other = choice.swap - 1
  return ("dimensions 0 and %d swapped"):format(other),
    ("exchange get_global_id(0) and get_global_id(%d), and those two sizes of the range"):format(other)
end

function WORDS.coarsen(choice)
  local form = "divide the range's last size by %d, and loop over that many ids, one local size apart, in the kernel"
  return ("%d work-items in one"):format(choice.coarsen), form:format(choice.coarsen)
end

function WORDS.unroll(choice, _, places)
  local lines = list(places.loops, function(at)
    return edits.line(places, at)
  end)
  local where = #places.loops > 1 and "loops at lines" or "loop at line"
  return ("inner loops unrolled %d times"):format(choice.unroll),
    ("put #pragma unroll %d before the %s %s"):format(choice.unroll, where, lines)
end

function WORDS.registers(choice)
  return ("at most %d registers"):format(choice.registers), "build with -cl-nv-maxrregcount=" .. choice.registers
end

function WORDS.rounding(choice)
  return choice.rounding, "build with " .. choice.rounding
end

---As in "412 µs to 108 µs, 3.81× as fast (3.79 to 3.83)".
---@param measured lucl.tune.Gain
---@return string
function report.gain(measured)
  local low, high = table.unpack(measured.gain_ci)
  local doubt = low <= 1 and high >= 1 and ", so no clear change" or ""
  local from, to = text.seconds(measured.before), text.seconds(measured.after)
  return ("%s to %s, %.2f× as fast (%.2f to %.2f%s)"):format(from, to, measured.gain, low, high, doubt)
end

---@param kernel lucl.tune.Kernel
---@param choice lucl.tune.Choice
---@param gains table<any, lucl.tune.Gain>
---@return lucl.Change[] changes, string label
function report.changes(kernel, choice, gains)
  local changes, labels = {}, {}
  for i = #Search.CHANGES, 1, -1 do
    local name = Search.CHANGES[i]
    if choice[name] then
      local label, edit = WORDS[name](choice, kernel.launch, kernel.places)
      local kind, measured = name == "size" and (choice.padded and "padding" or "group_size") or name, gains[name]
      local gain = measured and report.gain(measured) or "the other changes need it"
      local change = { kind = kind, edit = edit, message = ("%s: %s. To keep it, %s."):format(label, gain, edit) }
      change.gain, change.gain_ci = measured and measured.gain, measured and measured.gain_ci
      table.insert(changes, change)
      table.insert(labels, label)
    end
  end
  return changes, table.concat(labels, "; ")
end

---@param found lucl.tune.Error?
---@return string
function report.results(found)
  if not found then return "the same results, byte for byte" end
  local form = "results within the tolerance (the largest error is %.3g, or %.3g relative, or %s ulps)"
  return form:format(found.absolute, found.relative, text.count(found.ulps))
end

---What a search tried in vain, and what it could not try.
---@param search lucl.tune.Search
---@return string
function report.no_gain(search)
  local kinds, failed = {}, {}
  for _, row in ipairs(search.tried) do
    for change in pairs(row.choice) do
      kinds[({ size = "group sizes", padded = "a padded range", swap = "swapped dimensions" })[change] or change] = true
    end
    table.insert(failed, row.failure)
  end
  local kept = search.kernel.keeps_size and ("; it keeps its group size, since it %s"):format(search.kernel.keeps_size)
  if not search.tried[1] then
    local why = search.is_cut_short and "the time ran out" or "it has no pointer, integer or loop that lucl may change"
    return ("nothing was tried: %s%s"):format(why, kept or "")
  end
  local tried = table.concat(tables.sorted_keys(kinds), ", ")
  return ("no variant was faster beyond chance (%d tried, with %s%s)%s%s"):format(
    #search.tried,
    tried,
    failed[1] and ("; %d ruled out, as the first %s"):format(#failed, failed[1]) or "",
    kept or "",
    search.is_cut_short and "; the time ran out before all were tried" or ""
  )
end

return report
