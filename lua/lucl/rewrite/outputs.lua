-- Checks that a rewritten kernel left the same output as the original. Rewriting can change which multiplications and
-- additions the compiler joins, and the order in which work-items race, so the original gets chances to show the same.
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local errors = require "lucl.errors"
local tables = require "lucl.tables"

local TRIES = 2

---@param run lucl.rewrite.Run
---@param position integer
---@return boolean is_same
---@return string? difference if it is more than rounding gives
local function compare(run, position)
  local ours, theirs = run.copies.args[position], run.reference.args[position]
  local class = core.class_of(ours)
  if class == "buffer" and run:differing_bits(ours, theirs, ours.size) == 0 then return true end
  local fetch = class == "image" and run.q.read or run.q.map
  local got <close> = fetch(run.q, ours)
  local wanted <close> = fetch(run.q, theirs)
  if got == wanted then return true end
  local scales = core.scales(wanted)
  if core.matches(got, wanted, { rtol = 0, atol = 0 }, scales) then return true end
  return false, select(2, core.matches(got, wanted, {}, scales))
end

---The original kernel, compiled without optimisation.
---@param run lucl.rewrite.Run
---@return lucl.Kernel?
local function unoptimised(run)
  local units = {}
  for i, unit in ipairs(core.data(run.job.kernel.program).units) do
    units[i] = compiler.variant(unit, unit.text)
    units[i].flags = units[i].flags .. " -cl-opt-disable"
  end
  local program <close> = compiler.attempt(run.q, table.unpack(units))
  return program and run:kernel_of(program, {})
end

---Takes the arguments in which the original differs from itself off the list.
---@param run lucl.rewrite.Run
---@param differences table<integer, string>
---@param kernel lucl.Kernel?
local function excuse(run, differences, kernel)
  run:original(run.copies, kernel)
  for position in pairs(differences) do
    if select(2, compare(run, position)) then differences[position] = nil end
  end
end

---Raises on a difference that the original does not show by itself.
---@param run lucl.rewrite.Run with the rewritten kernel's output in `copies`, and the original's in `reference`
---@return "same"|"rounding"|"varies"
return function(run)
  local verdict, differences = "same", {}
  for position in pairs(run.copies.addresses) do
    local is_same, difference = compare(run, position)
    differences[position], verdict = difference, is_same and verdict or "rounding"
  end
  if not next(differences) then return verdict end
  for _, site in ipairs(run.plan.sites) do
    if site.shows_order and site.count > 0 then return "varies" end -- The output may depend on the order of atomics.
  end
  for _ = 1, TRIES do -- A race may show in few launches, so one that agrees is enough.
    if next(differences) then excuse(run, differences) end
    if next(differences) then run:launch { runs_all = true } end
    for position in pairs(differences) do
      differences[position] = select(2, compare(run, position))
    end
  end
  if next(differences) then
    local plain <close> = unoptimised(run)
    if plain then excuse(run, differences, plain) end
  end
  local position = tables.sorted_keys(differences)[1]
  if not position then return "varies" end
  return errors.raise(
    "%s gives another %s once it is rewritten to count, so the counts cannot be trusted (%s). "
      .. "It may have a race, or read memory that is out of bounds or unwritten; `lucl check` looks for those",
    run.name,
    run.plan.entries[run.name].names[position],
    differences[position]
  )
end
