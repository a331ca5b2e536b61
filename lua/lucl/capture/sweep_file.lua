-- The files of a captured launch, and above all its sweep.lua.
local Launch = require "lucl.launch"
local directives = require "lucl.source.directives"
local flags = require "lucl.source.flags"
local group_sizes = require "lucl.capture.group_sizes"
local original = require "lucl.capture.original"
local tables = require "lucl.tables"
local text = require "lucl.text"

local sweep_file = {}

local AXES = { "X", "Y", "Z" }
local RESERVED = [[and break do else elseif end false for function goto if in local nil not or repeat return then true
  until while cl debug folder load math options p program q range _ENV baseline same pairs expected]]
local SAME = [[
-- The order of its work-items may decide where the kernel puts a result: it %s.
local function same(got, wanted) -- up to rounding, or in any order
  if cl.allclose(got, wanted) then return true end
  local counts, a, b = {}, got:bytes(), wanted:bytes()
  local size = #a // #got
  for at = 1, #a, size do
    local one, other = a:sub(at, at + size - 1), b:sub(at, at + size - 1)
    counts[one] = (counts[one] or 0) + 1
    counts[other] = (counts[other] or 0) - 1
  end
  for _, count in pairs(counts) do
    if count ~= 0 then return false end
  end
  return true
end]]

---A string as a literal on one line, in ASCII.
---@param value string
---@return string
local function quoted(value)
  local escaped = value:gsub('[\\"]', "\\%0"):gsub("[^ -~]", function(character)
    return ("\\%03d"):format(character:byte())
  end)
  return '"' .. escaped .. '"'
end

---The shortest literal that gives the same number in its type.
---@param value number
---@param is_double boolean
---@return string
local function float_literal(value, is_double)
  if value ~= value then return "0 / 0" end -- see `argument` for its bits
  if math.abs(value) == math.huge then return value > 0 and "math.huge" or "-math.huge" end
  local format, literal = is_double and "d" or "f", ""
  for digits = 6, 17 do
    literal = ("%." .. digits .. "g"):format(value):gsub(",", ".")
    if format:pack(assert(tonumber(literal))) == format:pack(value) then break end
  end
  return literal:find "[.e]" and literal or literal .. ".0"
end

local IS_RESERVED = {}
for word in RESERVED:gmatch "%S+" do
  IS_RESERVED[word] = true
end

---Plain data as Lua.
---@param value any
---@param element any Its OpenCL type, where that is known
---@return string
local function literal(value, element)
  if type(value) == "string" then return quoted(value) end
  if math.type(value) == "float" then
    return float_literal(value, type(element) ~= "string" or element:find "^double" ~= nil)
  end
  if value == math.mininteger then return "math.mininteger" end
  if type(value) ~= "table" then return tostring(value) end
  local items, types = {}, {}
  for _, field in ipairs(type(element) == "userdata" and element.fields or {}) do
    types[field.name] = field.type
  end
  for i, item in ipairs(value) do
    items[i] = literal(item, type(element) == "userdata" and element.item or element)
  end
  for _, key in ipairs(value[1] == nil and tables.sorted_keys(value) or {}) do
    local is_name = key:find "^[%a_][%w_]*$" and not IS_RESERVED[key]
    table.insert(
      items,
      ("%s = %s"):format(is_name and key or "[" .. quoted(key) .. "]", literal(value[key], types[key]))
    )
  end
  return items[1] and "{ " .. table.concat(items, ", ") .. " }" or "{}"
end

---@param name string
---@return string word Of at most 100 letters, digits and underscores
function sweep_file.plain_name(name)
  return (name:sub(1, 100):gsub("[^A-Za-z0-9_]", "_"):gsub("^%f[^%z%a_]", "_"):gsub("^$", "_"))
end

---@param comment string
---@return string
local function one_line(comment)
  return (text.printable(comment, 300):gsub("%c", " "))
end

---Names that differ even where a file system ignores case.
---@param launch lucl.Launch
---@return table<lucl.launch.Data, string>
local function variable_names(launch)
  local names, taken = {}, tables.copy(IS_RESERVED, { _env = true })
  for _, data in ipairs(launch.data) do
    local name = sweep_file.plain_name(data.name)
    while taken[name:lower()] do
      name = name .. "_"
    end
    taken[name:lower()] = true
    names[data] = name
  end
  return names
end

---@param holder {type: lucl.ElementType, type_name: string?}
---@return string
local function type_literal(holder)
  if holder.type_name then return ("program:type(%s)"):format(quoted(holder.type_name)) end
  return quoted(holder.type --[[@as string]])
end

---@param value lucl.launch.Value
---@param names table<lucl.launch.Data, string>
---@return string
local function argument(value, names)
  local data, part = value.data, value.part
  if data and part then
    return ("%s:sub(%d, %d):view(%s)"):format(names[data], part.first, part.count, type_literal(part))
  elseif data then
    return data.image and "{ " .. names[data] .. "," .. literal(data.image):sub(2) or names[data]
  elseif value.scratch then
    return ("cl.scratch(%d%s)"):format(value.scratch, value.as and ", " .. quoted(tostring(value.as)) or "")
  elseif value.null then
    return "cl.null"
  end
  local spelled = literal(value.value, value.type)
  if value.bytes and not Launch.keeps_bits(value, assert(load("return " .. spelled))()) then
    return ("cl.as(%s, %s)"):format(type_literal(value), quoted(value.bytes))
  end
  return value.as and ("cl.as(%s, %s)"):format(quoted(tostring(value.as)), spelled) or spelled
end

---@alias lucl.capture.Add fun(line: string, ...: any)

---Takes out of a source's options the defines that can be parameters: all that have one plain value to the end.
---@param source lucl.layer.Source
---@return table<string, integer|string> defines
---@return string[] options The others
local function own_defines(source)
  local defines, options, is_fixed, previous = {}, {}, {}, nil
  for _, directive in ipairs((directives.read(source.text))) do
    local name = (directive.name == "define" or directive.name == "undef") and directive.rest:match "^[%w_]+"
    if name and directives.tests_undefined(previous) ~= name then is_fixed[name] = true end
    previous = directive
  end
  for _, define in ipairs(flags.read(nil, source.options).defines) do
    local value, number = define.value, math.tointeger(tonumber(define.value or ""))
    is_fixed[define.name] = is_fixed[define.name] or not value or define.head ~= define.name or defines[define.name]
    defines[define.name] = number and tostring(number) == value and number or value or ""
  end
  for name in pairs(is_fixed) do
    if is_fixed[name] then defines[name] = nil end
  end
  for _, word in ipairs(source.options) do
    if not defines[word:match "^%-D([%w_]+)"] then table.insert(options, word) end
  end
  return defines, options
end

---@param add lucl.capture.Add
---@param launch lucl.Launch
---@param defines table<string, integer|string>
---@param why_fixed string?
---@return string range An expression in `p`
local function add_space(add, launch, defines, why_fixed)
  local range, prefix = launch.range, "GROUP_"
  while (launch.source.text .. table.concat(launch.source.options, " ")):find(prefix .. "[XYZ]%f[^%w_]") do
    prefix = "WORK_" .. prefix -- a parameter is also a define
  end
  local sizes, least, most = group_sizes.candidates(range.global_size, launch.device)
  local params, baseline, group = {}, tables.copy(defines), {}
  for name, value in pairs(defines) do
    params[name] = { value }
  end
  for i in ipairs(range.global_size) do
    local name, captured = prefix .. AXES[i], range.local_size and range.local_size[i] or 0
    params[name] = why_fixed and { captured } or sizes[i]
    baseline[name] = captured
    group[i] = "p." .. name
  end
  if why_fixed then
    add("  -- Another work-group size could change the results: the kernel %s.", one_line(why_fixed))
  end
  add "  params = { -- Each is also a define, so widen the program's own, or add more."
  for _, name in ipairs(tables.sorted_keys(params)) do
    add("    %s,", literal({ [name] = params[name] }):sub(3, -3))
  end
  add "  },"
  if not why_fixed and group[2] then
    local product = table.concat(group, " * ")
    add("  where = function(p) return %s >= %d and %s <= %d end,", product, least, product, most)
  end
  add("  baseline = %s, -- As captured%s.", literal(baseline), range.local_size and "" or ": 0 lets the driver choose")
  local local_size = "{ " .. table.concat(group, ", ") .. " }"
  if not range.local_size then local_size = ("%s > 0 and %s or nil"):format(group[1], local_size) end
  local offset = range.offset and ", offset = " .. literal(range.offset) or ""
  return ("{ %s%s, local_size = %s }"):format(table.concat(range.global_size, ", "), offset, local_size)
end

---@param add lucl.capture.Add
---@param launch lucl.Launch
---@param names table<lucl.launch.Data, string>
---@param range string
local function add_launch(add, launch, names, range)
  if launch.has_parts then
    local whole = {}
    for i, data in ipairs(launch.data) do
      whole[i] = names[data]
    end
    add "  isolate = false, -- Some arguments are parts of one buffer, which takes a function."
    add("  args = { %s },", table.concat(whole, ", "))
    add("  run = function(q, p, program, %s)", table.concat(whole, ", "))
    add("    q:run(program:kernel(%s), %s,", quoted(launch.kernel), range)
  else
    add("  kernel = %s,", quoted(launch.kernel))
    add("  range = function(p) return %s end,", range)
    add "  args = {"
  end
  for i, value in ipairs(launch.args) do
    local spelled = argument(value, names)
    local comma = launch.has_parts and i == #launch.args and "" or ","
    local indent = launch.has_parts and "      " or "    "
    add("%s%s%s%s", indent, spelled, comma, spelled == value.name and "" or " -- " .. one_line(value.name))
  end
  add(launch.has_parts and "    )\n  end," or "  },")
end

---@param add lucl.capture.Add
---@param saved lucl.capture.Saved
---@param names table<lucl.launch.Data, string>
local function add_check(add, saved, names)
  local launch, lines = saved.launch, {}
  for _, data in ipairs(launch.data) do
    local name, position = names[data], 1
    while (launch.has_parts and launch.data[position] or launch.args[position].data) ~= data do
      position = position + 1
    end
    local expected = ('load("%s.expected.npy", %s)'):format(name, type_literal(data))
    if saved.unchecked[name] then
      add("  -- %s is not checked: it differed from the program's, even in another order.", name)
    elseif data.is_output and saved.any_order then
      local line = '    if not same(outputs[%d], %s) then\n      return false, "%s differs, in any order"\n    end'
      table.insert(lines, line:format(position, expected, name))
    elseif data.is_output then
      table.insert(lines, ("    [%s] = %s,"):format(name, expected))
    end
  end
  if lines[1] then
    local form = saved.any_order and "  verify = function(_, outputs)\n%s\n    return true\n  end,"
    add(form or "  expect = {\n%s\n  },", table.concat(lines, "\n"))
  else
    add("  verify = false,%s", launch.has_output and "" or " -- The launch wrote no new, finite values to check.")
  end
end

---Errors should name lines of the captured file, and not of the program's folders.
---@param source string
---@return string
local function without_line_marks(source)
  if source:find "__LINE__" then return source end
  source = source:gsub('^#line 1 "[^\n]*\n', ""):gsub("\n\n$", "")
  return (source:gsub('#line (%d+) "[^\n]-([^/\n]*)"\n', "// %2, from line %1\n"))
end

---@param saved lucl.capture.Saved
---@return table<string, string|lucl.Array> contents By the name of each file
function sweep_file.contents(saved)
  local launch, traits, lines = saved.launch, saved.traits, {}
  local names, source = variable_names(launch), launch.source
  local function add(line, ...)
    table.insert(lines, line:format(...))
  end
  local has_structs = false ---@type any
  for _, value in ipairs(launch.args) do
    if launch.has_parts and (value.data and value.data.image or not value.type and value.value) then
      error("it takes an image or a sampler beside buffers that overlap", 0)
    end
    has_structs = has_structs or (value.data or {}).type_name or argument(value, names):find "program:type"
  end
  local defines, options = own_defines(source)
  local settings = "options = options" .. (source.include and ", include = " .. literal(source.include) or "")
  add("-- %s", one_line(saved.origin))
  add("-- It ran on %s. To tune it: lucl sweep sweep.lua", one_line(launch.device.name))
  add 'local cl = require "lucl"\n'
  add 'local folder = debug.getinfo(1, "S").source:match "^@(.*/)" or ""'
  add("local options = %s", literal(options))
  if has_structs then
    local all = next(defines) and settings .. ", defines = " .. literal(defines) or settings
    add('local program = cl.queue():build_file(folder .. "kernel.cl", { %s }) -- for its structs', all)
  end
  add "local function load(name, type) return cl.load(folder .. name, { type = type }) end\n"
  for _, data in ipairs(launch.data) do
    add('local %s = load("%s.npy", %s)', names[data], names[data], type_literal(data))
  end
  if saved.any_order then add("\n" .. SAME, one_line(traits.tickets or traits.atomics or "")) end
  add('\nreturn {\n  name = %s,\n  file = folder .. "kernel.cl",\n  %s,', quoted(launch.kernel), settings)
  add_launch(add, launch, names, add_space(add, launch, defines, traits.groups or traits.order or traits.variables))
  add_check(add, saved, names)
  if launch.timeout then add("  timeout = %d,", launch.timeout) end
  add "  reset = true, -- Every run starts from the captured data.\n}\n"
  local own = { ["sweep.lua"] = table.concat(lines, "\n"), ["kernel.cl"] = without_line_marks(source.text) }
  return tables.copy(original.contents(launch, names), own)
end

return sweep_file
