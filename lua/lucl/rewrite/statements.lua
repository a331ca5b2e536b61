-- The walk's rules for statements: where regions start, and the events by which a replay follows branches and loops.
local Tree = require "lucl.rewrite.tree"
local Walk = require "lucl.rewrite.walk"
local constants = require "lucl.rewrite.constants"

local rules = Walk.rules

-- The bits of `jumps`. FAR is a return, a goto or a label.
local BREAK, CONTINUE, CASE, FAR = 1, 2, 4, 8

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
local function visit_branch(w, node)
  local outer, barriers = w.region, w.barriers
  node.is_statement = true
  w:start_region_at(node)
  w:visit(node)
  w.region = outer
  if w.barriers > barriers and node.kind == "CompoundStmt" then
    w.edits:open(select(2, Tree.extent(node)) - 1, " lucl_join(lucl_s); ")
  end
end

function rules.CompoundStmt(w, node)
  local all = w.jumps
  w.jumps = 0
  for _, child in ipairs(node.inner or {}) do
    if w.jumps ~= 0 then w:start_region_at(child, true) end
    w.jumps, child.is_statement = 0, true
    w:visit(child)
    all = all | w.jumps
  end
  w.jumps = all
end

function rules.IfStmt(w, node)
  local site = w:condition(node.inner[1], "if")
  w:in_way(site, 1, visit_branch, node.inner[2])
  if node.inner[3] then w:in_way(site, 0, visit_branch, node.inner[3]) end
end

---Walks a loop. So that a trace has room for what follows, only the first iterations are traced: a variable counts them
---down. Each iteration ends with an event, at which lanes wait for those that took longer ways through the body.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param visit_parts fun(ending: fun(): string)
local function loop(w, node, visit_parts)
  local live, jumps = w.live, w.jumps
  if w.plan.counts then
    w.live = w:temporary "int"
    w:lead(node, ("%s = %s ? lucl_s->iterations : 0"):format(w.live, live))
  end
  w.jumps = 0
  visit_parts(function()
    return ("%s, %s -= %s > 0"):format(w:event(0), w.live, w.live)
  end)
  w.live, w.jumps = live, jumps | w.jumps & ~(BREAK | CONTINUE)
end

---@param w lucl.rewrite.Walk
---@param condition lucl.rewrite.Node
---@return lucl.rewrite.Site
---@return integer? id
local function loop_condition(w, condition)
  local weight = w.way.weight
  local site, id = w:visit_as_region(condition, w.condition, "loop")
  site.weights[2], w.way.weight = w.way.weight - weight, weight
  return site, id
end

---Notes this loop in each site from `first` on that has no inner one, and whether the site may wait for another group.
---@param w lucl.rewrite.Walk
---@param first integer
---@param id integer?
---@param has_step boolean? a loop with a step, such as `i++`, is taken not to wait
local function claim(w, first, id, has_step)
  for i = first, #w.plan.sites do
    local site = w.plan.sites[i]
    site.polls = site.polls or not has_step and site.space == "global" and site.kind == "read" and not site.const
    w.plan.spins = w.plan.spins or site.polls and (site.atomic or site.volatile)
    if i ~= id and site.func == w.name and not site.loop then site.loop = id end
  end
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param condition lucl.rewrite.Node
---@param step lucl.rewrite.Node
---@param body lucl.rewrite.Node
local function top_tested_loop(w, node, condition, step, body)
  loop(w, node, function(ending)
    local first, site, id = #w.plan.sites + 1, { weights = {} }, nil
    if condition.kind then
      site, id = loop_condition(w, condition)
    end
    w:in_way(site, 1, visit_branch, body)
    local last = w.plan.counts and ending()
    if step.kind then w:in_way(site, 1, w.visit_as_region, step) end
    claim(w, first, id, step.kind ~= nil)
    if not last then return end
    if step.kind then return w:wrap(step, last .. ", ", "") end
    local parenthesis = w.tree.text:find("(", Tree.extent(node), true)
    local after = w.tree.text:match("^%b()()", parenthesis)
    if node.kind == "WhileStmt" then w.edits:replace(Tree.extent(node), parenthesis + 1, "for (;") end
    w.edits:open(after - 1, (node.kind == "WhileStmt" and "; " or "") .. last)
  end)
end

---A short loop is traced whole, and its condition is not. Compilers unroll such loops, with all that is added to them.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param turns integer
local function short_loop(w, node, turns)
  local _, _, condition, step, body = table.unpack(node.inner)
  local jumps, places, unrolled, first = w.jumps, w.places, w.unrolled, #w.plan.sites + 1
  condition.is_uniform, w.jumps = true, 0
  local site, id = loop_condition(w, condition)
  w:in_way(site, 1, visit_branch, body)
  w:in_way(site, 1, w.visit_as_region, step)
  claim(w, first, id, true)
  if w.places > places then w:wrap(step, w:event(0) .. ", ", "") end
  w.unrolled = w.unrolled + (turns - 1) * (w.places - places + w.unrolled - unrolled)
  w.way.weight = w.way.weight + turns * site.weights[2]
  w.jumps = jumps | w.jumps & ~(BREAK | CONTINUE)
end

function rules.ForStmt(w, node)
  w:visit(node.inner[1])
  local turns = w.plan.counts and constants.turns(node)
  if turns then return short_loop(w, node, turns) end
  top_tested_loop(w, node, node.inner[3], node.inner[4], node.inner[5])
end

function rules.WhileStmt(w, node)
  top_tested_loop(w, node, node.inner[1], {}, node.inner[2])
end

function rules.DoStmt(w, node)
  local body, condition = node.inner[1], node.inner[2]
  if w.tree:text_of(condition) == "0" then -- a macro's braces, and no loop
    local jumps = w.jumps
    w.jumps = 0
    visit_branch(w, body)
    w.jumps = jumps | w.jumps & ~(BREAK | CONTINUE)
    return
  end
  loop(w, node, function(ending)
    local first, inside = #w.plan.sites + 1, { weights = {} }
    w:in_way(inside, 1, visit_branch, body)
    local last = w.plan.counts and ending()
    local site, id = loop_condition(w, condition)
    site.weights[2] = site.weights[2] + inside.weights[2]
    claim(w, first, id)
    if last then w:wrap(condition, last .. ", ", "") end
  end)
end

-- What is put before a loop must go before its pragma.
function rules.AttributedStmt(w, node)
  local statement = node.inner[#node.inner]
  statement.lead_at = Tree.extent(node)
  w:visit(statement)
end

function rules.SwitchStmt(w, node)
  local condition, outer, jumps, way = node.inner[1], w.cases, w.jumps, w.way
  local site, id = w:condition(condition, "switch")
  local place = w:place(1)
  w.cases, w.jumps, w.way = {}, 0, { weight = 0 }
  visit_branch(w, node.inner[2])
  local choice = ""
  for i, case in ipairs(w.cases) do
    site.weights[case.is_default and 1 or i + 1] = case.weight
    site.weights[i + 1] = site.weights[i + 1] or 0
    if not case.is_default then choice = ("%s%s ? %d : "):format(choice, table.concat(case.test, " || "), i) end
  end
  if id then
    w:wrap(condition, "({ lucl_let(lucl_v, +(", (")); lucl_event(%s, %d, %s0); lucl_v; })"):format(place, id, choice))
  end
  w.cases, w.jumps, w.way = outer, jumps | w.jumps & ~(BREAK | CASE), way
end

-- Labels that follow each other are one way.
function rules.CaseStmt(w, node)
  local case = { test = {}, weight = 0 }
  while node.kind == "CaseStmt" or node.kind == "DefaultStmt" do
    local parts = node.inner
    if parts[2] then
      local low, high = w.tree:text_of(parts[1]), w.tree:text_of(parts[#parts - 1])
      table.insert(case.test, ("lucl_v >= (%s) && lucl_v <= (%s)"):format(low, high))
    end
    case.is_default, node = case.is_default or not parts[2], parts[#parts]
  end
  table.insert(w.cases, case)
  w.way = case
  visit_branch(w, node)
  w.jumps = w.jumps | CASE
end

rules.DefaultStmt = rules.CaseStmt

function rules.LabelStmt(w, node)
  visit_branch(w, node.inner[1])
  w.jumps = w.jumps | FAR
end

function rules.GotoStmt(w, node)
  if w.plan.counts then w:lead(node, w:event(0)) end
  w.jumps = w.jumps | FAR
end

function rules.BreakStmt(w)
  w.jumps = w.jumps | BREAK
end

function rules.ContinueStmt(w)
  w.jumps = w.jumps | CONTINUE
end

-- The kernel hands its counts over at each of its ends.
function rules.ReturnStmt(w, node)
  w:children(node)
  w.jumps = w.jumps | FAR
  if not w.ending then return end
  local first, after = Tree.extent(node)
  w.edits:replace(first, first + #"return", "do { ")
  w.edits:close(after, (";%sreturn; } while (0)"):format(w.ending))
end

function rules.TypedefDecl(w, node)
  w.tree:define(node)
end

function rules.GCCAsmStmt(w, node)
  w:children(node)
  w:site(node, { class = "uncounted", what = "inline assembly", affects = "both" })
end
