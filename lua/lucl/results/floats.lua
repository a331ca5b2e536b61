-- Keeps 2.0 a float in stored JSON. jq and JavaScript save it as 2, which a compiler takes for another value, so a
-- record lists the paths to such values in its member `floats`.
local floats = {}

-- The members of a row or a sweep whose values may reach a compiler.
local COMPILED = { "params", "defines", "steps", "values", "baseline", "ruled_out" }

---@param holder table
---@param paths any[][]? Those found so far
---@param ... any The path to the holder
---@return any[][]? paths
local function collect(holder, paths, ...)
  for name, value in pairs(holder) do
    if type(value) == "table" or math.type(value) == "float" and value % 1 == 0 then
      local path = { ... }
      table.insert(path, name)
      if type(value) == "table" then
        paths = collect(value, paths, table.unpack(path))
      else
        paths = paths or {}
        table.insert(paths, path)
      end
    end
  end
  return paths
end

---@param record table
---@return any[][]? paths Each a list of keys; none where the record has no whole float
function floats.find(record)
  local paths
  for _, name in ipairs(COMPILED) do
    if type(record[name]) == "table" then paths = collect(record[name], paths, name) end
  end
  if paths then table.sort(paths, function(a, b)
    return table.concat(a, "\0") < table.concat(b, "\0")
  end) end
  return paths
end

---@param record table
---@param paths any As a file has them, so of any shape
---@param convert fun(value: number): number?
local function convert_at(record, paths, convert)
  for _, path in ipairs(type(paths) == "table" and paths or {}) do
    local holder = record ---@type any
    for _, name in ipairs(type(path) == "table" and path or {}) do
      if type(holder) ~= "table" then break end
      if math.type(holder[name]) then holder[name] = convert(holder[name]) or holder[name] end
      holder = holder[name]
    end
  end
end

---Makes floats of the numbers that the record's `floats` lists, and removes that member.
---@param record table As read from a file
---@param is_complete boolean? The file lists all such floats, so any other was an integer
function floats.restore(record, is_complete)
  if is_complete then convert_at(record, floats.find(record), math.tointeger) end
  convert_at(record, record.floats, function(value)
    return value + 0.0
  end)
  record.floats = nil
end

return floats
