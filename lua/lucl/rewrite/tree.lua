-- One source as clang's syntax tree: its functions, and each node's text, line and type. A function's part of clang's
-- JSON is decoded only when it is wanted, since that is most of the cost.
local clang = require "lucl.rewrite.clang"
local core = require "lucl.core"
local json = require "lucl.json"
local preprocess = require "lucl.rewrite.preprocess"

---@alias lucl.rewrite.Node table<string, any> as in clang's JSON

---A prototype or a definition of a function.
---@class lucl.rewrite.Declaration
---@field tree lucl.rewrite.Tree
---@field head lucl.rewrite.Node without its children
---@field json string
---@field has_body boolean
---@field is_kernel boolean

---@class lucl.rewrite.Tree
---@field text string preprocessed, with blanks in place of the line markers
---@field declarations lucl.rewrite.Declaration[]
---@field by_id table<string, lucl.rewrite.Declaration>
---@field typedefs table<string, string>
---@field statics table<string, true> the functions that other units cannot call
---@field may_pack boolean it may have packed structs
---@field has_globals boolean? it declares variables in global memory
---@field private marked string the text with its markers
---@field private options string[]
---@field private lines {start: integer, file: string, number: integer}[]
---@field private records table<string, integer|false>? the sizes of structs
local Tree = {}
Tree.__index = Tree

local DUMP = { "-fsyntax-only", "-Xclang", "-ast-dump=json" }
local LAYOUTS = { "-S", "-emit-llvm", "-O0", "-o", "/dev/null", "-Xclang", "-fdump-record-layouts-simple" }
-- For a driver whose default is newer than OpenCL C 1.2, and for vendors' functions, which only the full header has.
local SECOND_TRY = { "-cl-std=CL2.0", "-include", "opencl-c.h", "-cl-no-stdinc" }
local C_NAMES = { ["signed char"] = "char", bool = "char", _Bool = "char", ["long long"] = "long", _Float16 = "half" }

---@param name string as clang writes it in a line marker
---@return string
local function unescape(name)
  return (
    name:gsub("\\(.%d?%d?)", function(code)
      return code:find "^%d%d%d" and string.char(tonumber(code, 8)) or code
    end)
  )
end

---@private
function Tree:read_lines()
  local file, number = "source", 1
  self.lines = {}
  self.text = self.marked:gsub("()([^\n]*)\n", function(start, line)
    local next_number, name = line:match '^# (%d+) "(.*)"'
    if name then
      file, number = unescape(name), math.tointeger(next_number) or 1
      return (" "):rep(#line) .. "\n"
    end
    table.insert(self.lines, { start = start, file = file, number = number })
    number = number + 1
  end)
end

---@param typedef lucl.rewrite.Node
function Tree:define(typedef)
  self.typedefs[typedef.name] = typedef.type.qualType:find "^enum [^*]*$" and "int" or Tree.type(typedef)
end

---Splits clang's JSON into the top-level declarations, which its indentation shows.
---@private
---@param dump string
function Tree:read_declarations(dump)
  local first = dump:find("\n    {\n", 1, true)
  while first do
    local last = select(2, dump:find("\n    }", first, true))
    local part = dump:sub(first, last)
    local kind, children = part:match '"kind": "(%a+)"', part:find(',\n      "inner": [', 1, true)
    local is_wanted = kind == "FunctionDecl" or kind == "TypedefDecl" or kind == "VarDecl"
    local head = is_wanted and json.decode(children and part:sub(1, children - 1) .. "}" or part)
    if kind == "TypedefDecl" then
      self:define(head)
    elseif kind == "VarDecl" then
      self.has_globals = self.has_globals or Tree.space(Tree.type(head)) == "global"
    elseif head and not head.isImplicit and not (head.loc.expansionLoc or head.loc).includedFrom then
      local declaration = { tree = self, head = head, json = part }
      declaration.has_body = part:find('\n          "kind": "CompoundStmt"', 1, true) ~= nil
      declaration.is_kernel = part:find 'KernelAttr"' ~= nil
      table.insert(self.declarations, declaration)
      self.by_id[head.id] = declaration
      if head.storageClass == "static" or head.inline then self.statics[head.mangledName] = true end
    end
    first = dump:find("\n    {\n", last, true)
  end
end

---@param q lucl.Queue
---@param unit lucl.Unit
---@return lucl.rewrite.Tree
function Tree.read(q, unit)
  local self = setmetatable({ marked = preprocess(q, unit), declarations = {}, by_id = {}, typedefs = {} }, Tree)
  self:read_lines()
  self.statics, self.may_pack = {}, self.text:find "pack" ~= nil
  local standard = unit.flags:match "%-cl%-std=CL[23]%S+"
  local options = { "-target", q.device.address_bits == 32 and "spir" or "spir64", standard or "-cl-std=CL1.2" }
  table.insert(options, unit.flags:match "%-cl%-single%-precision%-constant")
  if not q.device:has "cl_khr_fp64" then table.insert(options, "-cl-single-precision-constant") end
  local ok, dump = pcall(clang.run, self.marked, options, DUMP)
  if not ok then
    table.move(SECOND_TRY, standard and 2 or 1, #SECOND_TRY, #options + 1, options)
    local is_read, second = pcall(clang.run, self.marked, options, DUMP)
    dump = is_read and second or error(dump, 0)
  end
  self.options = options
  self:read_declarations(dump)
  return self
end

---@param declaration lucl.rewrite.Declaration
---@return lucl.rewrite.Node
function Tree.decode(declaration)
  local node, problem = json.decode((declaration.json:gsub("\n +", "")))
  return node or error(("clang's syntax tree of %s cannot be read: %s"):format(declaration.head.name, problem), 0)
end

---Where a node starts in the text, and where what follows it starts.
---@param node lucl.rewrite.Node
---@return integer, integer
function Tree.extent(node)
  local first, last = node.range.begin, node.range["end"]
  first, last = first.expansionLoc or first, last.expansionLoc or last
  return first.offset + 1, last.offset + last.tokLen + 1
end

---@param node lucl.rewrite.Node
---@return string
function Tree:text_of(node)
  local first, after = Tree.extent(node)
  return (self.text:sub(first, after - 1):gsub("%s+", " "))
end

---@param position integer
---@return string file
---@return integer line
function Tree:line_at(position)
  local low, high = 1, #self.lines
  while low < high do
    local middle = (low + high + 1) // 2
    if self.lines[middle].start <= position then
      low = middle
    else
      high = middle - 1
    end
  end
  return self.lines[low].file, self.lines[low].number
end

---A node's type, without the typedef that it has at its top.
---@param node lucl.rewrite.Node
---@param field string? other than `type`
---@return string
function Tree.type(node, field)
  local written = node[field or "type"] or {}
  return written.desugaredQualType or written.qualType or ""
end

---@param spelled string a type
---@return boolean
function Tree.is_pointer(spelled)
  return spelled:find "%*[%w_ ]*$" ~= nil or spelled:find "%(%*[%w_ ]*%)" ~= nil
end

---Where an object of this type lies.
---@param spelled string
---@return "global"|"constant"|"local"|"generic"|"private"
function Tree.space(spelled)
  for word in spelled:match("[^*]*$"):gmatch "%f[%w_]__(%l+)%f[^%w_]" do
    if word == "global" or word == "constant" or word == "local" or word == "generic" then return word end
  end
  return "private"
end

---@param spelled string
---@return string
local function unqualified(spelled)
  local bare = spelled:gsub("__attribute__%b()", ""):gsub("%f[%w_]__%l+%f[^%w_]", ""):gsub("_Atomic%((.-)%)", "%1")
  bare = bare:gsub("%f[%w_]const%f[^%w_]", ""):gsub("%f[%w_]volatile%f[^%w_]", "")
  return (bare:gsub("%(%l+ ?%l* at ", "(at "):match "%S.*" or ""):match "^(.-)%s*$"
end

---The scalar of a built-in type, without its sign, and how many of them it has.
---@param spelled string
---@return string? scalar
---@return integer width
function Tree.scalar(spelled)
  local name = unqualified(spelled):gsub("^unsigned ", "")
  name = C_NAMES[name] or name:find "^enum " and "int" or name
  return core.builtin_sizes[name] and name or nil, math.tointeger(spelled:match "ext_vector_type%((%d+)" or 1) or 1
end

---The type that a pointer points to.
---@param spelled string
---@return string
function Tree:pointee(spelled)
  local target = spelled:gsub("%*[^*]*$", "")
  local meaning = self.typedefs[unqualified(target)]
  if not meaning or Tree.is_pointer(meaning) then return target end
  return (target:gsub("%f[%w_]" .. unqualified(target) .. "%f[^%w_]", (meaning:gsub("%%", "%%%%"))))
end

---@param spelled string
---@return integer? bytes nil for an array
function Tree:size(spelled)
  if Tree.is_pointer(spelled) then return self.options[2] == "spir" and 4 or 8 end
  local scalar, width = Tree.scalar(spelled)
  if scalar then return core.builtin_sizes[scalar] * (width == 3 and 4 or width) end
  local name = unqualified(spelled)
  local meaning = self.typedefs[name]
  if meaning and unqualified(meaning) ~= name and not meaning:find("^%l+ " .. name .. "$") then
    return self:size(meaning)
  end
  if not self.records then
    self.records = {}
    for record, bits in clang.run(self.marked, self.options, LAYOUTS):gmatch "\nType: ([^\n]*).-Size:(%d+)" do
      local key, bytes = unqualified(record), tonumber(bits) // 8
      self.records[key] = (self.records[key] == nil or self.records[key] == bytes) and bytes -- Scopes can share a name.
    end
  end
  if self.records[name] ~= nil then return self.records[name] or nil end
  return self.records[meaning] or self.records[name:match " (.*)"] or nil -- clang 22 gives a typedef's struct a tag.
end

return Tree
