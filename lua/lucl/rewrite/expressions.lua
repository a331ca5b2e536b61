-- The walk's rules for expressions and variables: loads, stores, arithmetic, and operands that may be skipped.
-- Arithmetic keeps its text, so the compiler joins the same multiplications and additions as before.
local Tree = require "lucl.rewrite.tree"
local Walk = require "lucl.rewrite.walk"
local builtins = require "lucl.rewrite.builtins"
local constants = require "lucl.rewrite.constants"
local pointers = require "lucl.rewrite.pointers"

local rules, bare = Walk.rules, pointers.without_parentheses

local OPERATIONS = { ["+"] = "add", ["-"] = "add", ["*"] = "multiply", ["/"] = "divide" }

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param operator string
---@param spelled string the type that it works in
local function operation(w, node, operator, spelled)
  if not w.plan.counts or constants.is_constant(node) then return end
  local right = node.inner[2] and Tree.extent(node.inner[2])
  local at = right and w.tree.text:find("%S", (select(2, Tree.extent(node.inner[1]))))
  builtins.operation(w, node, OPERATIONS[operator], spelled, OPERATIONS[operator] and 1 or 0, at)
end

---@param node lucl.rewrite.Node
---@return boolean
local function is_vector(node)
  return select(2, Tree.scalar(Tree.type(node))) > 1
end

function rules.ImplicitCastExpr(w, node)
  w:children(node)
  if node.castKind == "LValueToRValue" then pointers.access(w, node.inner[1], true, false) end
end

-- clang shows no load for the operand of `as_int(x[i])`.
function rules.AsTypeExpr(w, node)
  w:children(node)
  if node.inner[1].valueCategory == "lvalue" then pointers.access(w, node.inner[1], true, false) end
end

rules.ConvertVectorExpr = rules.AsTypeExpr

function rules.UnaryOperator(w, node)
  w:children(node)
  if node.opcode ~= "++" and node.opcode ~= "--" then return end
  pointers.access(w, node.inner[1], true, true)
  operation(w, node, "+", Tree.type(node))
end

function rules.CompoundAssignOperator(w, node)
  w:visit(node.inner[2])
  w:visit(node.inner[1])
  pointers.access(w, node.inner[1], true, true)
  operation(w, node, node.opcode:sub(1, -2), Tree.type(node, "computeResultType"))
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
local function assignment(w, node)
  local left, right = node.inner[1], node.inner[2]
  w:visit(right)
  w:visit(left)
  pointers.access(w, left, false, true)
  local variable = bare(left).referencedDecl
  local span = variable and w.spans[variable.id]
  if span then w:wrap(node, "(", (", %s = %s, %s)"):format(span, pointers.span(w, right), variable.name)) end
end

function rules.BinaryOperator(w, node)
  local operator = node.opcode
  if operator == "=" then return assignment(w, node) end
  if (operator == "&&" or operator == "||") and not is_vector(node) then
    local site = w:condition(node.inner[1], operator)
    return w:in_way(site, operator == "&&" and 1 or 0, w.visit_as_region, node.inner[2])
  end
  w:children(node)
  if operator ~= "," then operation(w, node, operator, Tree.type(node)) end
end

function rules.ConditionalOperator(w, node)
  local condition = node.inner[1]
  if is_vector(condition) then return w:children(node) end
  local site = w:condition(condition, "?:")
  w:in_way(site, 1, w.visit_as_region, node.inner[2])
  w:in_way(site, 0, w.visit_as_region, node.inner[3])
  if not Tree.is_pointer(Tree.type(node)) then return end
  node.taken = w:temporary "int"
  w:wrap(condition, ("(%s = !!("):format(node.taken), "))")
end

-- GNU's `a ?: b`
function rules.BinaryConditionalOperator(w, node)
  w:visit(node.inner[1])
  w:visit_as_region(node.inner[#node.inner])
end

function rules.GenericSelectionExpr(w, node)
  for _, child in ipairs(node.inner) do
    if child.selected then w:visit(child.inner[#child.inner]) end
  end
end

-- Only the arguments' buffers have maps of their distinct bytes.
function rules.DeclRefExpr(w, node)
  if not w.plan.counts or Tree.space(Tree.type(node)) ~= "global" or node.referencedDecl.kind ~= "VarDecl" then
    return
  end
  w:site(node, { class = "uncounted", what = "the global variable " .. node.referencedDecl.name, affects = "bytes" })
end

function rules.VarDecl(w, node)
  local space, after = Tree.space(Tree.type(node)), select(2, Tree.extent(node))
  if space == "local" then
    w.plan.known = w.plan.known + 1
    local span = pointers.variable_span(w, node)
    w.edits:close(w.tree.text:find(";", after, true) + 1, (" lucl_know(%d, %s);"):format(w.plan.known - 1, span))
  end
  if space ~= "private" or node.storageClass == "static" then return end
  local span = pointers.track(w, node)
  if not node.init then return end
  local value = node.inner[1]
  w:visit(value)
  if not span then return end
  -- A second declarator is the only way to add an expression here, in a `for` too.
  w.edits:close(after, (", *%s_ = (%s = %s, (__typeof__(%s_))0)"):format(span, span, pointers.span(w, value), span))
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param callee lucl.rewrite.Function
local function call(w, node, callee)
  local walked = w.plan:walk_called(callee)
  local added = { w:place(walked.places) }
  w.way.weight, w.barriers = w.way.weight + walked.way.weight, w.barriers + walked.barriers
  w.unrolled = w.unrolled + walked.unrolled
  for i, parameter in ipairs(callee.parameters) do
    if Tree.is_pointer(Tree.type(parameter)) then table.insert(added, (pointers.span(w, node.inner[i + 1]))) end
  end
  local first, after = Tree.extent(node)
  if callee.is_kernel then
    w.edits:open(first, "lucl_called_")
    added[1] = "(ulong)" .. added[1]
  end
  w.edits:open(after - 1, (node.inner[2] and ", " or "") .. table.concat(added, ", "))
end

function rules.CallExpr(w, node)
  w:children(node)
  local named = node.inner[1]
  while named.inner do
    named = named.inner[1]
  end
  local declared = named.referencedDecl
  local callee = w.plan:function_of(w.tree.by_id[declared.id])
  if callee then return call(w, node, callee) end
  builtins.call(w, node, declared)
end

function rules.BlockExpr(w, node)
  error(("%s:%d: a kernel with blocks cannot be rewritten"):format(w.tree:line_at((Tree.extent(node)))), 0)
end

-- Not evaluated when the kernel runs.
for _, kind in ipairs { "UnaryExprOrTypeTraitExpr", "ConstantExpr", "OpaqueValueExpr", "StaticAssertDecl" } do
  rules[kind] = function() end
end
