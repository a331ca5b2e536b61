-- Where a pointer points into, and the checks around an access through it. A *span* is the start and size of one
-- argument or array. Each pointer variable has a second variable that holds its span, so an access that strays from
-- one argument into another is seen. Where the source hides a pointer's origin, the device looks its address up.
local Tree = require "lucl.rewrite.tree"
local tables = require "lucl.tables"

local pointers = { FIRST_VARIABLE = 1 << 16 } -- a span's id is an argument's position, or a variable's number from here

local NO_SPAN = "lucl_unknown"
local COMPONENTS = { x = 0, y = 1, z = 2, w = 3, r = 0, g = 1, b = 2, a = 3 }
local HALVES = { lo = { 0, 1 }, hi = { nil, 1 }, even = { 0, 2 }, odd = { 1, 2 } } -- the first component, and the step

---@param node lucl.rewrite.Node
---@return lucl.rewrite.Node
function pointers.without_parentheses(node)
  while node.kind == "ParenExpr" do
    node = node.inner[1]
  end
  return node
end

local bare = pointers.without_parentheses

---The operand that a pointer or an lvalue is derived from, if it has one.
---@param node lucl.rewrite.Node
---@return lucl.rewrite.Node?
local function derived_from(node)
  local kind, inner = node.kind, node.inner or {}
  if node.opcode == "," or node.opcode == "=" then return node.opcode == "," and inner[2] or inner[1] end
  if kind == "ArraySubscriptExpr" or kind == "BinaryOperator" then
    return Tree.is_pointer(Tree.type(inner[2])) and inner[2] or inner[1]
  end
  if node.castKind == "IntegralToPointer" or kind == "CallExpr" or kind == "StmtExpr" then return nil end
  -- A pointer that is loaded from memory has nothing to do with the place that it is loaded from.
  local loads = node.castKind == "LValueToRValue"
    or kind == "CompoundAssignOperator"
    or node.opcode == "++"
    or node.opcode == "--"
  if loads and bare(inner[1]).kind ~= "DeclRefExpr" then return nil end
  return kind ~= "CompoundLiteralExpr" and not kind:find "ConditionalOperator" and inner[1] or nil
end

---@param w lucl.rewrite.Walk
---@param variable lucl.rewrite.Node its declaration
---@return string span
function pointers.variable_span(w, variable)
  local plan = w.plan
  if not plan.variables[variable.id] then
    table.insert(plan.variables, variable.name)
    plan.variables[variable.id] = #plan.variables + pointers.FIRST_VARIABLE
  end
  local space = Tree.space(Tree.type(variable))
  return ("lucl_variable(%s, %d, lucl_%s)"):format(variable.name, plan.variables[variable.id], space)
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node a pointer that has been walked, or an lvalue
---@param is_loaded boolean? a variable here stands for its value
---@return string span a C expression that is right once the node has been evaluated
---@return string? name of the variable that it starts from
function pointers.span(w, node, is_loaded)
  if node.castKind == "NullToPointer" then return NO_SPAN end
  if node.taken then
    local first, name = pointers.span(w, node.inner[2])
    return ("(%s ? %s : %s)"):format(node.taken, first, (pointers.span(w, node.inner[3]))), name
  end
  local variable = node.referencedDecl
  if variable and w.spans[variable.id] then return w.spans[variable.id], variable.name end
  if variable and not is_loaded and not Tree.type(variable):find "%[%]" then
    return pointers.variable_span(w, variable), variable.name
  end
  local operand = derived_from(node)
  if operand and not (node.opcode == "=" and bare(operand).kind ~= "DeclRefExpr") then
    local loads = node.castKind == "LValueToRValue" or node.opcode and node.opcode ~= "&" and node.opcode ~= "*"
    return pointers.span(w, operand, node.kind == "ParenExpr" and is_loaded or loads)
  end
  w.plan.looks_up = true
  return NO_SPAN, variable and variable.name
end

---Gives a pointer variable a span of its own, unless it could be changed through its address.
---@param w lucl.rewrite.Walk
---@param variable lucl.rewrite.Node
---@param name string? of a variable that holds the span already
---@return string? name
function pointers.track(w, variable, name)
  local spelled = Tree.type(variable)
  if not Tree.is_pointer(spelled) or Tree.space(spelled) ~= "private" or w.addressed[variable.id] then return nil end
  w.spans[variable.id] = name or w:temporary "lucl_span"
  return w.spans[variable.id]
end

---@param node lucl.rewrite.Node
---@param found table<string, true>
---@return table<string, true> found with the ids of the variables whose address is taken
function pointers.addressed(node, found)
  for _, child in ipairs(node.inner or node.array_filler or {}) do
    local variable = (node.opcode == "&" or node.kind == "GCCAsmStmt") and bare(child).referencedDecl
    if variable then found[variable.id] = true end
    pointers.addressed(child, found)
  end
  return found
end

---@class lucl.rewrite.Access
---@field node lucl.rewrite.Node for its line and text
---@field origin lucl.rewrite.Node the pointer, or the lvalue
---@field space string
---@field reads boolean?
---@field writes boolean?
---@field runs {[1]: integer, [2]: integer}[] the offset and length of each run of bytes
---@field room integer the bytes that the pointer's type covers
---@field site table more fields for its sites

---@param w lucl.rewrite.Walk
---@param access lucl.rewrite.Access
---@param space string
---@param bytes integer
---@return string sites the read's and the write's, or 0
local function add_sites(w, access, space, bytes)
  local ids = {}
  for i, kind in ipairs { "read", "write" } do
    local site = { class = "access", kind = kind, space = space, bytes = bytes, text = w.tree:text_of(access.node) }
    ids[i] = access[kind .. "s"] and w:site(access.node, tables.copy(access.site, site)) or 0
  end
  return table.concat(ids, ", ")
end

---The text around a pointer that counts or checks an access through it.
---@param w lucl.rewrite.Walk
---@param access lucl.rewrite.Access
---@return string before
---@return string after
function pointers.guard(w, access)
  local span, name = pointers.span(w, access.origin)
  local plan, runs, region, before, after = w.plan, access.runs, w.region, "", ""
  local spaces = access.space ~= "generic" and { access.space } or { "global", "local", "private" }
  access.site.name = name
  if not plan.counts then runs = { { runs[1][1], runs[#runs][1] + runs[#runs][2] - runs[1][1] } } end
  for _, space in ipairs(spaces) do
    for _, run in ipairs((space ~= "private" or not plan.counts) and runs or {}) do
      if access.space == "generic" then w.region = {} end -- Only the device knows which of the spaces it is.
      local sites = add_sites(w, access, space, run[2])
      plan.room[space] = math.max(plan.room[space] or 0, access.room)
      before = (access.space == "generic" and "lucl_generic(" or "lucl_at(") .. before
      local count = access.space == "generic" and w.region.count or 0
      after = after .. (", %s, %s, %s, %s, %d, %d, %s)"):format(space, count, span, w:place(2), run[1], run[2], sites)
    end
  end
  w.region = region
  return before, after
end

---@param accessor string such as "xy", "s3" or "hi"
---@param width integer of the vector
---@return integer[] components from 0
local function components_of(accessor, width)
  local list, half = {}, (width + 1) // 2
  if HALVES[accessor] then
    for i = 1, half do
      list[i] = (HALVES[accessor][1] or half) + (i - 1) * HALVES[accessor][2]
    end
    return list
  end
  local digits = accessor:match "^[sS](.+)"
  for letter in (digits or accessor):gmatch "." do
    table.insert(list, digits and tonumber(letter, 16) or COMPONENTS[letter])
  end
  return list
end

---Components have no address, so the access is to parts of their vector.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node an lvalue
---@return lucl.rewrite.Node vector the vector, or the pointer before `->`
---@return string type the vector's
---@return integer[]? components nil where it is the whole
local function selected(w, node)
  node = bare(node)
  local base = node.inner and node.inner[1]
  if node.kind == "ArraySubscriptExpr" and base.valueCategory == "lvalue" then return selected(w, base) end
  if node.kind ~= "ExtVectorElementExpr" then return node, Tree.type(node) end
  local vector, spelled, outer = base, w.tree:pointee(Tree.type(base)), nil
  if not Tree.is_pointer(Tree.type(base)) then
    vector, spelled, outer = selected(w, base)
  end
  local list = components_of(w.tree:text_of(node):match "%w+$", outer and #outer or select(2, Tree.scalar(spelled)))
  for i, component in ipairs(list) do
    list[i] = outer and (outer[component + 1] or 3) or component
  end
  return vector, spelled, list
end

---@param components integer[]
---@param size integer of one
---@return {[1]: integer, [2]: integer}[]
local function runs_of(components, size)
  local runs = {}
  for _, component in ipairs(tables.sorted_keys(tables.set(components))) do
    local last = runs[#runs]
    if last and last[1] + last[2] == component * size then
      last[2] = last[2] + size
    else
      table.insert(runs, { component * size, size })
    end
  end
  return runs
end

---Turns `v[k]` or `v.hi[k]` into an element of an array, which has an address.
---@param w lucl.rewrite.Walk
---@param subscript lucl.rewrite.Node
---@param vector lucl.rewrite.Node or the pointer before `->`
---@param space string
---@param components integer[]? those that the subscript chooses from
local function subscript_as_array(w, subscript, vector, space, components)
  local chosen, index = table.unpack(subscript.inner)
  if components then
    local first, after, digits = select(2, Tree.extent(vector)), select(2, Tree.extent(chosen)), ""
    w.edits:replace(first, after, (w.tree.text:sub(first, after - 1):gsub("[^)\n]", "")))
    for _, component in ipairs(components) do
      digits = ("%x%s"):format(component, digits)
    end
    w:wrap(index, ("0x%sUL >> 4 * ("):format(digits), ") & 15")
  end
  local address = Tree.is_pointer(Tree.type(vector)) and "" or "&"
  w:wrap(chosen, ("((__%s %s *)%s("):format(space, Tree.type(subscript):gsub("__%l+", ""), address), "))")
end

---The outermost struct that an lvalue is a member of.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@return lucl.rewrite.Node? struct or the pointer before `->`
---@return string? type
local function container(w, node)
  node = bare(node)
  if node.kind == "ArraySubscriptExpr" and node.inner[1].castKind == "ArrayToPointerDecay" then
    return container(w, node.inner[1].inner[1])
  end
  if node.kind ~= "MemberExpr" then return nil end
  local base = node.inner[1]
  if node.isArrow then return base, w.tree:pointee(Tree.type(base)) end
  local outer, spelled = container(w, base)
  return outer or base, spelled or Tree.type(base)
end

---Whether an lvalue is a variable or its member, so that no index or pointer can take it out of bounds.
---@param node lucl.rewrite.Node
---@return boolean
local function is_named(node)
  node = bare(node)
  if node.kind == "MemberExpr" and not node.isArrow then return is_named(node.inner[1]) end
  return node.kind ~= "ArraySubscriptExpr" and node.kind ~= "MemberExpr" and node.opcode ~= "*"
end

---Counts or checks the access to an lvalue that has been walked.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param reads boolean
---@param writes boolean
function pointers.access(w, node, reads, writes)
  local target, spelled, components = selected(w, node)
  local space, is_arrow = Tree.space(spelled), components and Tree.is_pointer(Tree.type(target))
  if target.valueCategory ~= "lvalue" and not is_arrow then return end
  if space == "private" and (w.plan.counts or not spelled:find "__private") then return end -- A temporary has no space.
  if (space == "private" or space == "constant") and not is_arrow and is_named(target) then return end
  local room = w.tree:size(spelled)
  if not room then
    w:site(node, { class = "uncounted", what = "an access to a " .. spelled, affects = "bytes" })
    return
  end
  local scalar, struct, struct_type = Tree.scalar(spelled), container(w, target)
  local site, element = { scalar = scalar }, scalar and w.tree:size(scalar) or room
  site.volatile, site.const = spelled:find "volatile" and true, spelled:find "%f[%w_]const%f[^%w_]" and true
  if struct or components then
    site.base, site.whole = w.tree:text_of(struct or target), struct_type and w.tree:size(struct_type) or room
  end
  if w.plan.counts and bare(node).kind == "ArraySubscriptExpr" and target ~= bare(node) then
    site.base, site.whole = site.base or w.tree:text_of(target), site.whole or room
    subscript_as_array(w, bare(node), target, space, components)
    target, room, components, is_arrow = node, element, nil, false
  end
  local runs = components and runs_of(components, element) or { { 0, room } }
  local access = { node = node, origin = target, space = space, runs = runs, room = room, site = site }
  local before, after = pointers.guard(w, tables.copy(access, { reads = reads, writes = writes }))
  if is_arrow then return w:wrap(target, before .. "(", ")" .. after) end
  -- The address of a packed member has a type that promises more alignment than it has.
  local is_packed = struct and w.tree.may_pack
  w:wrap(target, (is_packed and "lucl_unaligned(%s&(" or "(*%s&("):format(before), ")" .. after .. ")")
end

return pointers
