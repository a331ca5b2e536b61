-- What OpenCL's built-in functions do: their FLOPs, and what they read and write through a pointer.
local Tree = require "lucl.rewrite.tree"
local pointers = require "lucl.rewrite.pointers"
local tables = require "lucl.tables"

local builtins = {}

local IS_FLOAT = tables.set { "half", "float", "double" }
local COSTLY = 32 -- how many plain operators a division or a function weighs

---FLOPs for each component, and what to add for the whole vector. The prefixes fast_, half_ and native_ change nothing.
---Functions that compare, select, round or convert have none.
---@type table<string, {[1]: integer, [2]: integer?}>
local FLOPS = { fma = { 2 }, mad = { 2 }, mix = { 3 }, smoothstep = { 7 }, dot = { 2, -1 }, cross = { 0, 9 } }
FLOPS.length, FLOPS.distance, FLOPS.normalize = { 2 }, { 3 }, { 3 }
for name in
  ([[acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt cos cosh cospi degrees divide erf erfc exp
  exp10 exp2 expm1 fdim fmod fract hypot ldexp lgamma lgamma_r log log10 log1p log2 modf pow pown powr radians recip
  remainder remquo rootn rsqrt sin sincos sinh sinpi sqrt tan tanh tanpi tgamma]]):gmatch "%S+"
do
  FLOPS[name] = { 1 }
end

local STORES = tables.set { "frexp", "lgamma_r", "remquo", "fract", "modf", "sincos" } -- through their last argument
local HARMLESS =
  tables.set { "prefetch", "printf", "wait_group_events", "to_global", "to_local", "to_private", "get_fence" }

---@param node lucl.rewrite.Node
---@return boolean
local function has_double_literal(node)
  if node.kind == "FloatingLiteral" then return Tree.type(node) == "double" end
  for _, child in ipairs(node.kind ~= "ArraySubscriptExpr" and node.inner or {}) do
    if has_double_literal(child) then return true end
  end
  return false
end

---Adds an operator's weight to the present way, and a site if it has FLOPs.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param name string?
---@param spelled string the type that it works in
---@param each integer FLOPs for each component
---@param at integer? the operator's position
function builtins.operation(w, node, name, spelled, each, at)
  local scalar, width = Tree.scalar(spelled)
  local flops = IS_FLOAT[scalar] and each * width + (FLOPS[name] and FLOPS[name][2] or 0) or 0
  w.way.weight = w.way.weight + width * (flops > 0 and FLOPS[name] and each == 1 and COSTLY or 1)
  if flops == 0 then return end
  local site = { class = "operation", operation = name, precision = scalar, flops = flops, at = at }
  site.literal = scalar == "double" and has_double_literal(node) or nil
  w:site(node, site)
end

---Where an argument points, before it is converted to a generic pointer.
---@param w lucl.rewrite.Walk
---@param argument lucl.rewrite.Node
---@return string
local function space_of(w, argument)
  while argument.kind == "ImplicitCastExpr" and argument.castKind:find "^[AB][di]" do
    argument = argument.inner[1] -- an AddressSpaceConversion or a BitCast
  end
  return Tree.space(w.tree:pointee(Tree.type(argument)))
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node the call
---@param pointer lucl.rewrite.Node
---@param bytes integer
---@param fields table
---@return string before
---@return string after
local function guard(w, node, pointer, bytes, fields)
  local access = { node = node, origin = pointer, space = space_of(w, pointer), runs = { { 0, bytes } } }
  return pointers.guard(w, tables.copy(access, { room = 2 * bytes }, fields))
end

---vloadN and vstoreN, with their forms for half. The offset is added to the pointer, so that one address is checked.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param name string
local function vector_access(w, node, name)
  local reads, offset, pointer = name:find "^vload" ~= nil, node.inner[#node.inner - 1], node.inner[#node.inner]
  local scalar, width = Tree.scalar(Tree.type(reads and node or node.inner[2]))
  local element = assert(w.tree:size(name:find "_half" and "half" or assert(scalar)))
  local fields = { reads = reads, writes = not reads, site = { scalar = scalar, stride = element } }
  local before, after = guard(w, node, pointer, width * element, fields)
  local first, last = Tree.extent(offset)
  w.edits:open(first, ("0, %s((size_t)("):format(before))
  local step = width == 3 and name:find "a_half" and 4 or width
  w.edits:replace(last, Tree.extent(pointer), (") * %d + ("):format(step))
  w.edits:close(select(2, Tree.extent(pointer)), "))" .. after)
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param pointer lucl.rewrite.Node
---@param bytes integer
---@param fields table
local function plain_access(w, node, pointer, bytes, fields)
  local before, after = guard(w, node, pointer, bytes, fields)
  w:wrap(pointer, before .. "((", ") + 0)" .. after)
end

---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param name string
local function atomic(w, node, name)
  local bytes = w.tree:size(w.tree:pointee(Tree.type(node.inner[2]))) or 4
  local reads = not (name:find "_store" or name:find "_init" or name:find "_clear")
  local site = { atomic = true, shows_order = not node.is_statement or name:find "xch" or name:find "_store" }
  plain_access(w, node, node.inner[2], bytes, { reads = reads, writes = not name:find "_load", site = site })
end

---A function whose accesses are not followed. It may have read and written each argument that it is given.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param name string
local function unknown(w, node, name)
  local shares = (name:find "group_reduce" or name:find "group_scan") and IS_FLOAT[Tree.scalar(Tree.type(node))]
  local is_image, spans = name:find "^read_image" or name:find "^write_image", {}
  for i = 2, HARMLESS[name] and 0 or #node.inner do
    local argument = node.inner[i]
    if Tree.is_pointer(Tree.type(argument)) and space_of(w, argument) ~= "private" then
      table.insert(spans, (pointers.span(w, argument)))
    end
  end
  if not (shares or is_image or spans[1] or name:find "_pipe") then return end
  local what = is_image and "the image access " .. name or name
  local id = w:site(node, { class = "uncounted", what = what, affects = shares and "flops" or "bytes" })
  for _, span in ipairs(w.plan.counts and {} or spans) do
    w:wrap(node, ("(lucl_use(lucl_s, %s, 0, %d), "):format(span, id), ")")
  end
end

---An asynchronous copy is checked as two ranges.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param name string
local function checked_copy(w, node, name)
  local added = ""
  for i, kind in ipairs { "write", "read" } do
    local pointer = node.inner[i + 1]
    local span, variable = pointers.span(w, pointer)
    local site = { class = "access", kind = kind, space = space_of(w, pointer), name = variable, text = name }
    site.bytes = w.tree:size(w.tree:pointee(Tree.type(pointer)))
    added = ("%s%s, lucl_%s, %d, "):format(added, span, site.space, w:site(node, site))
  end
  w.edits:replace(Tree.extent(node), Tree.extent(node.inner[2]), "lucl_checked_copy(" .. added)
  if not name:find "strided" then w.edits:close(select(2, Tree.extent(node.inner[4])), ", 1") end
end

---Handles a call whose arguments have been walked.
---@param w lucl.rewrite.Walk
---@param node lucl.rewrite.Node
---@param declared lucl.rewrite.Node
function builtins.call(w, node, declared)
  local name, last = declared.name, node.inner[#node.inner]
  local plain = name:gsub("^fast_", ""):gsub("^half_", ""):gsub("^native_", ""):gsub("^__builtin_", "")
  if w.plan.counts and FLOPS[plain] then
    local shape = FLOPS[plain][1] > 1 and plain ~= "smoothstep" and node.inner[2] or node
    builtins.operation(w, node, plain == "mad" and "fma" or plain, Tree.type(shape), FLOPS[plain][1])
  end
  if name:find "^vload" or name:find "^vstore" then
    vector_access(w, node, name)
  elseif name:find "^atomi?c?_" and name ~= "atomic_work_item_fence" then
    atomic(w, node, name)
  elseif STORES[name] then
    local bytes = assert(w.tree:size(w.tree:pointee(Tree.type(last))))
    plain_access(w, node, last, bytes, { writes = true, site = {} })
  elseif name:find "barrier$" then
    w.barriers = w.barriers + 1
    if w.plan.counts then w:wrap(node, ("(%s, "):format(w:event(w:site(node, { class = "barrier" }))), ")") end
  elseif name:find "^async_work_group_%a*_?copy$" and not w.plan.counts then
    checked_copy(w, node, name)
  else
    unknown(w, node, name)
  end
end

return builtins
