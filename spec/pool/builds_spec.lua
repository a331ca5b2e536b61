local DeviceQueue = require "lucl.pool.device_queue"
local cl = require "lucl"
local support = require "spec.support"
local tables = require "lucl.tables"
local uv = require "luv"

-- Runs in each worker before its program, and logs every call that has the driver compile a source.
local COUNTER = [[
  local core = require "lucl.core"
  for _, name in ipairs { "build_source", "compile_source" } do
    local build = core[name]
    core[name] = function(context, device, flags, text, ...)
      local log <close> = io.open(%q, "a")
      log:write(text:find "multiply_tile" and "gemm " or "other ", (core.digest(flags .. text)), "\n")
      return build(context, device, flags, text, ...)
    end
  end]]

describe("a sweep of a kernel that is written as published ones are #slow", function()
  local takes_binaries = DeviceQueue.takes_binaries

  after_each(function()
    DeviceQueue.takes_binaries = takes_binaries
    uv.os_unsetenv "LUCL_LUA"
  end)

  for _, hands_over in ipairs { false, true } do
    local how = hands_over and "that one worker measures" or "that every worker measures"
    it("builds each configuration once, and one program more, on a device " .. how, function()
      local q, folder = support.queue(), support.tempdir()
      if not hands_over and q.device.type ~= "cpu" then return pending "only on a CPU does every worker measure" end
      support.write(folder .. "/counter.lua", COUNTER:format(folder .. "/log"))
      local script = ("#!/bin/sh\nexec %s -e 'dofile %q' \"$@\"\n"):format(uv.exepath(), folder .. "/counter.lua")
      uv.fs_chmod(support.write(folder .. "/lua", script), tonumber("700", 8))
      uv.os_setenv("LUCL_LUA", folder .. "/lua")
      function DeviceQueue.takes_binaries()
        return hands_over
      end

      local gemm = dofile(support.root .. "/bench/sweep/gemm.lua")
      local sweep = gemm.sweep(gemm.matrices(q, 16), 6)
      sweep.file = support.root .. "/" .. gemm.FILE
      sweep.params = { PRECISION = { 32 }, TILE_M = { 16 }, TILE_N = { 16 }, ITEMS_M = { 2 }, ITEMS_N = { 2 } }
      sweep.params.VECTOR_M = { 1, 2, 4 }
      sweep.params.UNSEEN = { 1, 2 }
      local r = cl.sweep(tables.copy(sweep, { where = {}, workers = 2, precision = 0.5 }))
      assert.same({ ok = 6 }, r.counts)

      local log = support.read(folder .. "/log")
      local distinct, seen = { gemm = 0, other = 0 }, {}
      for kind, digest in log:gmatch "(%a+) (%x+)" do
        if not seen[digest] then distinct[kind] = distinct[kind] + 1 end
        seen[digest] = true
      end
      assert.equal(3, distinct.gemm)
      assert.is_true(distinct.other <= 1)
      -- Elsewhere the finals' worker repeats the others' builds, which the driver's cache serves.
      if hands_over then assert.equal(3, select(2, log:gsub("gemm ", ""))) end
    end)
  end
end)
