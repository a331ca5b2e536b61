-- Runs several commands in turn, round after round, and compares the "name seconds" lines that they print.
local rounds = {}

---Each round starts each side afresh, in a turning order.
---@param sides { [1]: string, [2]: string }[] a name and a shell command
---@param count integer
---@return table<string, table<string, number[]>> times by side, then by the name of a measurement
function rounds.run(sides, count)
  local times = {}
  for round = 1, count do
    for turn = 1, #sides do
      local side, command = table.unpack(sides[(round + turn) % #sides + 1])
      times[side] = times[side] or {}
      local process = assert(io.popen(command))
      for name, seconds in process:read("a"):gmatch "(%S+)%s+(%S+)" do
        times[side][name] = times[side][name] or {}
        times[side][name][round] = tonumber(seconds)
      end
      assert(process:close(), command)
    end
  end
  return times
end

---@param values number[]
---@return number median, number least, number greatest
function rounds.median(values)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  return sorted[#sorted // 2 + 1], sorted[1], sorted[#sorted]
end

---The median and the range of the rounds' ratios.
---@param ours number[]
---@param theirs number[]?
---@return string
function rounds.ratio(ours, theirs)
  if not theirs then return "" end
  local ratios = {}
  for round, time in ipairs(ours) do
    ratios[round] = time / theirs[round]
  end
  return ("%.2f (%.2f to %.2f)"):format(rounds.median(ratios))
end

return rounds
