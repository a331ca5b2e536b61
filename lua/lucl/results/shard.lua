-- The names of a sweep's shards and of their journals.
local errors = require "lucl.errors"

local shard = { LIMIT = 100000 }

---@class lucl.Shard
---@field index integer From 1
---@field count integer

---@param text string As "2/8"
---@return lucl.Shard
function shard.parse(text)
  local index, count = tostring(text):match "^%s*(%d+)%s*/%s*(%d+)%s*$"
  index, count = math.tointeger(tonumber(index)), math.tointeger(tonumber(count))
  if not (index and count and index >= 1 and index <= count and count <= shard.LIMIT) then
    errors.raise("a shard is I/N, with I from 1 to N and N at most %d, such as 2/8; got %s", shard.LIMIT, text)
  end
  return { index = index, count = count }
end

---"gemm.shard-2-of-8.jsonl" for "gemm.jsonl".
---@param journal string
---@param index integer
---@param count integer
---@return string
function shard.path(journal, index, count)
  local stem, ending = journal:match "^(.*[^/])(%.[^./]*)$"
  return ("%s.shard-%d-of-%d%s"):format(stem or journal, index, count, ending or "")
end

---"gemm.jsonl" for "gemm.shard-2-of-8.jsonl".
---@param path string
---@return string?
function shard.whole(path)
  local stem, ending = path:match "^(.*)%.shard%-%d+%-of%-%d+([^/]*)$"
  return stem and stem .. ending
end

---The shards' journals that lie beside `journal`.
---@param journal string
---@param only integer? The one count of shards to look for
---@return string[]
function shard.find(journal, only)
  local uv = require "luv"
  local folder, found = journal:match "^.*/" or "", {}
  local entries = uv.fs_scandir(folder .. ".")
  while entries do
    local name = uv.fs_scandir_next(entries)
    if not name then break end
    local index, count = name:match ".*%.shard%-(%d%d?%d?%d?%d?%d?)%-of%-(%d%d?%d?%d?%d?%d?)"
    index, count = math.tointeger(tonumber(index)), math.tointeger(tonumber(count))
    if index and count and count == (only or count) and folder .. name == shard.path(journal, index, count) then
      found[#found + 1] = folder .. name
    end
  end
  table.sort(found)
  return found
end

return shard
