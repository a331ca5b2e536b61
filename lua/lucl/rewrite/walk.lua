-- The state of a walk through one function, and what statements and expressions both do with it. The walk follows the
-- order of execution, and numbers each event's *place* in that order. A *region* is code whose parts all run equally
-- often, and so share one counter.
local Tree = require "lucl.rewrite.tree"
local constants = require "lucl.rewrite.constants"
local tables = require "lucl.tables"

---Something in the source that is counted or checked. The top of rewrite/init.lua describes each class.
---@class lucl.rewrite.Site
---@field class "access"|"branch"|"operation"|"barrier"|"uncounted"
---@field file string
---@field line integer
---@field func string
---@field loop integer? the site of the innermost loop around it in its function
---@field region integer?
---@field count integer?
---@field [string] any

---A region gets a counter only once a site needs one. Whoever starts it puts `count` at its start.
---@class lucl.rewrite.Region
---@field id integer?
---@field count string? the C expression that counts it
---@field emit fun(count: string)? is given that expression, for a region that starts with a statement

---@class lucl.rewrite.Walk
---@field plan lucl.rewrite.Plan
---@field tree lucl.rewrite.Tree
---@field edits lucl.rewrite.Edits
---@field name string the function's
---@field ending string? what it does last, if it is the kernel that is launched
---@field places integer used so far, those of called functions included
---@field region lucl.rewrite.Region
---@field live string a C expression: whether events are traced here
---@field way {weight: integer} the operators that stand directly in this way of a branch
---@field jumps integer bits for the kinds of jump that lead out of or into the code walked so far
---@field barriers integer passed so far, with those of called functions
---@field unrolled integer the events that unrolling its short loops would add
---@field spans table<string, string> by a pointer variable's id, the variable that holds its span
---@field addressed table<string, true> the variables whose address is taken
---@field temporaries string[] declarations for the top of the function
---@field cases {test: string[], is_default: boolean?, weight: integer}[]? of the innermost switch
local Walk = {}
Walk.__index = Walk

---By a node's kind. A kind that has none is walked through its children.
---@type table<string, fun(w: lucl.rewrite.Walk, node: lucl.rewrite.Node)>
Walk.rules = {}

---@param fields table
---@return lucl.rewrite.Walk
function Walk.new(fields)
  local start = {
    places = 0,
    live = "lucl_live",
    way = { weight = 0 },
    jumps = 0,
    barriers = 0,
    unrolled = 0,
    spans = {},
    temporaries = {},
  }
  return setmetatable(tables.copy(start, fields), Walk)
end

---@param node lucl.rewrite.Node?
function Walk:visit(node)
  if node then (Walk.rules[node.kind] or Walk.children)(self, node) end
end

---@param node lucl.rewrite.Node
function Walk:children(node)
  for _, child in ipairs(node.inner or node.array_filler or {}) do
    self:visit(child)
  end
end

---@param node lucl.rewrite.Node
---@param before string
---@param after string
function Walk:wrap(node, before, after)
  local first, last = Tree.extent(node)
  self.edits:open(first, before)
  self.edits:close(last, after)
end

---Evaluates an expression before a statement, and leaves it one statement.
---@param node lucl.rewrite.Node
---@param expression string
---@param is_in_block boolean?
function Walk:lead(node, expression, is_in_block)
  local first = node.lead_at or Tree.extent(node)
  local form = is_in_block and " %s; " or " if (%s, 0) {} else "
  self.edits:lead(first, form:format(expression) .. (self.tree.text:find("^#", first) and "\n" or ""))
end

---Declares a variable at the top of the function.
---@param type_name string
---@return string name
function Walk:temporary(type_name)
  local name = "lucl_t" .. #self.temporaries
  table.insert(self.temporaries, ("%s %s = {0}; "):format(type_name, name))
  return name
end

---Starts a region with a statement.
---@param node lucl.rewrite.Node
---@param is_in_block boolean?
function Walk:start_region_at(node, is_in_block)
  self.region = {}
  function self.region.emit(count)
    self:lead(node, count, is_in_block)
  end
end

---Walks an expression that is evaluated more or less often than what is around it.
---@param node lucl.rewrite.Node
---@param visit function? in place of Walk.visit
---@return any, any results of `visit`
function Walk:visit_as_region(node, visit, ...)
  local outer, region = self.region, {}
  self.region = region
  local first, second = (visit or self.visit --[[@as function]])(self, node, ...)
  if region.count then self:wrap(node, ("(%s, "):format(region.count), ")") end
  self.region = outer
  return first, second
end

---Adds a site to the present region.
---@param node lucl.rewrite.Node
---@param site table
---@return integer id
function Walk:site(node, site)
  local plan, region = self.plan, self.region
  site.func = self.name
  site.file, site.line = self.tree:line_at(site.at or Tree.extent(node))
  site.at = nil
  if plan.counts and not region.id then
    table.insert(plan.regions, 0)
    region.id, region.count = #plan.regions, ("lucl_s->counts[%d]++"):format(#plan.regions - 1)
    if region.emit then region.emit(region.count) end
  end
  site.region = region.id
  if region.id then plan.regions[region.id] = plan.regions[region.id] + 1 end
  table.insert(plan.sites, site)
  return #plan.sites
end

---Takes the next places, for an event or a call.
---@param count integer
---@return string arguments the state, the first place, and whether to trace
function Walk:place(count)
  self.places = self.places + count
  return ("lucl_s, lucl_place + %d, %s"):format(self.places - count, self.live)
end

---@param site integer 0 for a point where the lanes of a warp meet
---@return string expression
function Walk:event(site)
  return ("lucl_event(%s, %d, 0)"):format(self:place(1), site)
end

---Walks one way of a branch.
---@param site lucl.rewrite.Site
---@param number integer the value of its events
---@param action function
function Walk:in_way(site, number, action, ...)
  local outer = self.way
  self.way = { weight = 0 }
  action(self, ...)
  site.weights[number + 1] = (site.weights[number + 1] or 0) + self.way.weight
  self.way = outer
end

---Walks a condition, and has it traced.
---@param node lucl.rewrite.Node
---@param kind string
---@return lucl.rewrite.Site
---@return integer? id
function Walk:condition(node, kind)
  self:visit(node)
  local site = { class = "branch", kind = kind, weights = { 0, 0 } }
  if not self.plan.counts or constants.is_constant(node) and kind ~= "loop" then return site end
  site.text = self.tree:text_of(node)
  local id = self:site(node, site)
  if kind ~= "switch" and not node.is_uniform then
    self:wrap(node, ("lucl_event(%s, %d, !!("):format(self:place(1), id), "))")
  end
  return site, id
end

return Walk
