-- Whether a kernel's results can depend on its work-group size, and which sizes are worth trying.
--
-- The compiler answers the first. Every name through which a work-item could notice its group, or the order in which
-- work-items run, is defined as an error, and the source is built without the functions that the kernel does not seem
-- to reach. If that guess removes too much, the build fails, and the kernel is left alone.
local comments = require "lucl.source.comments"
local errors = require "lucl.errors"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"

local groups = {}

local MARK = "lucl_observes_"
local ORDER = ", so its results may depend on the order in which work-items run"
-- Patterns for whole words, and what a kernel that has one does.
local OBSERVERS = {
  { "^_?_?local$", "uses local memory" },
  { "^_*opencl_local_*$", "uses local memory" },
  { "^_*address_space_*$", "names an address space by its number" },
  { "^get_local_[%l_]+$", "calls %s" },
  { "^get_enqueued_[%l_]+$", "calls %s" },
  { "^get_group_id$", "calls %s" },
  { "^get_num_groups$", "calls %s" },
  { "^barrier$", "has a barrier" },
  { "^_*reqd_work_group_size_*$", "requires its work-group size" },
  { "sub_group", "calls the sub-group function %s" },
  { "^work_group_", "calls the work-group function %s" },
  { "^async_work_group_", "calls the work-group function %s" },
  { "^atom_", "calls %s" .. ORDER },
  { "^atomic_", "calls %s" .. ORDER },
  { "^__sync_", "calls %s" .. ORDER },
  { "^__.*atomic_", "calls %s" .. ORDER },
  { "mem_fence$", "calls %s" .. ORDER },
  { "^volatile$", "uses volatile memory" .. ORDER },
  { "^printf$", "calls printf" .. ORDER },
  { "^enqueue_kernel$", "enqueues kernels" },
  { "^_?_?asm_?_?$", "has inline assembly" },
  { "^__builtin_amdgcn", "calls %s" },
  { "^__builtin_IB", "calls %s" },
  { "^__ockl_", "calls %s" },
  { "^__nvvm_", "calls %s" },
  { "^__spirv_", "calls %s" },
  { "^_Z%d", "calls %s" },
  { "^__LINE__$", "depends on %s, which this check would change" },
  { "^__COUNTER__$", "depends on %s, which this check would change" },
}
local HARMLESS = { work_group_size_hint = true }

---Names that a macro could paste together, so that they stand nowhere in the source.
---@return string[]
local function standard_names()
  local names = {}
  local function add(prefixes, endings)
    for prefix in prefixes:gmatch "%S+" do
      for ending in endings:gmatch "%S+" do
        table.insert(names, prefix .. ending)
      end
    end
  end
  local operations = "add sub xchg inc dec cmpxchg min max and or xor"
  add("l __l", "ocal")
  add("b work_group_b sub_group_b", "arrier")
  add("get_", "local_id local_size local_linear_id enqueued_local_size group_id num_groups num_sub_groups")
  add("get_", "sub_group_size max_sub_group_size sub_group_id sub_group_local_id enqueued_num_sub_groups")
  add("work_group_ sub_group_", "all any broadcast")
  add("sub_group_ intel_sub_group_", "shuffle shuffle_xor shuffle_up shuffle_down block_read block_write ballot elect")
  add("work_group_reduce_ work_group_scan_inclusive_ work_group_scan_exclusive_", "add min max")
  add("sub_group_reduce_ sub_group_scan_inclusive_ sub_group_scan_exclusive_", "add min max")
  add("sub_group_non_uniform_ sub_group_clustered_", "all any broadcast reduce_add reduce_min reduce_max")
  add("async_work_group_", "copy strided_copy")
  add("reqd_", "work_group_size")
  add("atomic_", "int uint flag load store exchange compare_exchange_strong compare_exchange_weak")
  add("atom_ atomic_ atomic_fetch_", operations)
  add("atomic_fetch_", (operations:gsub("%S+", "%0_explicit")))
  return names
end

---@param word string
---@return string? what A kernel that has this word does
local function observer(word)
  if HARMLESS[word] or word:find "^cl_" then return nil end
  for _, rule in ipairs(OBSERVERS) do
    if word:find(rule[1]) then return rule[2]:format(word) end
  end
end

---@param text string
---@return string?
local function first_observer(text)
  for word in text:gmatch "[%a_][%w_]*" do
    if observer(word) then return observer(word) end
  end
end

---@param text string
---@return string
local function spaces(text)
  return (" "):rep(#text)
end

---@class lucl.capture.Function
---@field first integer
---@field last integer
---@field names table<string, true> The words of its head that a list follows
---@field is_kernel boolean

---@param code string With no comments, literals or directives
---@return lucl.capture.Function[] functions None where the braces do not balance, as they may not across branches
local function find_functions(code)
  local functions, from = {}, 1
  if code:gsub("%b{}", ""):find "[{}]" then return functions end
  for first, after in code:gmatch "()%b{}()" do
    local head = code:sub(from, first - 1):reverse():match("^[^;]*"):reverse()
    local bare = head:gsub("__attribute__%s*%b()", "")
    if bare:find "%)%s*$" and not bare:gsub("%b()", ""):find "=" and not bare:find "%f[%w_]typedef%f[^%w_]" then
      local names = {}
      for name in bare:gmatch "([%w_]+)%s*%(" do
        names[name] = true
      end
      local is_kernel = bare:find "%f[%w_]_?_?kernel%s+void%s" ~= nil
      table.insert(functions, { first = first - #head, last = after - 1, names = names, is_kernel = is_kernel })
    end
    from = after
  end
  return functions
end

---@param source lucl.capture.Source
---@return string lines The options' defines as directives
local function option_defines(source)
  local words = (" " .. table.concat(source.options, " ")):gsub(" %-[DU] ?([%w_]+)", "\n#define %1 ")
  return words
end

---The source with all its directives, but without the functions that no word leads to from the kernel.
---@param source lucl.capture.Source
---@param kernel string
---@return string text
---@return string? own The kernel's definition, where there is just one and it has no directive
local function prune(source, kernel)
  local blanked = "\n" .. comments.blank((source.text:gsub("\r\n?", "\n"):gsub("\\[ \t]*\n", "")))
  local leads_to, kept = {}, {}
  local function lead(name, body)
    leads_to[name] = (leads_to[name] or "") .. " " .. body
  end
  for name, body in (blanked .. option_defines(source)):gmatch "\n%s*#%s*define%s+([%w_]+)([^\n]*)" do
    lead(name, body)
  end
  local code =
    blanked:gsub("\n[ \t]*#[^\n]*", spaces):gsub("\\.", "  "):gsub("'[^'\n]'", spaces):gsub('"[^"\n]*"', spaces)
  local functions, definitions = find_functions(code), {}
  for _, found in ipairs(functions) do
    if found.names[kernel] then table.insert(definitions, found) end
    for name in pairs(found.names) do
      lead(name, blanked:sub(found.first, found.last))
    end
  end
  if not definitions[1] then return blanked end
  local first, last = assert(code:find("%S", definitions[1].first)), definitions[1].last
  local own = not definitions[2] and not blanked:sub(first, last):find "#" and code:sub(first, last) or nil
  local reached, pending = {}, { kernel }
  while pending[1] do
    for word in table.remove(pending):gmatch "[%a_][%w_]*" do
      if not reached[word] and leads_to[word] then table.insert(pending, leads_to[word]) end
      reached[word] = true
    end
  end
  -- Without an overload the build may take another, and not fail. A kernel has none.
  local has_overloads = (blanked .. table.concat(source.options)):find "overloadable"
    or table.concat(source.options):find "[cC]%+%+"
  local copied = 0
  for _, found in ipairs(functions) do
    local is_reached = has_overloads ~= nil and not found.is_kernel
    for name in pairs(found.names) do
      is_reached = is_reached or reached[name] or false
    end
    if not is_reached then
      table.insert(kept, blanked:sub(copied + 1, found.first - 1))
      for directive in blanked:sub(found.first, found.last):gmatch "\n[ \t]*#[^\n]*" do
        if not directive:find "^%s*#%s*pragma%s+unroll" then table.insert(kept, directive .. "\n") end
      end
      copied = found.last
    end
  end
  return table.concat(kept) .. blanked:sub(copied + 1), own
end

---@param source lucl.capture.Source
---@param kernel string
---@param device lucl.Device
---@return string? why Its size must be left alone; none if it cannot observe its group
function groups.observes(source, kernel, device)
  if source.unknown then return "has headers that lucl cannot follow: " .. source.unknown end
  local text, own = prune(source, kernel)
  if text:find "\n%s*%%:" or source.text:find "%?%?[=/<>]" then return "has digraphs or trigraphs" end
  local evident = first_observer(own or "")
  if evident then return evident end
  local lines, words, options = {}, tables.set(standard_names()), option_defines(source)
  for word in (text .. options):gmatch "[%a_][%w_]*" do
    words[word] = true
  end
  for _, word in ipairs(tables.sorted_keys(words)) do
    if observer(word) then table.insert(lines, ("#undef %s\n#define %s (%s%s.x)\n"):format(word, word, MARK, word)) end
  end
  -- A directive that names one of them would not see, or would undo, what is defined here.
  for directive, rest in (text .. options):gmatch "\n%s*#%s*(%a+)([^\n]*)" do
    if directive == "define" or directive == "undef" then rest = rest:match "[%w_]*%f[^%w_]" or "" end
    if directive == "pragma" or directive == "line" or directive == "error" then rest = "" end
    for word in rest:gmatch "[%a_][%w_]*" do
      if observer(word) then return ("has a #%s of %s"):format(directive, word) end
    end
  end
  local ok, problem = pcall(function()
    sources.build(source, device, table.concat(lines) .. text):kernel(kernel)
  end)
  if ok then return nil end
  if errors.is_interrupt(problem) then error(problem, 0) end
  local log = type(problem) == "table" and problem.log or ""
  return first_observer(log:match(MARK .. "([%w_]+)") or log) or "could not be shown to ignore its work-group"
end

---@param count integer
---@param wanted integer[]
---@param most integer
---@return integer[] sizes For each that is wanted, the nearest by ratio that divides `count`
local function nearest_divisors(count, wanted, most)
  local chosen = {}
  for _, size in ipairs(wanted) do
    local best = 1
    for divisor = 2, math.min(count, most, 2 * size) do
      local is_nearer = math.abs(math.log(divisor / size)) < math.abs(math.log(best / size))
      if count % divisor == 0 and is_nearer then best = divisor end
    end
    chosen[best] = true
  end
  return tables.sorted_keys(chosen)
end

local WANTED = {
  { { 8, 16, 32, 64, 128, 256, 512, 1024, 4096 } },
  { { 1, 8, 16, 32, 64, 128, 256, 1024 }, { 1, 2, 4, 8, 16, 32 } },
  { { 4, 16, 32, 64, 256 }, { 1, 4, 16 }, { 1, 4 } },
}

---Sizes for each axis that divide the range, and bounds for their product between which some of them lie.
---@param global_size integer[]
---@param device lucl.Device
---@return integer[][] sizes, integer least, integer most
function groups.candidates(global_size, device)
  local sizes, smallest, largest = {}, 1, 1
  local long_axes = 0
  for _, count in ipairs(global_size) do
    if count > 1 then long_axes = long_axes + 1 end
  end
  local axis = 0
  for i, count in ipairs(global_size) do
    if count > 1 then axis = axis + 1 end
    local most = math.min(device.max_work_item_sizes[i], device.max_work_group_size)
    sizes[i] = count > 1 and nearest_divisors(count, WANTED[long_axes][axis], most) or { 1 }
    smallest = smallest * sizes[i][1]
    largest = largest * sizes[i][#sizes[i]]
  end
  local most = math.max(smallest, math.min(device.max_work_group_size, long_axes > 1 and 1024 or math.maxinteger))
  local least = long_axes > 1 and largest >= 256 and most >= 256 and 32 or 1
  return sizes, least, most
end

return groups
