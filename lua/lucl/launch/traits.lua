-- What a kernel does that limits how it may be changed. The driver's compiler preprocesses the source, in one build
-- for all its kernels. Names are then followed from the kernel through that code, which has no macro or branch left.
local cl = require "lucl"
local drivers = require "lucl.drivers"
local index = require "lucl.source.index"
local outline = require "lucl.source.outline"
local preprocess = require "lucl.program.preprocess"

---Each is a reason, such as "calls get_local_id", or nil where the kernel surely lacks the trait.
---@class lucl.Traits
---@field ids string? Its group's ids or sizes
---@field local_memory string?
---@field barriers string?
---@field collectives string? Work-group and sub-group functions
---@field required_size string?
---@field atomics string?
---@field tickets string? It uses what an atomic sum returns, as in appending to a list
---@field fences string?
---@field volatile string?
---@field printf string?
---@field assembly string? Or a vendor's built-in function
---@field variables string? It has memory that no argument holds, or enqueues kernels
---@field groups string? Any of those by which it can notice its work-group
---@field shares string? Any by which its work-items may pass data through global memory
---@field order string? Any by which its results may depend on the order of its work-items
---@field calls table<string, true>? The functions that it calls and the source does not define; nil where unknown

-- Each rule is a pattern, the trait and the reason. The first that fits a word counts.
local KEYWORDS = {
  { "^_?_?local$", "local_memory", "uses local memory" },
  { "^_*opencl_local_*$", "local_memory", "uses local memory" },
  { "^_?_?volatile_?_?$", "volatile", "uses volatile memory" },
  { "^_?_?asm_?_?$", "assembly", "has inline assembly" },
  { "^_Atomic$", "atomics", "uses atomic types" },
  { "^atomic_u?int$", "atomics", "uses atomic types" },
}
local CALLS = {
  { "^_*address_space_*$", "local_memory", "names an address space by its number" },
  { "^_*reqd_work_group_size_*$", "required_size", "requires its work-group size" },
  { "^get_local_[%l_]+$", "ids" },
  { "^get_enqueued_[%l_]+$", "ids" },
  { "^get_group_id$", "ids" },
  { "^get_num_groups$", "ids" },
  { "^barrier$", "barriers", "has a barrier" },
  { "group_barrier$", "barriers", "has a barrier" },
  { "sub_group", "collectives" },
  { "^work_group_size_hint$" },
  { "^[%l_]*work_group_", "collectives" },
  { "^[%l_]*mem_fence$", "fences" },
  { "^atom_", "atomics" },
  { "^atomic_", "atomics" },
  { "^__sync_", "atomics" },
  { "^__.*atomic_", "atomics" },
  { "^_?_?[%l_]*printf$", "printf" },
  { "^enqueue_kernel$", "variables", "enqueues kernels" },
  { "^__builtin_amdgcn", "assembly" },
  { "^__builtin_IB", "assembly" },
  { "^__builtin_" },
  { "^__attribute" },
  { "^__%l+of" },
  { "^_[_Z]", "assembly" }, -- a vendor's own, or what a driver's macro makes of a standard one
}
local SUMMARIES = {
  groups = { "local_memory", "barriers", "ids", "required_size", "collectives", "assembly" },
  shares = { "barriers", "atomics", "fences", "volatile", "collectives", "assembly" },
  order = { "atomics", "volatile", "fences", "printf", "assembly" },
}
local SUMS = { inc = true, dec = true, add = true, sub = true }
local VARIABLE = "uses the program-scope variable %s"

---@class (private) lucl.launch.Code
---@field by_name table<string, lucl.TopLevel[]> "" has those that any kernel may use
---@field has_body table<string, boolean> For each function that it declares
---@field defined table<string, true> Functions that cannot be the driver's own

---@type table<lucl.layer.Source, table<lucl.Device, lucl.launch.Code|string>>
local known = setmetatable({}, { __mode = "k" })

---@param source lucl.layer.Source
---@param device lucl.Device
---@return lucl.launch.Code|string code Or why it is not known
local function read_code(source, device)
  local text, why = preprocess.whole(cl.queue(device), source)
  if not text then return "could not be examined: " .. why end
  if text:find "%f[%w_]_*alias_*%s*%(" or source.text:find "redefine_extname" then return "renames a function" end
  -- C++ calls operators and constructors without naming them.
  local list = not table.concat(source.options):find "[cC]%+%+" and outline.read(text)
  local code = { by_name = {}, defined = {}, has_body = {} }
  for _, found in ipairs(list or { { text = text, flat = "", names = {}, kind = "variable" } }) do
    for _, name in ipairs(found.names[1] and found.names or { "" }) do
      code.by_name[name] = code.by_name[name] or {}
      table.insert(code.by_name[name], found)
      if found.kind == "prototype" then code.has_body[name] = code.has_body[name] or false end
      if found.kind == "function" then code.has_body[name] = true end
      if found.kind == "function" and not found.text:find "overloadable" then code.defined[name] = true end
    end
  end
  return code
end

---Whether a declaration, without its initializers, makes only things that never change.
---@param flat string
---@return boolean
local function is_constant(flat)
  for after in flat:gmatch "%*%s*([%w_]*)" do
    if not after:find "^_?_?const" then return false end
  end
  return (flat:find "%f[%w_]_?_?const%f[^%w_]" or flat:find "%f[%w_]_?_?constant%f[^%w_]") ~= nil
end

---@param traits table
---@param word string
---@param rules string[][]
local function apply(traits, word, rules)
  for _, rule in ipairs(rules) do
    if word:find(rule[1]) then
      if rule[2] then traits[rule[2]] = traits[rule[2]] or rule[3] or "calls " .. word end
      return
    end
  end
end

---Whether a call is part of an expression, and not a statement of its own.
---@param before string The code before it
---@return boolean
local function is_used(before)
  local head = before:gsub("%b()", ""):match("[^;{})]*$"):gsub("%l+", { ["if"] = "", ["else"] = "", ["for"] = "" })
  return head:find "%S" ~= nil
end

---@param traits table
---@param found lucl.TopLevel One that the kernel reaches
---@param code lucl.launch.Code
local function examine(traits, found, code)
  local chooses = found.text:find "_Generic" or found.text:find "__builtin_choose_expr" -- which function to call
  for at, word, after in found.text:gmatch "%f[%w_]()([%a_][%w_]*)[%s)]*()" do
    apply(traits, word, KEYWORDS)
    if (chooses or found.text:sub(after, after) == "(") and not code.defined[word] then
      traits.calls[drivers.name_in_source(word)] = true
      apply(traits, drivers.name_in_source(word), CALLS)
      if code.has_body[word] == false then traits.assembly = traits.assembly or ("calls the driver's " .. word) end
      local operation = word:match "atom%l*_[%l_]-(%l%l%l)$" or word:match "atomic_fetch_(%l%l%l)"
      if SUMS[operation] and is_used(found.text:sub(math.max(at - 200, 1), at - 1)) then
        traits.tickets = traits.tickets or ("uses what %s returns"):format(drivers.name_in_source(word))
      end
    end
  end
  if found.kind == "variable" and not is_constant(found.flat) then
    traits.variables = traits.variables or found.names[1] and VARIABLE:format(found.names[1]) or "may have variables"
  end
  for declared in (found.text:match "{.*" or ""):gmatch "[^;{}=]*%f[%w_]static%f[^%w_][^;=]*" do
    if not is_constant(declared) then traits.variables = traits.variables or "has a static variable" end
  end
end

---@param source lucl.layer.Source
---@param kernel string
---@param device lucl.Device
---@return lucl.Traits
return function(source, kernel, device)
  known[source] = known[source] or {}
  known[source][device] = known[source][device] or read_code(source, device)
  local code, traits, seen = known[source][device], { calls = {} }, {}
  local name = type(code) == "table" and code.by_name[kernel] and kernel or "_cl_" .. kernel -- see name_in_source
  if type(code) == "table" and (code.by_name[name] or code.by_name[""]) then
    index.reach({ name, "" }, function(word)
      local words = {}
      for _, found in ipairs(code.by_name[word] or {}) do
        if not seen[found] then
          seen[found] = true
          examine(traits, found, code)
          index.words(found.text, words)
        end
      end
      return words
    end)
  else
    local why = type(code) == "string" and code or "was not found in its source"
    traits = { variables = why }
    for _, parts in pairs(SUMMARIES) do
      for _, part in ipairs(parts) do
        traits[part] = why
      end
    end
  end
  for summary, parts in pairs(SUMMARIES) do
    for _, part in ipairs(parts) do
      traits[summary] = traits[summary] or traits[part]
    end
  end
  return traits --[[@as lucl.Traits]]
end
