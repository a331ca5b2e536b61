local support = require "spec.support"

describe("a finalizer that releases an argument in the middle of a call", function()
  it("gives an error or a result, never a crash", function()
    local out, err, code = support.script [[
      local cl = require "lucl"
      local q = cl.queue()
      local has_svm = #(q.device.svm_capabilities or {}) > 0
      local function image() return q:image { width = 2, height = 2 } end
      local function buffer() return q:buffer("float4", 4) end
      local function array() return cl.array("float4", 4) end
      local function shared() return has_svm and q:svm("float4", 4) or buffer() end
      local function over() return q:image(buffer()) end
      local function mapped() return (q:map(buffer())) end
      local function box() return { region = { 2, 2 } } end
      local function sizes() return { width = 4 } end
      local function one() return 1 end
      local cases = {
        { "image", array, sizes }, { "image", buffer, sizes }, { "read", image }, { "write", image, array },
        { "fill", image, one }, { "fill", over, one }, { "copy", image, image }, { "copy", buffer, image },
        { "copy", over, buffer }, { "read_rect", buffer, box }, { "write_rect", buffer, array, box },
        { "copy_rect", buffer, buffer, box }, { "map", buffer }, { "map", image }, { "map", shared },
        { "unmap", mapped }, { "migrate", image }, { "migrate", shared }, { "read", shared }, { "fill", shared, one },
        { "write", shared, array }, { "copy", shared, shared }, { has_svm and "svm" or "buffer", array },
      }
      -- The collector runs at almost every allocation, and the finalizer arms itself again until its turn comes.
      local function arm(victim, turns)
        setmetatable({}, { __gc = function() return turns > 0 and arm(victim, turns - 1) or victim:release() end })
        return true
      end
      local refused = 0
      for _, case in ipairs(cases) do
        for turns = 0, 5 do
          for victim = 1, #case - 1 do
            local arguments = {}
            for i = 2, #case do arguments[i - 1] = case[i]() end
            if type(arguments[victim]) == "userdata" then
              local own = cl.queue(q.device)
              collectgarbage("incremental", 4, 1000, 40)
              collectgarbage()
              local of_queue = turns % 2 == 1 and victim == 1
              arm(of_queue and own or arguments[victim], turns)
              local ok, problem = pcall(own[case[1] ], own, table.unpack(arguments))
              assert(ok or of_queue or tostring(problem):find "released", problem)
              refused = refused + (ok and 0 or 1)
              collectgarbage("incremental", 200, 100, 13)
            end
          end
        end
      end
      io.write(refused)]]
    assert.same({ "", 0 }, { err, code })
    assert.is_true(tonumber(out) > 20)
  end)
end)
