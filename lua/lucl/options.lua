-- Checking tables of options: their keys, and their values against a table of rules.
local core = require "lucl.core"
local errors = require "lucl.errors"
local tables = require "lucl.tables"

local options = {}

---@class lucl.Test
---@field words string what passes, to follow "must be"
---@field accepts fun(value: any): boolean

---What a value may be. A string lists alternatives between spaces: Lua types, classes of lucl's objects such as
---"kernel", and the names in NAMED_TESTS.
---@alias lucl.Rule string|lucl.Test

---A rule for numbers. It never accepts NaN if `accepts` is a comparison.
---@param words string
---@param accepts fun(n: number): boolean
---@return lucl.Test
function options.number(words, accepts)
  return {
    words = words,
    accepts = function(value)
      return type(value) == "number" and accepts(value)
    end,
  }
end

---A rule for an enumeration.
---@param choices string[] at least two
---@return lucl.Test
function options.one_of(choices)
  local allowed = tables.set(choices)
  return {
    words = ('"%s" or "%s"'):format(table.concat(choices, '", "', 1, #choices - 1), choices[#choices]),
    accepts = function(value)
      return allowed[value] == true
    end,
  }
end

---@type table<string, lucl.Test>
local NAMED_TESTS = {
  any = {
    words = "anything",
    accepts = function()
      return true
    end,
  },
  auto = {
    words = '"auto"',
    accepts = function(value)
      return value == "auto"
    end,
  },
  amount = options.number("a number from 0", function(n)
    return n >= 0 and n < math.huge
  end),
  positive = options.number("a positive number", function(n)
    return n > 0 and n < math.huge
  end),
  limit = options.number("a number above 0", function(n)
    return n > 0
  end),
  count = options.number("a whole number from 1", function(n)
    return n >= 1 and n % 1 == 0
  end),
  whole = options.number("a whole number", function(n)
    return math.tointeger(n) ~= nil
  end),
}

---@param kind string a Lua type or a class
---@return lucl.Test
local function test_of_kind(kind)
  return {
    words = (kind:find "^[aeio]" and "an " or "a ") .. kind,
    accepts = function(value)
      local class, released = core.class_of(value)
      return (class or type(value)) == kind and not released
    end,
  }
end

---@param value any
---@param rule lucl.Rule
---@return string? wanted what the value should have been; nil if it follows the rule
function options.mismatch(value, rule)
  if type(rule) == "table" then
    if rule.accepts(value) then return nil end
    return rule.words
  end
  ---@cast rule string
  local wanted = {}
  for name in rule:gmatch "%S+" do
    local test = NAMED_TESTS[name] or test_of_kind(name)
    if test.accepts(value) then return nil end
    wanted[#wanted + 1] = test.words
  end
  return table.concat(wanted, " or ")
end

---@type table<table, string[]> The sorted keys of each table of rules, which must not change.
local keys_of = setmetatable({}, { __mode = "k" })

---Raises on an unknown key, suggesting the nearest, and on a value that breaks its rule. Any key may be absent, and
---nil counts as an empty table.
---@param given table?
---@param rules table<string, lucl.Rule>|string[] a rule for each key, or only the keys
---@param what string the call that takes these options
---@param label? string how messages name a key, with %s in its place; "WHAT: `%s`" by default
---@return table given
function options.check(given, rules, what, label)
  if rules[1] ~= nil then
    core.check_options(given, rules, what)
    return given or {}
  end
  local keys = keys_of[rules] or tables.sorted_keys(rules)
  keys_of[rules] = keys
  core.check_options(given, keys, what)
  given = given or {}
  for _, key in ipairs(keys) do
    local wanted = given[key] ~= nil and options.mismatch(given[key], rules[key])
    if wanted then
      local name = label and label:format(key) or ("%s: `%s`"):format(what, key)
      errors.raise("%s must be %s, got %s", name, wanted, errors.show(given[key]))
    end
  end
  return given
end

---" (did you mean 'x'?)", or "" where no name is near.
---@param word string
---@param names string[]
---@return string
function options.suggest(word, names)
  local nearest = core.nearest(word, tables.set(names))
  return nearest and (" (did you mean '%s'?)"):format(nearest) or ""
end

return options
