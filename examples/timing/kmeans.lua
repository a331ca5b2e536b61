-- "GPU time is always zero."   Usage: kmeans.lua [POINTS]
local cl = require "lucl"

local n, k = tonumber(arg[1]) or 100003, 4
local q = cl.queue()
local assign = q:build([[
  kernel void assign(global int *labels, global const float2 *points, constant float2 *centres, int n, int k) {
    int i = get_global_id(0), nearest = 0;
    if (i >= n) return;
    for (int c = 1; c < k; c++)
      if (distance(points[i], centres[c]) < distance(points[i], centres[nearest])) nearest = c;
    labels[i] = nearest;
  }]]):kernel()

math.randomseed(1)
local points, start = {}, { { 2, 3 }, { 7, 2 }, { 3, 7 }, { 8, 8 } }
for i = 1, n do -- four clouds, at the corners of a square
  points[i] = { 10 * (i % 2) + math.random() - 0.5, 10 * (i // 2 % 2) + math.random() - 0.5 }
end
local labels = q:buffer(cl.array("int", n):fill(-1))
local args = { labels, q:buffer("float2", points), q:buffer("float2", start), n, k }

print "1. The launch fails. C code that does not check goes on to time a kernel that never ran:"
print(select(2, pcall(q.run, q, assign, { n, local_size = 500 }, table.unpack(args))))

local event = q:run(assign, { n // 64 * 64, local_size = 64 }, table.unpack(args))
print(
  ("2. A global size rounded down leaves %d points unassigned."):format(
    -q:read(labels, { first = n // 64 * 64 + 1 }):sum()
  )
)
print(("3. In whole milliseconds, %s is %d ms."):format(event, math.floor(1000 * event:duration())))

-- Lloyd's algorithm, given a way to label each point (from 0) with its nearest centre.
local function kmeans(label)
  local centres = start
  for _ = 1, 3 do
    local labelled, sums = label(centres), {}
    for c = 1, k do
      sums[c] = { 0, 0, 0 }
    end
    for i, point in ipairs(points) do
      local sum = sums[labelled[i] + 1]
      sum[1], sum[2], sum[3] = sum[1] + point[1], sum[2] + point[2], sum[3] + 1
    end
    centres = {}
    for c, sum in ipairs(sums) do
      centres[c] = { sum[1] / sum[3], sum[2] / sum[3] }
    end
  end
  return cl.array("float2", centres)
end

local range = { n, local_size = 64, round_up = true }
local function on_device(centres)
  q:write(args[3], centres)
  q:run(assign, range, table.unpack(args))
  return q:read(labels)
end

local function on_host(centres)
  local labelled = {}
  for i, point in ipairs(points) do
    local least = math.huge
    for c, centre in ipairs(centres) do
      local squared = (point[1] - centre[1]) ^ 2 + (point[2] - centre[2]) ^ 2
      if squared < least then
        least, labelled[i] = squared, c - 1
      end
    end
  end
  return labelled
end

local centres = kmeans(on_device)
assert(cl.allclose(centres, kmeans(on_host)))
print(("\nWith round_up, k-means matches the host's: %s"):format(centres))
print(q:bench { kernel = assign, range = range, args = args, bytes = 12 * n })
