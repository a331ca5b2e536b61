-- The text that turns a kernel into a variant, as inserts into its source. The kernel is edited where it stands, so
-- its attributes and its local variables keep their meaning. Parameters are changed by macros of their own names,
-- which reach them through the source's macros and branches. An edit that lands in the wrong place fails the build.
local directives = require "lucl.source.directives"
local drivers = require "lucl.drivers"
local tables = require "lucl.tables"

local edits = { WRAPPER = "lucl_tuned" }

-- The id and size functions as the program's own launch would answer them, in every function of the source.
local IDS = [[
#define LUCL_AXIS (%s)
__attribute__((always_inline)) size_t lucl_id_in_turn(uint d, uint turn) { return %s; }
#define lucl_id(d) lucl_id_in_turn(d, %s)
__attribute__((always_inline)) size_t lucl_size(uint d) { return %s; }
__attribute__((always_inline)) size_t lucl_offset(uint d) { return %s; }
#undef get_global_id
#undef get_global_size
#undef get_global_offset
#undef get_global_linear_id
#define get_global_id(d) lucl_id(d)
#define get_global_size lucl_size
#define get_global_offset lucl_offset
#define lucl_index(d) (lucl_id(d) - lucl_offset(d))
#define get_global_linear_id() ((lucl_index(2) * lucl_size(1) + lucl_index(1)) * lucl_size(0) + lucl_index(0))
%s#line 1
]]
local SWAPPED = { "get_global_id(LUCL_AXIS)", "get_global_size(LUCL_AXIS)", "get_global_offset(LUCL_AXIS)" }
-- A padded launch has the true sizes as its offset, where called functions can read them too.
local PADDED = {
  "(%s) * get_local_size(LUCL_AXIS) + get_local_id(LUCL_AXIS)",
  "d < %d ? get_global_offset(LUCL_AXIS) : get_global_size(d)",
  "0",
}
-- A coarsened kernel calls the original in turns. Only kernels get the turn, so a function that needs it cannot build.
local TURNS = [[

#undef %s
kernel void %s(%s) {
#pragma unroll
  for (uint lucl_turn = 0; lucl_turn < %d; lucl_turn++) %s(lucl_turn, %s);
}
]]
local CHECK = '\n#ifndef LUCL_EDITED\n#error "lucl did not find the kernel\'s definition"\n#endif\n'

---Where a kernel can be edited. There may be a definition in each branch of an #if. Positions count the bytes before.
---@class lucl.tune.Places
---@field text string
---@field heads integer[] Before its name
---@field bodies integer[] After its opening brace
---@field arrays table<string, integer[]> By name: after the bracket of each parameter that is declared as an array
---@field loops integer[] Before each innermost `for` that does not say how to unroll it
---@field directives lucl.Directive[]

---@param code string
---@param at integer Of a `for`
---@return boolean
local function is_innermost(code, at)
  local body = code:match("^for%s*%b()%s*(%b{})", at) or code:match("^for%s*%b()([^;]*)", at)
  return body ~= nil and not body:find "%f[%w_]for%f[^%w_]" and not body:find "%f[%w_]while%f[^%w_]"
end

---@param text string
---@param kernel string
---@return lucl.tune.Places? places None where a macro writes the definition
function edits.find(text, kernel)
  local found, blanked = directives.read(text)
  local function spaces(part)
    return (" "):rep(#part)
  end
  local code = ("\n" .. blanked):gsub("\n[ \t]*#[^\n]*", spaces):sub(2)
  code = code:gsub("\\.", "  "):gsub("'[^'\n]'", spaces):gsub('"[^"\n]*"', spaces)
  local places = { text = text, heads = {}, bodies = {}, loops = {}, arrays = {}, directives = found }
  for head in code:gmatch("()%f[%w_]" .. kernel .. "%s*%(") do
    local brace = code:match("^[^;{}]*(){", head --[[@as integer]]) --[[@as integer?]]
    if brace then table.insert(places.heads, head - 1) end
    for name, offset in
      (brace and code:sub(head --[[@as integer]], brace) or ""):gmatch "([%w_]+)%s*()%["
    do
      places.arrays[name] = places.arrays[name] or {}
      table.insert(places.arrays[name], head + offset - 1)
    end
    if brace and places.bodies[#places.bodies] ~= brace then
      table.insert(places.bodies, brace)
      for offset in (code:match("^%b{}", brace) or ""):gmatch "()%f[%w_]for%s*%(" do
        local at = brace + offset - 1
        local has_hint = blanked:sub(math.max(at - 200, 1), at - 1):lower():find "unroll[^;{}]*$"
        if is_innermost(code, at) and not has_hint then table.insert(places.loops, at - 1) end
      end
    end
  end
  return places.heads[1] and places or nil
end

---Swapping and padding make macros of the id functions, which a source must not notice or undo.
---@param text string
---@return string? why
function edits.clash(text)
  for _, directive in ipairs((directives.read(text))) do
    local subject = directive.name == "define" and directive.rest:match "^[%w_]*" or directive.rest
    local name = (directive.name:find "if" or directive.name:find "def") and subject:match "%f[%w_]get_global_[%l_]+"
    if name then return ("treats %s as a macro"):format(name) end
  end
end

---@param parameters lucl.Parameter[]
---@param restrict integer[]?
---@return string declarations, string names
local function parameter_lists(parameters, restrict)
  local declared, names, is_restricted = {}, {}, tables.set(restrict or {})
  for i, parameter in ipairs(parameters) do
    declared[i], names[i] =
      parameter.declared .. (is_restricted[i] and " __restrict " or " ") .. parameter.name, parameter.name
  end
  return table.concat(declared, ", "), table.concat(names, ", ")
end

---A kernel to append to a source, which only calls the launch's. It is edited in place of one that a macro writes.
---@param launch lucl.Launch
---@return string
function edits.wrapper(launch)
  local declared, names = parameter_lists(launch.parameters)
  return ("\nkernel void %s(%s) { %s(%s); }\n"):format(edits.WRAPPER, declared, launch.kernel, names)
end

---The number that the compiler gives the line at a position.
---@param places lucl.tune.Places
---@param at integer
---@return integer
function edits.line(places, at)
  local line, from = 1, 1
  for _, directive in ipairs(places.directives) do
    local number = directive.name == "line" and directive.last < at and directive.rest:match "^%d+"
    if number then
      line, from = tonumber(number) - 1, directive.last + 1
    end
  end
  return line + select(2, places.text:sub(from, at):gsub("\n", ""))
end

---@param value integer|integer[]
---@return string
local function initializer(value)
  local literals = {}
  for i, number in ipairs(type(value) == "table" and value or { value }) do
    literals[i] = number == math.mininteger and "LONG_MIN" or ("%dL"):format(number)
  end
  return "{" .. table.concat(literals, ", ") .. "}"
end

---What goes before a kernel's name, and after its opening brace.
---@param launch lucl.Launch
---@param choice lucl.tune.Choice
---@param arrays table<string, any> The pointers that get their `restrict` elsewhere
---@return string head, string body
local function around_parameters(launch, choice, arrays)
  local head, macros, statements = { "\n#define LUCL_HEAD" }, { "\n#ifdef LUCL_HEAD\n#define LUCL_EDITED" }, {}
  local function rename(name, replacement)
    table.insert(head, ('#pragma push_macro("%s")\n#undef %s\n#define %s %s'):format(name, name, name, replacement))
    table.insert(macros, ('#undef %s\n#pragma pop_macro("%s")'):format(name, name))
  end
  for _, position in ipairs(choice.restrict or {}) do
    local name = launch.parameters[position].name
    -- The name is declared anew in the body, since PoCL's own macros rename some words there, such as `step`.
    rename(name, (arrays[name] and "lucl_given_" or "__restrict lucl_given_") .. name)
    table.insert(statements, ("__typeof__(&*lucl_given_%s) %s = lucl_given_%s;"):format(name, name, name))
  end
  for _, position in ipairs(choice.constants or {}) do
    local name = launch.parameters[position].name
    rename(name, "lucl_given_" .. name)
    table.insert(
      statements,
      ("__typeof__(lucl_given_%s) %s = %s;"):format(name, name, initializer(launch.args[position].value))
    )
  end
  for d = 0, choice.padded and #choice.size - 1 or -1 do
    table.insert(statements, ("if (lucl_id(%d) >= lucl_size(%d)) return;"):format(d, d))
  end
  table.insert(macros, table.concat(statements, " ") .. "\n#undef LUCL_HEAD\n#endif")
  return table.concat(head, "\n"), table.concat(macros, "\n")
end

---@param launch lucl.Launch
---@param choice lucl.tune.Choice
---@return string
local function id_functions(launch, choice)
  local axis = choice.swap and ("d == 0 ? %d : d == %d ? 0 : d"):format(choice.swap - 1, choice.swap - 1) or "d"
  local forms, dimensions, group, heads =
    choice.padded and PADDED or SWAPPED, #launch.range.global_size, "get_group_id(LUCL_AXIS)", {}
  if choice.coarsen then
    group = ("LUCL_AXIS == %d ? %s * %d + turn : %s"):format(dimensions - 1, group, choice.coarsen, group)
    for i, name in ipairs(launch.program.kernel_names) do
      heads[i] = ("#undef @\n#define @(...) @(uint lucl_turn, __VA_ARGS__)\n"):gsub("@", drivers.name_in_source(name))
    end
  end
  local turn = choice.coarsen and "lucl_turn" or "0"
  return IDS:format(axis, forms[1]:format(group), turn, forms[2]:format(dimensions), forms[3], table.concat(heads))
end

---@param places lucl.tune.Places?
---@param launch lucl.Launch Whose scalars the constants are
---@param choice lucl.tune.Choice
---@return {at: integer, text: string}[] inserts In order
function edits.inserts(places, launch, choice)
  local inserts = {}
  local function add(positions, text, has_lines)
    for _, at in ipairs(positions) do
      local lines = has_lines and ("\n#line %d\n"):format(edits.line(assert(places), at)) or ""
      table.insert(inserts, { at = at, text = text .. lines, rank = #inserts })
    end
  end
  if choice.swap or choice.padded then add({ 0 }, id_functions(launch, choice)) end
  if places and (choice.restrict or choice.constants or choice.padded) then
    local head, body = around_parameters(launch, choice, places.arrays)
    for _, position in ipairs(choice.restrict or {}) do
      add(places.arrays[launch.parameters[position].name] or {}, "__restrict ")
    end
    add(places.heads, head, true)
    add(places.bodies, body, true)
    add({ #places.text }, CHECK)
  end
  if places and choice.coarsen then
    local kernel, declared, names = launch.kernel, parameter_lists(launch.parameters, choice.restrict)
    add({ #places.text }, TURNS:format(kernel, edits.WRAPPER, declared, choice.coarsen, kernel, names))
  end
  if places and choice.unroll then add(places.loops, ('_Pragma("unroll %d") '):format(choice.unroll)) end
  table.sort(inserts, function(a, b)
    return a.at < b.at or a.at == b.at and a.rank < b.rank
  end)
  for _, insert in ipairs(inserts) do
    insert.rank = nil
  end
  return inserts
end

return edits
