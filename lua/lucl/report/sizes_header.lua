-- A C header with the winner of each size: a list for the host, and defines chosen by the preprocessor.
local build_flags = require "lucl.source.flags"
local defines = require "lucl.report.defines"
local errors = require "lucl.errors"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local winner = require "lucl.results.winner"

---The least whole number for which `cl.tuned` takes `high` rather than `low`.
---@param sweep lucl.Results
---@param name string An axis
---@param sizes lucl.Group[] One for each of its values
---@param low integer
---@param high integer
---@return integer
local function boundary(sweep, name, sizes, low, high)
  local lower = low
  while low + 1 < high do
    local probe = low + (high - low >> 1)
    if winner.nearest(sweep, sizes, { [name] = probe }).axes[name] == lower then
      low = probe
    else
      high = probe
    end
  end
  return high
end

---For each value of an axis, the condition under which it is the nearest.
---@param sweep lucl.Results
---@param groups lucl.Group[]
---@param name string
---@return table<number, string>
local function conditions_on(sweep, groups, name)
  local by_size, in_order = {}, {}
  for _, group in ipairs(groups) do
    local size = math.type(group.axes[name]) and math.tointeger(group.axes[name])
    if not (size and name:find "^[%w_]+$") then
      errors.raise("a header can choose only by whole numbers, so fix the axis %s (--at %s=VALUE)", name, name)
    end
    ---@cast size integer
    if not (by_size[size] or {}).best then by_size[size] = group end
  end
  for _, group in ipairs(groups) do
    if by_size[group.axes[name]] == group then table.insert(in_order, group) end
  end
  local sizes, conditions = tables.sorted_keys(by_size), {}
  local from
  for i, size in ipairs(sizes) do
    local bounds = { from and ("TUNED_%s >= %d"):format(name, from) }
    from = sizes[i + 1] and boundary(sweep, name, in_order, size, sizes[i + 1])
    if from then table.insert(bounds, ("TUNED_%s < %d"):format(name, from)) end
    conditions[size] = bounds[1] and table.concat(bounds, " && ") or "1"
  end
  return conditions
end

---@param sweep lucl.Results
---@param groups lucl.Group[]
---@param axes string[]
---@param step integer?
---@return string
local function list(sweep, groups, axes, step)
  local names, lines = tables.copy(axes), {}
  for _, name in ipairs(sweep.params) do
    local numeric = true
    for _, value in ipairs(sweep.values[name]) do
      numeric = numeric and type(value) ~= "string"
    end
    for _, group in ipairs(groups) do
      local value = group.best and winner.compiled(sweep, group.best, step)[name]
      numeric = numeric and not (group.best and value == nil) and (type(value) ~= "string" or tonumber(value) ~= nil)
    end
    if numeric then table.insert(names, name) end
  end
  for _, group in ipairs(groups) do
    if group.best then
      local items, compiled = {}, winner.compiled(sweep, group.best, step)
      for i, name in ipairs(names) do
        local value = i <= #axes and math.tointeger(group.axes[name]) or compiled[name]
        items[i] = build_flags.define_text(name, value)
      end
      local literal = defines
        .flags(sweep, group.best, step, '[%c"\\]', "use a header for each size")
        :gsub('[\\"?]', "\\%0")
        :gsub("[%c\128-\255]", function(byte)
          return ("\\%03o"):format(byte:byte())
        end)
      table.insert(lines, ('  X(%s, "%s")'):format(table.concat(items, ", "), literal))
    end
  end
  local about = defines.comment(("Each winner, as X(%s, build options)."):format(table.concat(names, ", ")))
  return ("%s#define TUNED_WINNERS(X) \\\n%s\n"):format(about, table.concat(lines, " \\\n"))
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
return function(sweep, options)
  local what = options.file or "the sweep"
  local default = winner.choose(sweep, what, options)
  local fixed, axes, groups = {}, {}, {}
  for _, name in ipairs(sweep.axes) do
    if (options.axes or {})[name] ~= nil or sweep.values[name][2] == nil then
      fixed[name] = default.params[name]
    else
      table.insert(axes, name)
    end
  end
  if not axes[1] then errors.raise("%s has no axis left with several sizes to choose between", what) end
  for _, group in ipairs(winner.groups(sweep, default.device)) do
    if results.matches(group.axes, fixed) then table.insert(groups, group) end
  end
  local where = next(fixed) and " at " .. results.label(fixed) or ""
  local device = phrases.device(sweep, default.device)
  local conditions, choices = {}, {}
  for i, name in ipairs(axes) do
    conditions[i] = conditions_on(sweep, groups, name)
    choices[i] = ("#ifndef TUNED_%s\n#define TUNED_%s %d\n#endif\n"):format(name, name, default.params[name])
  end
  local keyword = "#if"
  for _, group in ipairs(groups) do
    if group.best then
      local tests = {}
      for i, name in ipairs(axes) do
        local size = group.axes[name]
        local is_exact = not options.nearest and winner.is_exact(sweep, group.best, name)
        tests[i] = is_exact and ("TUNED_%s == %d"):format(name, size) or conditions[i][size]
        local multiple = not (options.nearest or is_exact) and (sweep.multiples or {})[name]
        if multiple then
          tests[i] = ("%s && (TUNED_%s %% %d == 0 || TUNED_%s == %d)"):format(tests[i], name, multiple, name, size)
        end
      end
      local measured = ("%s: %s"):format(results.label(group.axes, axes), phrases.quantity("median", group.best.median))
      table.insert(choices, ("%s %s "):format(keyword, table.concat(tests, " && ")) .. defines.comment(measured))
      table.insert(choices, defines.lines(sweep, group.best, options.step))
      keyword = "#elif"
    end
  end
  return defines.comment(("Tuned by lucl: %s%s on %s."):format(sweep.name or "a kernel", where, device))
    .. "\n"
    .. list(sweep, groups, axes, options.step)
    .. "\n"
    .. defines.comment(("The winner for TUNED_%s."):format(table.concat(axes, " and TUNED_")))
    .. table.concat(choices)
    .. '#else\n#error "lucl has no winner for this size"\n#endif\n'
end
