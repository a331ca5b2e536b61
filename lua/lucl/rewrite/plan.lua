-- Rewrites the sources of a program, to count or to check bounds. It walks the chosen kernels and what they call, gives
-- each function the work-item's state and its pointers' spans as more parameters, and leaves only prototypes of the
-- others. device.cl has the code that the inserted text calls.
local Edits = require "lucl.rewrite.edits"
local Tree = require "lucl.rewrite.tree"
local Walk = require "lucl.rewrite.walk"
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local files = require "lucl.files"
local pointers = require "lucl.rewrite.pointers"
local tables = require "lucl.tables"
require "lucl.rewrite.expressions"
require "lucl.rewrite.statements"

local FOLDER = debug.getinfo(1, "S").source:match "^@(.*/)"
local MOST_UNROLLED = 1000 -- events that unrolling may add
local INLINE = "__attribute__((always_inline)) " -- so that the state stays in registers

---@class lucl.rewrite.Function
---@field definition lucl.rewrite.Declaration
---@field declarations lucl.rewrite.Declaration[] all of them
---@field is_kernel boolean
---@field node lucl.rewrite.Node?
---@field parameters lucl.rewrite.Node[]
---@field called lucl.rewrite.Walk|false|nil false while it is being walked
---@field is_entry boolean?

---A rewritten kernel.
---@class lucl.rewrite.Entry
---@field file string
---@field line integer
---@field weight integer of the operators outside its branches
---@field places integer its events, if each loop runs once
---@field names string[] of its own parameters
---@field sized integer[] the positions of those that are pointers
---@field spaces table<integer, string> where each of those points

---@class lucl.rewrite.Settings
---@field counts boolean? otherwise it checks bounds
---@field is_brief boolean? it runs so briefly that a quick build matters more than quick code
---@field kernels table<string, true>? by default all
---@field local_size integer[]? the only one that it will be launched with

---@class lucl.rewrite.Plan: lucl.rewrite.Settings
---@field texts string[] one for each unit
---@field flags string[] the options to build each with
---@field spins boolean? a loop may wait for another group, with atomics or volatile reads
---@field entries table<string, lucl.rewrite.Entry>
---@field sites lucl.rewrite.Site[]
---@field regions integer[] how many sites each has
---@field variables table the names of the arrays that have spans, and by a declaration's id that of its span
---@field known integer how many spans an address can be looked up in
---@field looks_up boolean? some pointer's origin is hidden
---@field room table<string, integer> the largest access in each space
---@field places integer the events of its kernels, if each loop runs once
---@field unrolled integer the events that unrolling their short loops would add
---@field has_barrier boolean?
---@field most_parameters integer
---@field private functions table<string, lucl.rewrite.Function>
---@field private edits table<lucl.rewrite.Tree, lucl.rewrite.Edits>
local Plan = {}
Plan.__index = Plan

---@param declaration lucl.rewrite.Declaration
---@return string key the same in every unit that can call the function
local function key_of(declaration)
  local name = declaration.head.mangledName or declaration.head.name
  return declaration.tree.statics[name] and tostring(declaration.tree) .. name or name
end

---@param declaration lucl.rewrite.Declaration?
---@return lucl.rewrite.Function? found nil for a built-in one
function Plan:function_of(declaration)
  local found = declaration and self.functions[key_of(declaration)]
  if not (found and found.definition) then return nil end
  if not found.node then
    found.node, found.parameters = Tree.decode(found.definition), {}
    for _, child in ipairs(found.node.inner) do
      if child.kind == "ParmVarDecl" then table.insert(found.parameters, child) end
      if child.kind == "CompoundStmt" then found.node.body = child end
    end
  end
  return found
end

---@param declaration lucl.rewrite.Declaration
---@return integer name where it starts
---@return integer opening the parenthesis before the parameters
---@return integer after what follows the one after them
local function head_of(declaration)
  local name = (declaration.head.loc.expansionLoc or declaration.head.loc).offset + 1
  return name, declaration.tree.text:match("^[^(]*()%b()()", name)
end

---@param declaration lucl.rewrite.Declaration
---@param edits lucl.rewrite.Edits
---@param added string
local function add_parameters(declaration, edits, added)
  local _, opening, after = head_of(declaration)
  local own = declaration.tree.text:sub(opening + 1, after - 2)
  if own:find "^%s*$" or own:find "^%s*void%s*$" then return edits:replace(opening + 1, after - 1, added) end
  edits:open(after - 1, ", " .. added)
end

---@private
---@param found lucl.rewrite.Function
---@param edits lucl.rewrite.Edits
---@param prologue string
---@param ending string? for the kernel that is launched
---@return lucl.rewrite.Walk
function Plan:walk(found, edits, prologue, ending)
  local head, body, region = found.definition.head, found.node.body, {}
  local w = Walk.new { plan = self, tree = found.definition.tree, edits = edits, name = head.name, ending = ending }
  w.addressed, w.region = pointers.addressed(body, {}), region
  for i, parameter in ipairs(found.parameters) do
    pointers.track(w, parameter, "lucl_span" .. i)
  end
  local first, after = Tree.extent(body)
  w:visit(body)
  local start = first + 1
  while w.tree.text:find("^%s*#pragma %w+ [Ff][Pp]", start) do -- These must come first in their block.
    start = w.tree.text:match("^%s*[^\n]*\n()", start)
  end
  edits:close(start, ("%s%s%s; "):format(table.concat(w.temporaries), prologue, region.count or ""))
  if ending then edits:open(after - 1, ending) end
  return w
end

---Rewrites a function that is called, once. A kernel's parameters are fixed by its launch, so calls go to a copy.
---@param found lucl.rewrite.Function
---@return lucl.rewrite.Walk
function Plan:walk_called(found)
  if found.called == false then errors.raise("%s calls itself, which OpenCL forbids", found.definition.head.name) end
  if found.called then
    return found.called --[[@as lucl.rewrite.Walk]]
  end
  found.called = false
  local state = found.is_kernel and "ulong lucl_address" or "__private lucl_state *lucl_s"
  local added = state .. ", uint lucl_place, int lucl_live"
  for i, parameter in ipairs(found.parameters) do
    if Tree.is_pointer(Tree.type(parameter)) then added = added .. ", lucl_span lucl_span" .. i end
  end
  for _, declaration in ipairs(found.declarations) do
    local edits = found.is_kernel and Edits.new() or self.edits[declaration.tree]
    local first, after = Tree.extent(declaration.head)
    add_parameters(declaration, edits, added)
    if declaration.has_body then
      local prologue = "__private lucl_state *lucl_s = (__private lucl_state *)lucl_address; "
      found.called = self:walk(found, edits, found.is_kernel and prologue or "")
      edits:open(first, INLINE)
    end
    if found.is_kernel then
      edits:open(head_of(declaration), "lucl_called_")
      self.edits[declaration.tree]:lead(first, edits:apply(declaration.tree.text, first, after) .. ";\n")
    end
  end
  return found.called --[[@as lucl.rewrite.Walk]]
end

---@private
---@param found lucl.rewrite.Function
function Plan:walk_entry(found)
  local definition, entry = found.definition, { names = {}, sized = {}, spaces = {} }
  local added, prologue, ending = "", "lucl_begin(); ", " lucl_end(lucl_s); "
  for i, parameter in ipairs(found.parameters) do
    entry.names[i] = parameter.name or ""
    if Tree.is_pointer(Tree.type(parameter)) then
      local space = Tree.space(definition.tree:pointee(Tree.type(parameter)))
      table.insert(entry.sized, i)
      entry.spaces[i] = space
      if not self.counts and space ~= "local" then ending = (" lucl_leave(lucl_s, %d);%s"):format(i, ending) end
      self.known = self.known + 1
      added = ("%slucl_sizes(%d), "):format(added, i)
      local form = "%slucl_argument(%s, %d, lucl_%s); lucl_know(%d, lucl_span%d); "
      prologue = form:format(prologue, parameter.name or "0", i, space, self.known - 1, i)
    end
  end
  for _, declaration in ipairs(found.declarations) do
    add_parameters(declaration, self.edits[declaration.tree], added .. "lucl_parameters")
  end
  local edits, size = self.edits[definition.tree], self.local_size
  local walked = self:walk(found, edits, prologue, ending)
  if size and not self.spins then -- The compiler then keeps to the registers that such a group can have.
    local attribute = "__attribute__((reqd_work_group_size(%d, %d, %d))) "
    edits:open(Tree.extent(definition.head), attribute:format(size[1], size[2] or 1, size[3] or 1))
  end
  entry.weight, entry.places = walked.way.weight, walked.places
  self.places, self.unrolled = self.places + walked.places, self.unrolled + walked.unrolled
  self.has_barrier = self.has_barrier or walked.barriers > 0
  entry.file, entry.line = definition.tree:line_at((head_of(definition)))
  self.entries[definition.head.name], found.is_entry = entry, true
  self.most_parameters = math.max(self.most_parameters, #found.parameters)
end

---Whether the code of each site is inlined, which runs about four times as fast as a call. But a large kernel then
---compiles for seconds. And PoCL keeps about 30 bytes for each site and work-item across a barrier, on an 8 MiB stack.
---@private
---@param is_on_host boolean
---@return boolean
function Plan:inlines_sites(is_on_host)
  local size = self.local_size or { 4096 }
  local stack = 30 * self.places * size[1] * (size[2] or 1) * (size[3] or 1)
  return not (self.is_brief and self.places > 120 or is_on_host and self.has_barrier and stack > 4 << 20)
end

---The constants that device.cl needs.
---@private
---@param has_globals boolean
---@param is_on_host boolean
---@return string
function Plan:constants(has_globals, is_on_host)
  local lines = {}
  local values = {
    { "REGIONS", #self.regions },
    { "SITES_OF_REGIONS", self.regions[1] and table.concat(self.regions, ", ") or 0 },
    { "SITES", #self.sites },
    { "PARAMETERS", self.most_parameters },
    { "KNOWN", self.looks_up and self.known + 1 or 0 },
    { "AT_SITE", self:inlines_sites(is_on_host) and "LUCL_INLINE" or "LUCL_APART" },
    { "IS_ON_HOST", is_on_host and 1 or 0 },
    { "HAS_GLOBALS", has_globals and 1 or 0 },
  }
  for space in ("global constant local private"):gmatch "%a+" do
    table.insert(values, { space:upper() .. "_ROOM", self.room[space] or 0 })
  end
  for i, value in ipairs(values) do
    lines[i] = ("#define LUCL_%s %s\n"):format(value[1], value[2])
  end
  return table.concat(lines)
end

---Walks the chosen kernels, and removes the body of each function that they do not call.
---@private
---@param trees lucl.rewrite.Tree[]
function Plan:edit(trees)
  local all = {}
  for _, tree in ipairs(trees) do
    self.edits[tree] = Edits.new()
    for _, declaration in ipairs(tree.declarations) do
      local found = self.functions[key_of(declaration)] or { declarations = {}, is_kernel = declaration.is_kernel }
      self.functions[key_of(declaration)] = found
      table.insert(found.declarations, declaration)
      if declaration.has_body then
        found.definition = declaration
        table.insert(all, found)
      end
    end
  end
  for _, found in ipairs(all) do
    if found.is_kernel and (not self.kernels or self.kernels[found.definition.head.name]) then
      self:walk_entry(assert(self:function_of(found.definition)))
    end
  end
  for _, found in ipairs(all) do
    if not found.is_entry and (found.is_kernel or not found.called) then
      local tree = found.definition.tree
      local body = tree.text:find("{", select(3, head_of(found.definition)), true)
      self.edits[tree]:replace(assert(body), select(2, Tree.extent(found.definition.head)), ";")
    end
  end
end

---@private
---@param q lucl.Queue
---@param units lucl.Unit[]
function Plan:rewrite(q, units)
  local trees, has_globals = {}, false
  for i, unit in ipairs(units) do
    trees[i] = Tree.read(q, unit)
    has_globals = has_globals or trees[i].has_globals or false
  end
  self:edit(trees)
  local prelude = self:constants(has_globals, drivers.runs_on_host(q.device))
    .. assert(files.read(FOLDER .. "device.cl"))
    .. assert(files.read(FOLDER .. (self.counts and "counting.cl" or "checking.cl")))
  for i, tree in ipairs(trees) do
    local text = self.edits[tree]:apply(tree.text, 1, #tree.text + 1)
    -- Unrolled, the added code takes NVIDIA seconds to compile, and PoCL minutes.
    if self.is_brief or self.unrolled > MOST_UNROLLED or drivers.runs_on_host(q.device) then
      text = text:gsub("\n *#pragma unroll[^\n]*", "\n#pragma unroll 1")
    end
    -- Groups that spin until all have arrived must all fit on the GPU, as they did before.
    local limit = self.spins and drivers.compiles_to_ptx(q.device) and " -cl-nv-maxrregcount=32" or ""
    self.flags[i] = compiler.variant(units[i], "").flags .. limit
    self.texts[i] = (i == 1 and "#define LUCL_FIRST_UNIT\n" or "") .. prelude .. text
  end
  self.functions, self.edits = {}, {} -- the trees are large
end

---@param q lucl.Queue its driver is asked about its macros
---@param units lucl.Unit[] several are linked
---@param settings lucl.rewrite.Settings
---@return lucl.rewrite.Plan
function Plan.new(q, units, settings)
  local self = { texts = {}, flags = {}, entries = {}, sites = {}, regions = {}, variables = {}, known = 0, room = {} }
  self = tables.copy(self, settings, { functions = {}, edits = {}, most_parameters = 0, places = 0, unrolled = 0 })
  core.in_c_locale(Plan.rewrite, setmetatable(self, Plan), q, units)
  for name in pairs(settings.kernels or {}) do
    if not self.entries[name] then errors.raise("clang finds no kernel %s in the source", name) end
  end
  return self
end

return Plan
