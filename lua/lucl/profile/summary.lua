-- A profile's tables and remarks, as the terminal and the page show them.
local observer = require "lucl.measure.observer"
local tables = require "lucl.tables"
local text = require "lucl.text"

local summary = {}

---Rows of cells under a header, and a letter for each column's alignment.
---@alias lucl.profile.Table {table: any[][], align: string}

local LONGEST_TABLE, LONGEST_SIDE_TABLE, MOST_RANGES = 20, 6, 4
local NOTICEABLE = 0.05 -- seconds

---@param list integer[]
---@return string
function summary.sizes(list)
  local shown = {}
  for i, size in ipairs(list) do
    shown[i] = text.count(size)
  end
  return table.concat(shown, "×")
end

---@param value any
---@param show function
---@param ... any
---@return string
local function cell(value, show, ...)
  return value and show(value, ...) or ""
end

---Cuts a table short, and drops its empty columns.
---@param rows string[][]
---@param align string
---@param most integer
---@return lucl.profile.Table
function summary.trim(rows, align, most)
  local shown, kept = {}, ""
  for column = 1, #align do
    local is_used = false
    for i = 2, math.min(#rows, most + 1) do
      is_used = is_used or (rows[i][column] or "") ~= ""
    end
    for i = 1, is_used and math.min(#rows, most + 1) or 0 do
      shown[i] = shown[i] or {}
      table.insert(shown[i], text.printable(rows[i][column] or "", 200))
    end
    kept = kept .. (is_used and align:sub(column, column) or "")
  end
  if #rows > most + 1 then table.insert(shown, { ("… and %s more"):format(text.count(#rows - most - 1)) }) end
  return { table = shown, align = kept }
end

---Each kernel's name, with the number of its build where that name has several.
---@param profile lucl.Profile
---@return table<lucl.KernelTimes, string> labels
---@return table<string, true> shared
local function labels_of(profile)
  local labels, shared = {}, {}
  for _, kernel in ipairs(profile.by_kernel) do
    shared[kernel.name] = shared[kernel.name] or kernel.build > 1 or nil
  end
  for _, kernel in ipairs(profile.by_kernel) do
    labels[kernel] = text.printable(kernel.name, 60) .. (shared[kernel.name] and (" #%d"):format(kernel.build) or "")
  end
  return labels, shared
end

---A kernel's most costly ranges, and the rest as one.
---@param kernel lucl.KernelTimes
---@param most integer
---@return table[]
local function ranges_of(kernel, most)
  if #kernel.ranges <= most then return kernel.ranges end
  local list, rest = table.move(kernel.ranges, 1, most - 1, 1, {}), { count = 0, total = 0, where = kernel.where }
  for i = most, #kernel.ranges do
    rest.count, rest.total = rest.count + kernel.ranges[i].count, rest.total + kernel.ranges[i].total
  end
  list[most], rest.others = rest, text.plural(#kernel.ranges - most + 1, "other")
  return list
end

---@param times lucl.RangeTimes|lucl.CallTimes
---@return string
local function rates(times)
  if times.name then return cell(times.bytes and times.total > 0 and times.bytes / times.total, text.rate, "B/s") end
  local shown = { times.bandwidth and text.rate(times.bandwidth, "B/s") }
  shown[#shown + 1] = times.throughput and text.rate(times.throughput, "FLOP/s")
  return (times.at_least and "≥ " or "") .. table.concat(shown, ", ")
end

---@param list string[]
---@param most integer
---@return string
local function listed(list, most)
  return table.concat(list, ", ", 1, math.min(#list, most)) .. (#list > most and (", +%d"):format(#list - most) or "")
end

---A row for each kernel, build and range, and for each place that transfers.
---@param profile lucl.Profile
---@param most integer
---@return lucl.profile.Table
function summary.commands(profile, most)
  local rows = { { "command", "count", "total", "share", "median", "global", "local", "size", "rate", "where" } }
  local all, entries, labels = profile.kernels + profile.transfers + profile.uploads, {}, labels_of(profile)
  for _, kernel in ipairs(profile.by_kernel) do
    for _, range in ipairs(ranges_of(kernel, math.max(MOST_RANGES, most // 10))) do
      table.insert(entries, { total = range.total, times = range, name = labels[kernel] })
    end
  end
  for _, transfer in ipairs(profile.by_transfer) do
    table.insert(entries, { total = transfer.total, times = transfer, name = transfer.name })
  end
  for _, entry in ipairs(tables.sort_falling(entries, "total")) do
    local times, total = entry.times, entry.total > 0 and entry.total
    table.insert(rows, {
      entry.name,
      text.count(times.count),
      cell(total, text.seconds),
      total and all > 0 and observer.does_work(times.name or "kernel") and ("%.1f%%"):format(100 * total / all) or "",
      cell(times.median, text.seconds),
      times.others or cell(times.global_size, summary.sizes),
      times.local_size and summary.sizes(times.local_size) or times.global_size and "auto" or "",
      cell(times.bytes and times.bytes * (times.name and 1 or times.count), text.bytes),
      rates(times),
      times.places and listed(times.places, most // 10) or times.where,
    })
    local first = times.count > 1 and times.first
    local delay = first and first.delay and ("after %s in the driver"):format(text.seconds(first.delay))
    if first then table.insert(rows, { "↳ its first", "1", text.seconds(first.duration), [10] = delay }) end
  end
  return summary.trim(rows, "lrrrrrrrrl", most)
end

---@param profile lucl.Profile
---@param most integer
---@return lucl.profile.Table
function summary.kernels(profile, most)
  local rows = { { "kernel", "work-group limit", "registers", "spills", "local memory", "private memory", "options" } }
  local labels, shared = labels_of(profile)
  for i, kernel in ipairs(profile.by_kernel) do
    rows[i + 1] = {
      labels[kernel],
      cell(kernel.work_group_size, text.count),
      cell(kernel.registers, text.count),
      cell(kernel.spills ~= 0 and kernel.spills, text.bytes),
      cell(kernel.local_memory, text.bytes),
      cell(kernel.private_memory, text.bytes),
      cell(shared[kernel.name] and kernel.options, text.printable, 3 * most + 30),
    }
  end
  return summary.trim(rows, "lrrrrrl", most)
end

---The host's calls that blocked, or were slow.
---@param profile lucl.Profile
---@param most integer
---@return lucl.profile.Table
function summary.calls(profile, most)
  local rows = { { "the host in", "count", "total", "where" } }
  for i, call in ipairs(profile.by_call) do
    rows[i + 1] = { call.name, text.count(call.count), text.seconds(call.total), call.where }
  end
  return summary.trim(rows, "lrrl", most)
end

---Each total's name, time and meaning.
---@param self lucl.Profile
---@return string[][]
function summary.totals(self)
  local first = self.first_launches > 0 and (", with %s at first launches"):format(text.seconds(self.first_launches))
  local threads = self.cpu > 1.2 * self.wall and ": more than the wall time, since they ran at once" or ""
  ---@type any[][]
  local totals = {
    { "kernels", self.kernels, "on the device" },
    { "transfers", self.transfers, "on the device" },
    { "compiling", self.compiling, "by the driver, for " .. text.plural(#self.builds, "build") .. (first or "") },
    { "setup", self.setup, "by the driver, of devices, contexts and memory" },
    { "idle", self.idle, "with no command running" },
    { "waited", self.waited, "by the host, for the device" },
    { "wall time", self.wall, "from the program's start to its end" },
    { "CPU time", self.cpu, "of all its threads added up, as clock() counts" .. threads },
  }
  if self.uploads > 0 then table.insert(totals, 3, { "uploads", self.uploads, "at the creation of buffers" }) end
  for _, total in ipairs(totals) do
    total[2] = text.seconds(total[2])
  end
  return totals
end

---What is no fault of the program's, but misleads whoever times it.
---@param self lucl.Profile
---@return string[]
function summary.remarks(self)
  local remarks = {}
  if self.calls_clock and self.kernels > 0 then
    remarks[1] = (
      "%s calls clock(), which counts the CPU time of all threads (%s), and is neither wall time (%s) nor the kernels' "
      .. "time (%s). Use clock_gettime(CLOCK_MONOTONIC) around a clFinish, or an event's times"
    ):format(self.command, text.seconds(self.cpu), text.seconds(self.wall), text.seconds(self.kernels))
  end
  if self.first_launches > math.max(NOTICEABLE, self.kernels) then
    remarks[#remarks + 1] = (
      "the driver took %s to compile and set up kernels at their first launches, and all launches ran for %s. "
      .. "Warm each kernel up before you time it"
    ):format(text.seconds(self.first_launches), text.seconds(self.kernels))
  end
  return table.move(self.notes, 1, #self.notes, #remarks + 1, remarks)
end

---The findings come first, so that they are on the first screen.
---@param self lucl.Profile
---@return string
function summary.text(self)
  local title = ("%s %s"):format(text.printable(self.command, 200), self:outcome())
  local parts = { self.queues[1] and title .. ", on " .. self:devices() or title }
  for _, finding in ipairs(self.findings) do
    table.insert(parts, ("[%s] %s"):format(finding.kind, finding.message))
  end
  if not self.findings[1] then table.insert(parts, "No findings.") end
  for _, note in ipairs(summary.remarks(self)) do
    table.insert(parts, ("Note: %s."):format(text.printable(note)))
  end
  for _, shown in ipairs {
    summary.commands(self, LONGEST_TABLE),
    { table = summary.totals(self), align = "lr" },
    summary.calls(self, LONGEST_SIDE_TABLE),
    summary.kernels(self, LONGEST_SIDE_TABLE),
  } do
    if shown.table[2] then table.insert(parts, text.table(shown.table, shown.align)) end
  end
  return table.concat(parts, "\n\n")
end

return summary
