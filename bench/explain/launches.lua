-- The data and the range of each kernel in kernels.cl.
local cl = require "lucl"
local files = require "lucl.files"

local FOLDER = debug.getinfo(1, "S").source:match "^@(.*/)"

return function(n)
  local square, tiles = { n, n, local_size = { 16, 16 } }, { n, n // 4, local_size = { 32, 8 } }
  local function row(count)
    return { count, 1, local_size = { 256, 1 } }
  end
  -- stylua: ignore
  local ranges = {
    transpose = { n, n, local_size = { 32, 8 } }, tiled_transpose = tiles, padded_transpose = tiles, stencil = square,
    naive_product = square, tiled_product = square, along_rows = row(n), along_columns = row(n), bodies = row(32 * n),
  }
  local launches = { folder = FOLDER, source = assert(files.read(FOLDER .. "kernels.cl")) }
  for name in launches.source:gmatch "\nKERNEL%(([%w_]+)%)" do
    table.insert(launches, { name = name, range = ranges[name] or row(n * n) })
  end
  launches.x = cl.array("float", 4 * n * n):random(1)
  launches.index = cl.array("int", 4 * n * n):random(2, 0, n * n - 1)
  return launches
end
