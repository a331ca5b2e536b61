-- What makes a kernel slow, and the remedy. Each rule estimates the share of the time that its remedy would save.
local core = require "lucl.core"
local cycles = require "lucl.explain.cycles"
local tables = require "lucl.tables"
local text = require "lucl.text"

local findings = {}

-- The least share that is worth a finding. Most kernels have some divergence that nothing cures.
local LEAST = { uncoalesced = 0.12, bank_conflict = 0.15, repeated = 0.07, divergence = 0.2, imbalance = 0.4 }
local KINDS = { "imbalance", "occupancy", "repeated", "uncoalesced", "bank_conflict", "divergence", "double" }
local MOST_OF_A_KIND = 4
local MODEL_UNITS = 128 -- compute units of the GPU that a CPU stands in for
local LONG_ITEM = 100 -- accesses, branches and operations of a work-item that is worth splitting
local SHORT_SECTION = 1000 -- idle cycles that are not reported where one work-item or one warp does a job alone
local STORE_WAIT = 6 -- cycles that a store in a loop costs, since the next turn's loads may not pass it
local TUNE, RESIZE = " lucl tune or q:tune can %s.", "find the group's size"

---@class lucl.explain.Finding
---@field kind "uncoalesced"|"bank_conflict"|"divergence"|"repeated"|"occupancy"|"imbalance"|"double"
---@field file string
---@field line integer
---@field message string
---@field share number Of the kernel's time in the model
---@field tunable boolean `q:tune` can apply the remedy

---@class lucl.explain.Evidence
---@field e lucl.Explanation
---@field job lucl.Job
---@field device lucl.Device
---@field counted lucl.rewrite.Counted
---@field sites lucl.explain.Site[]
---@field total number Cycles in the model
---@field is_double boolean The kernel's data is in doubles
---@field traits fun(): lucl.Traits

---A rule calls this for each site at fault. `describe` gives what follows "line 7 ", and what `q:tune` can do.
---@alias lucl.explain.Blame fun(site: {file: string, line: integer}, share: number, describe: fun(): string, string?)

---@param value number
---@return string
function findings.figure(value)
  return value >= 100 and text.count(value) or (("%.1f"):format(value):gsub("%.0$", ""))
end
local figure = findings.figure

---@param site lucl.explain.Site
---@return string
local function shown(site)
  return text.printable(site.name or site.text, 40)
end

---The distance between neighbouring work-items, in the elements of the parameter where the site names one.
---@param found lucl.explain.Evidence
---@param site lucl.explain.Site
---@return string
local function distance(found, site)
  local bytes = math.abs(site.stride or 0)
  for _, parameter in ipairs(found.job.kernel.args or {}) do
    local element = parameter.name == site.name and not site.base and parameter.element
    if type(element) == "string" and bytes % site.bytes == 0 then return text.plural(bytes // site.bytes, element) end
  end
  return text.plural(bytes, "byte")
end

---@param found lucl.explain.Evidence
---@param site lucl.explain.Site
---@return boolean opposed Coalesced accesses move about as much, and swapping the dimensions would spoil them
---@return boolean all_used The group uses all that it fetches of this one's array
local function other_accesses(found, site)
  local coalesced, unused = 0, 0
  for _, other in ipairs(found.sites) do
    local is_coalesced = other.space == "global" and other.stride == other.bytes
    coalesced = coalesced + (is_coalesced and other.count * other.bytes or 0)
    unused = unused + (other.name == site.name and other.unused or 0)
  end
  return coalesced >= 0.75 * site.count * site.bytes, unused < 0.25 * site.count * site.bytes
end

---Whether the site reads here and there in a table that stays in the first-level cache.
---@param site lucl.explain.Site
---@return boolean
local function is_look_up(site)
  return site.kind == "read" and not (site.stride or site.is_regular) and site.span <= 16 << 10
end

---@param found lucl.explain.Evidence
---@param action string
---@return string? action Where `q:tune` may change how the work-items are grouped
local function if_regroupable(found, action)
  return not found.traits().groups and not found.traits().order and action or nil
end

---Whether a GPU would get groups of this size. A CPU's driver chooses otherwise.
---@param found lucl.explain.Evidence
---@return boolean
local function is_gpu_size(found)
  return found.device.type ~= "cpu" or type(found.job.range) == "table" and found.job.range.local_size ~= nil
end

---Whether a warp has only a few work-items of each row.
---@param found lucl.explain.Evidence
---@param site lucl.explain.Site
---@return boolean
local function is_narrow(found, site)
  local width, range = found.counted.local_size[1], found.e.range
  return #range > 1 and width < math.min(range[1], 8) and (width < 4 or math.abs(site.stride or 0) == site.bytes)
end

---@param found lucl.explain.Evidence
---@param site lucl.explain.Site
---@return string cause, string remedy, string? tunable
local function why_uncoalesced(found, site)
  local width, range, stride = found.counted.local_size[1], found.e.range, site.stride and math.abs(site.stride)
  if site.base and stride == site.whole then
    return ("it uses only part of each %d-byte element of `%s`"):format(site.whole, shown(site)),
      "Keep each member in an array of its own (a struct of arrays)"
  end
  if is_narrow(found, site) then
    return ("a warp spans several rows of a group that is %d wide"):format(width),
      ("Make the group %d wide in dimension 0"):format(found.e.lanes),
      if_regroupable(found, RESIZE)
  end
  if not stride or stride <= site.bytes then
    return ("a warp's work-items are at scattered places in `%s`"):format(shown(site)),
      is_look_up(site) and "Copy that small table to local memory first"
        or "Sort or tile the data, so that neighbours use nearby elements"
  end
  local cause = ("neighbouring work-items are %s apart in `%s`"):format(distance(found, site), shown(site))
  local opposed, all_used = other_accesses(found, site)
  if #range > 1 and stride >= 128 then
    if opposed then return cause, "Stage a tile in local memory, so that every access runs along a row" end
    return cause, "Swap the dimensions, so that dimension 0 runs along a row", if_regroupable(found, "swap them")
  end
  if all_used and stride <= 16 then return cause, "Move each work-item's elements as one vector, as with vload4" end
  if not site.loop and site.count <= found.e.items then
    return cause, "Lay the data out so that neighbours use consecutive elements"
  end
  return cause,
    "Let neighbours take consecutive elements in each turn of the loop: transpose the data, or share a row in a group"
end

local RULES = {}

---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.uncoalesced(found, blame)
  for _, site in ipairs(found.sites) do
    local is_costly = site.space == "global"
      and site.cost
      and site.cost >= math.max(1.75 * site.ideal, site.ideal + 2.5)
    if is_costly and (is_gpu_size(found) or not is_narrow(found, site)) then
      local excess = site.cycles - site.least + cycles.UNUSED_BYTE * site.unused
      blame(site, excess / (is_look_up(site) and 4 or 1) / found.total, function()
        local cause, remedy, tunable = why_uncoalesced(found, site)
        local message = "%ss %s sectors a request where %s would do, because %s. %s."
        return message:format(site.kind, figure(site.cost), figure(site.ideal), cause, remedy), tunable
      end)
    end
  end
end

---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.bank_conflict(found, blame)
  for _, site in ipairs(found.sites) do
    -- Addresses that are picked at random take 3.5 passes, and no layout cures that.
    if site.space == "local" and site.cost and site.cost > (site.is_regular and 1.5 or 4) * site.ideal then
      -- Tuned kernels often accept two passes, in return for wider or fewer accesses.
      blame(site, (site.cycles - 1.5 * site.least) / found.total, function()
        local cause, remedy =
          "a warp's work-items want different words of one bank", "Let neighbours use consecutive words"
        local stride = math.abs(site.stride or 0)
        if stride > site.bytes then
          cause = ("neighbouring work-items are %s apart, in the same banks"):format(text.plural(stride, "byte"))
        end
        if stride >= 32 then remedy = "Pad each row by one element, or let neighbours use consecutive words" end
        local message = "%ss `%s` in %s bank passes a request where %s would do, because %s. %s."
        return message:format(site.kind, shown(site), figure(site.cost), figure(site.ideal), cause, remedy)
      end)
    end
  end
end

---A compiler keeps the value in a register where it knows that no other pointer leads there.
---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.repeated(found, blame)
  local is_restrict, writes_alias = {}, false
  for _, info in ipairs(core.argument_info(found.job.kernel) or { { space = "global", name = "" } }) do
    is_restrict[info.name] = info.restrict
    writes_alias = writes_alias or info.space == "global" and not (info.const or info.restrict or info.access)
  end
  for _, site in ipairs(found.sites) do
    local stays = site.atomic or writes_alias and not is_restrict[site.name] and not site.volatile
    if site.space == "global" and stays and site.repeats > 0.7 * site.requests then
      local is_write = site.kind == "write"
      local waiting = is_write and STORE_WAIT * site.requests or 0
      blame(site, (site.cycles + waiting) / (found.total + waiting), function()
        local message = "%s one address of `%s` again in each turn of a loop, %s times a work-item. %s"
        local remedy = is_write and "Keep the value in a private variable, and store it once after the loop"
          or "Read it into a private variable before the loop"
        local times = figure(site.count / found.e.items)
        if site.atomic then remedy = "Combine the values in a private variable, and make one atomic after the loop" end
        message = message:format(site.atomic and "updates" or site.kind .. "s", shown(site), times, remedy)
        if site.atomic then return message .. "." end
        return message .. ", or declare the pointers restrict.", not found.traits().shares and "add restrict" or nil
      end)
    end
  end
end

---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.divergence(found, blame)
  for _, site in ipairs(found.sites) do
    local is_serial = site.kind == "if" and site.idle > 0 and site.alone > 0.75 * site.divergent
    -- As in `if (id < half)` of a reduction, where the busy work-items could not be closer together.
    local is_packed = site.kind == "if" and site.is_packed and site.weights[1] == 0 and not is_serial
    local harmless = (is_serial or site.is_packed) and SHORT_SECTION or 0
    if site.class == "branch" and not is_packed and site.idle > harmless then
      blame(site, site.idle / found.total, function()
        local message =
          "splits the warp in %.0f%% of its tests of `%s`, and idle lanes cost about %.0f%% of the time. %s."
        local remedy = site.kind == "loop" and "Give neighbouring work-items equal amounts of work, as by sorting it"
          or is_serial and "One work-item works alone there: share that work among many, as in a parallel reduction"
          or "Arrange the work so that neighbouring work-items take the same way"
        local share = 100 * math.min(site.idle / found.total, 1)
        return message:format(math.max(100 * site.divergent, 1), text.printable(site.text, 40), share, remedy)
      end)
    end
  end
end

---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.double(found, blame)
  local flops = found.counted.flops
  if found.is_double or flops.double < 0.05 * flops.total then return end
  for _, site in ipairs(found.sites) do
    if site.precision == "double" then
      local cost = cycles.DOUBLE_FLOP * site.count * site.flops
      blame(site, cost / (found.total + cycles.DOUBLE_FLOP * flops.double), function()
        local message = "computes in double, which most GPUs do 32 to 64 times more slowly: %.0f%% of this float "
          .. "kernel's FLOPs are doubles. %s."
        local remedy = site.literal and "Write constants as 0.5f rather than 0.5"
          or "Unless the precision is needed, declare variables float, and write constants as 0.5f"
        return message:format(100 * flops.double / flops.total, remedy)
      end)
    end
  end
end

---A launch cannot end before its heaviest group.
---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.imbalance(found, blame)
  local counted, loop = found.counted, nil
  local heaviest, sum = counted.work[counted.heaviest + 1], counted.work:sum()
  for _, site in ipairs(found.sites) do
    if site.kind == "loop" and (not loop or site.count > loop.count) then loop = site end
  end
  if not loop or heaviest < LONG_ITEM * counted.items / counted.group_count then return end
  local units = found.device.type == "cpu" and MODEL_UNITS or found.device.max_compute_units
  blame(loop, 1 - sum / math.min(counted.group_count, units) / heaviest, function()
    local message = "loops unevenly: work-group %d does %s times the mean work of the %s groups, and the launch waits "
      .. "for it. Split the long tasks, or deal the work out so that each group gets as much."
    local groups = counted.group_count
    return message:format(counted.heaviest, figure(heaviest * groups / sum), text.count(groups))
  end)
end

local OCCUPANCY_REMEDIES = {
  registers = "Keep fewer values alive, as with a smaller tile for each work-item",
  ["local memory"] = "Use less local memory, or share it among more work-items",
  ["group size"] = "Use groups of 128 work-items or more",
}

---Whether few groups fit a compute unit, and the kernel is slow for it. A tuned one may be fast with as few.
---@param e lucl.Explanation
---@return boolean
local function is_crowded(e)
  local is_low = e.occupancy ~= nil and e.occupancy.share < 0.25 and e.occupancy.limit ~= "range"
  return is_low and e.bound == "parallelism" and (e.peak_share or 0) < 0.25
end

---@param found lucl.explain.Evidence
---@param blame lucl.explain.Blame
function RULES.occupancy(found, blame)
  local e, counted, on_cpu = found.e, found.counted, found.device.type == "cpu"
  local size = counted.local_size[1] * counted.local_size[2] * counted.local_size[3]
  local is_chosen = is_gpu_size(found)
  local fill = size / (math.ceil(size / e.lanes) * e.lanes)
  local units = on_cpu and MODEL_UNITS or found.device.max_compute_units
  local is_few = e.items < 2 * e.lanes * (on_cpu and 1 or units) or is_chosen and e.groups == 1
  local work = counted.work:sum()
  -- On a CPU, a kernel is often studied at a smaller size than a GPU would get.
  local matters = on_cpu and work > (e.items < 2 * e.lanes and 1e5 or 1e6) or not on_cpu and e.bound == "parallelism"
  if is_few and matters and work > LONG_ITEM * e.items then
    blame(counted, math.min(1 - e.items / (4 * e.lanes * units), 0.95), function()
      local message = "starts a long kernel with only %s in %s, where a GPU of %d compute units wants "
        .. "%s. Split the work among more work-items and groups."
      local wanted = text.count(8 * e.lanes * units)
      return message:format(text.plural(e.items, "work-item"), text.plural(e.groups, "group"), units, wanted)
    end)
  elseif is_chosen and fill < 0.7 and e.items >= 2 * e.lanes then
    blame(counted, 1 - fill, function()
      local message = "starts a kernel in groups of %s, which fill %.0f%% of their warps of %d. Make the group's size "
        .. "a multiple of %d, such as %d."
      return message:format(text.plural(size, "work-item"), 100 * fill, e.lanes, e.lanes, 4 * e.lanes),
        if_regroupable(found, RESIZE)
    end)
  elseif is_crowded(e) then
    blame(counted, 1 - 2 * e.occupancy.share, function()
      local message = "starts a kernel that keeps %.0f%% of a compute unit's warps busy, limited by %s: it has %d "
        .. "registers and %s of local memory. %s."
      local share, limit, memory = 100 * e.occupancy.share, e.occupancy.limit, text.bytes(e.occupancy.local_memory)
      return message:format(share, limit, e.occupancy.registers, memory, OCCUPANCY_REMEDIES[limit])
    end)
  end
end

---The lines that a rule blames, the most costly first. Each is described by its most costly site.
---@param rule function
---@param found lucl.explain.Evidence
---@return table[] lines
---@return number share Of all of them
local function blamed_lines(rule, found)
  local lines, sum = {}, 0
  rule(found, function(site, share, describe)
    local key = site.file .. ":" .. site.line
    if not lines[key] then
      lines[key] = { file = site.file, line = site.line, share = 0, most = -math.huge }
      table.insert(lines, lines[key])
    end
    local line = lines[key]
    line.share, sum = line.share + share, sum + share
    if share > line.most then
      line.most, line.describe = share, describe
    end
  end)
  return tables.sort_falling(lines, "share"), sum
end

---"line 7", or "line 7 of util.h" outside the kernel's own file.
---@param e {file: string}
---@param at {file: string, line: integer}
---@return string
function findings.place(e, at)
  return ("line %d%s"):format(at.line, at.file == e.file and "" or " of " .. at.file:match "[^/]*$")
end

---A fault that is spread over many lines counts as one. Its first line is named, and any other that is costly itself.
---@param found lucl.explain.Evidence
---@return lucl.explain.Finding[]
function findings.of(found)
  local list = {}
  for _, kind in ipairs(KINDS) do
    local lines, sum = blamed_lines(RULES[kind], found)
    local least = LEAST[kind] or 0
    for i, line in ipairs(sum > least and lines or {}) do
      if i > MOST_OF_A_KIND or i > 1 and line.share < math.max(least, 0.05) then break end
      local message, tunable = line.describe()
      message = ("%s %s%s"):format(findings.place(found.e, line), message, tunable and TUNE:format(tunable) or "")
      local finding = { kind = kind, file = line.file, line = line.line, message = message }
      finding.share, finding.tunable = math.min(i == 1 and sum or line.share, 1), tunable ~= nil
      table.insert(list, finding)
    end
  end
  return tables.sort_falling(list, "share")
end

return findings
