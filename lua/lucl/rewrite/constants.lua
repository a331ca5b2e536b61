-- What the compiler works out before a kernel runs. It decides which operations count and which branches are traced.
local constants = {}

local MOST_TURNS = 32 -- of a loop that is short

---Whether an expression has nothing but literals in it.
---@param node lucl.rewrite.Node
---@return boolean
function constants.is_constant(node)
  if not node.inner then return node.kind:find "Literal$" ~= nil end
  for _, child in ipairs(node.inner) do
    if not constants.is_constant(child) then return false end
  end
  return true
end

---@param node lucl.rewrite.Node
---@return lucl.rewrite.Node
local function inside(node)
  return (node.kind == "ParenExpr" or node.castKind) and inside(node.inner[1]) or node
end

---@param node lucl.rewrite.Node
---@return integer?
local function value_of(node)
  node = inside(node)
  if node.kind == "IntegerLiteral" then return math.tointeger(node.value) end
  if node.kind ~= "BinaryOperator" then return nil end
  local a, b = value_of(node.inner[1]), value_of(node.inner[2])
  return a and b and ({ ["+"] = a + b, ["-"] = a - b, ["*"] = a * b, ["/"] = b > 0 and a // b or nil })[node.opcode]
end

---@param node lucl.rewrite.Node
---@param id string a variable's
---@return boolean
local function may_change(node, id)
  if node.referencedDecl then return node.referencedDecl.id == id end
  for _, child in ipairs(node.inner or {}) do
    if not (node.castKind == "LValueToRValue" and inside(child).referencedDecl) and may_change(child, id) then
      return true
    end
  end
  return false
end

---The turns of a short loop such as `for (int i = 0; i < 8; i += 2)`, whose condition cannot part a warp.
---@param node lucl.rewrite.Node
---@return integer?
function constants.turns(node)
  local start, _, test, step, body = table.unpack(node.inner)
  local variable = start.kind == "DeclStmt" and start.inner[1]
  if not (variable and variable.init and test.opcode == "<" and (step.opcode == "++" or step.opcode == "+=")) then
    return nil
  end
  for _, part in ipairs { test, step } do
    if (inside(part.inner[1]).referencedDecl or {}).id ~= variable.id then return nil end
  end
  local first, limit = value_of(variable.inner[1]), value_of(test.inner[2])
  local stride = step.opcode == "++" and 1 or value_of(step.inner[2])
  local turns = first and limit and stride and stride > 0 and math.max((limit - first + stride - 1) // stride, 0)
  return turns and turns <= MOST_TURNS and not may_change(body, variable.id) and turns or nil
end

return constants
