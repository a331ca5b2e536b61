-- Copies of a job's memory on its device, so that a launch leaves the user's as it is. Arguments that overlap are parts
-- of one copy, and overlap in the same way.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local snapshot = require "lucl.measure.snapshot"

---Memory that overlaps no other block.
---@class lucl.rewrite.Block
---@field first integer where it starts in the user's buffer
---@field size integer
---@field positions integer[] of the arguments in it

---@class lucl.rewrite.Copies
---@field args table the job's, with the copies in them
---@field addresses table<integer, integer> by position, as if the blocks lay one after another at multiples of 256
---@field size integer the end of the last block
---@field private q lucl.Queue
---@field private given table
---@field package made lucl.Memory[]
local Copies = {}
Copies.__index = Copies

local IMAGE_SIZES = { ["2d"] = "height", ["3d"] = "height depth", ["1d_array"] = "array_size" }
IMAGE_SIZES["2d_array"] = "height array_size"

---@param memory lucl.Memory
---@return integer
local function start_of(memory)
  local class = core.class_of(memory)
  return class == "buffer" and memory.offset or class == "image" and 0 or cl.address(memory --[[@as lucl.Svm]])
end

---@param blocks lucl.rewrite.Block[]
---@param args table
---@param memory lucl.Memory
---@return lucl.rewrite.Block? block the one that it overlaps
local function block_of(blocks, args, memory)
  for _, block in ipairs(blocks) do
    for _, position in ipairs(block.positions) do
      if core.overlaps(memory, args[position]) then
        local has_image = core.class_of(memory) == "image" or core.class_of(args[position]) == "image"
        if not has_image or rawequal(memory, args[position]) then return block end
        errors.raise("argument %d shares its memory with an image, which a copy would not keep", position)
      end
    end
  end
end

---@param args table
---@return lucl.rewrite.Block[]
local function blocks_of(args)
  local positions, blocks = {}, {}
  for i = 1, args.n do
    if core.class_of(args[i]) == "pipe" then errors.raise("argument %d is a pipe, which cannot be copied", i) end
    -- An array of the host's has no address, and is left for the launch to refuse.
    if snapshot.is_memory(args[i]) and pcall(start_of, args[i]) then table.insert(positions, i) end
  end
  table.sort(positions, function(a, b)
    return start_of(args[a]) < start_of(args[b]) or start_of(args[a]) == start_of(args[b]) and a < b
  end)
  for _, position in ipairs(positions) do
    local memory = args[position]
    local found = block_of(blocks, args, memory)
    if not found then
      found = { first = start_of(memory), size = 0, positions = {} }
      table.insert(blocks, found)
    end
    table.insert(found.positions, position)
    found.size = math.max(found.size, start_of(memory) + memory.size - found.first)
  end
  return blocks
end

---@param q lucl.Queue
---@param image lucl.Image
---@param keep fun(memory: lucl.Memory): lucl.Memory
---@return lucl.Image
local function image_like(q, image, keep)
  local settings = { order = image.order, channel = image.channel, width = image.width, access = image.access }
  for size in (IMAGE_SIZES[image.kind] or ""):gmatch "%S+" do
    settings[size] = image[size]
  end
  if image.kind ~= "1d_buffer" then return q:image(settings) end
  return q:image(keep(q:buffer(image.type, #image)), settings)
end

---@param q lucl.Queue
---@param first lucl.Memory the first argument in a block
---@param size integer the block's
---@param keep fun(memory: any): any
---@return fun(memory: lucl.Memory, skipped: integer): lucl.Memory part gives an argument's part of a new copy
local function allocate(q, first, size, keep)
  local class = core.class_of(first)
  if class == "image" then
    local copy = keep(image_like(q, first --[[@as lucl.Image]], keep))
    return function()
      return copy
    end
  end
  local element = core.sizeof(first.type)
  local copy = keep(class == "buffer" and q:buffer("uchar", size) or q:svm(first.type, size // element))
  return function(memory, skipped)
    if class ~= "buffer" then return keep(copy:slice(skipped // element + 1, #memory)) end
    return keep((memory.size == size and copy or keep(copy:sub(skipped + 1, memory.size))):view(memory.type))
  end
end

---@param q lucl.Queue
---@param args table with its length in `n`
---@return lucl.rewrite.Copies copies not filled yet
function Copies.new(q, args)
  local self = setmetatable({ q = q, given = args, made = {}, addresses = {}, size = 0 }, Copies)
  self.args = table.move(args, 1, args.n, 1, { n = args.n })
  local function keep(memory)
    table.insert(self.made, memory)
    return memory
  end
  for _, block in ipairs(blocks_of(args)) do
    local part, address = allocate(q, args[block.positions[1]], block.size, keep), self.size + block.first % 256
    for _, position in ipairs(block.positions) do
      local skipped = start_of(args[position]) - block.first
      self.args[position], self.addresses[position] = part(args[position], skipped), address + skipped
    end
    self.size = (address + block.size + 511) // 256 * 256
  end
  return self
end

---Enqueues the copying of the user's data.
function Copies:fill()
  for position in pairs(self.addresses) do
    if self.q.out_of_order then self.q:barrier() end
    self.q:copy(self.args[position], self.given[position])
  end
  if self.q.out_of_order then self.q:barrier() end
end

function Copies:__close()
  for i = #self.made, 1, -1 do
    table.remove(self.made, i):release()
  end
end

return Copies
