-- Whether a kernel's results can depend on its work-group size.
--
-- The compiler decides. Every name through which a work-item could notice its group, or the order in which
-- work-items run, is defined as an error, and the source is built without the functions that the kernel does not seem
-- to reach. If that guess removes too much, the build fails, and the kernel is left alone.
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local prune = require "lucl.source.prune"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"

local group_use = {}

local MARK = "lucl_observes_"
local ORDER = ", so its results may depend on the order in which work-items run"
-- Patterns for the words through which a kernel can observe its group, each with the reason to give the user.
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
  local names = { "local", "__local", "barrier", "reqd_work_group_size" }
  local function add(prefixes, endings)
    for prefix in prefixes:gmatch "%S+" do
      for ending in endings:gmatch "%S+" do
        table.insert(names, prefix .. ending)
      end
    end
  end
  local operations = "add sub xchg inc dec cmpxchg min max and or xor"
  add("get_", "local_id local_size local_linear_id enqueued_local_size group_id num_groups num_sub_groups")
  add("get_", "sub_group_size max_sub_group_size sub_group_id sub_group_local_id enqueued_num_sub_groups")
  add("work_group_ sub_group_", "barrier all any broadcast")
  add("sub_group_ intel_sub_group_", "shuffle shuffle_xor shuffle_up shuffle_down block_read block_write ballot elect")
  add("work_group_reduce_ work_group_scan_inclusive_ work_group_scan_exclusive_", "add min max")
  add("sub_group_reduce_ sub_group_scan_inclusive_ sub_group_scan_exclusive_", "add min max")
  add("sub_group_non_uniform_ sub_group_clustered_", "all any broadcast reduce_add reduce_min reduce_max")
  add("async_work_group_", "copy strided_copy")
  add("atomic_", "int uint flag load store exchange compare_exchange_strong compare_exchange_weak")
  add("atom_ atomic_ atomic_fetch_", operations)
  add("atomic_fetch_", (operations:gsub("%S+", "%0_explicit")))
  return names
end

---@param word string
---@return string? reason What a kernel with this word does that could depend on its work-group size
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

---@param source lucl.layer.Source
---@param device lucl.Device
---@param kernel string? Which must be in the program
---@return string? log None if it builds
local function failure_log(source, device, kernel)
  local ok, problem = pcall(function()
    sources.build(source, device):kernel(kernel)
  end)
  if errors.is_interrupt(problem) then error(problem, 0) end
  if not ok then return type(problem) == "table" and problem.log or "" end
end

---A program-scope variable is memory that no capture holds. Not every driver reports them, but OpenCL C 1.2 forbids
---them, and clang says so in these words. An error at the end spares the rest of the build.
---@param source lucl.layer.Source
---@param device lucl.Device
---@return boolean
local function has_program_variables(source, device)
  local options = {}
  for _, word in ipairs(source.options) do
    if not word:find "^%-cl%-std=" then table.insert(options, word) end
  end
  table.insert(options, "-cl-std=CL1.2")
  local failing = source.text .. "\nconstant int lucl_end = lucl_undeclared;\n"
  local log = failure_log(tables.copy(source, { text = failing, options = options }), device) or ""
  return (log:find "variable must reside in constant address space" or log:find "cannot be declared static") ~= nil
end

---@param source lucl.layer.Source
---@param kernel string
---@param device lucl.Device
---@return string? why Its size must be left alone; none if it cannot observe its group
function group_use.find(source, kernel, device)
  if source.unknown then return "has headers that lucl cannot follow: " .. source.unknown end
  local text, own = prune(source.text, source.options, kernel)
  if text:find "\n%s*%%:" or source.text:find "%?%?[=/<>]" then return "has digraphs or trigraphs" end
  local evident = first_observer(own or "")
  if evident then return evident end
  local lines, words, options = {}, tables.set(standard_names()), "\n" .. flags.read(nil, source.options).preamble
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
  local log = failure_log(tables.copy(source, { text = table.concat(lines) .. text }), device, kernel)
  if log then
    return first_observer(log:match(MARK .. "([%w_]+)") or log) or "could not be shown to ignore its work-group"
  end
  if has_program_variables(tables.copy(source, { text = text }), device) then
    return "may use program-scope variables, which lucl cannot compare"
  end
end

return group_use
