local group_sizes = require "lucl.capture.group_sizes"

describe("#driverless the sizes worth trying", function()
  it("divide the range, and some fit the device", function()
    local random = require("lucl.random").new(1)
    for _ = 1, 300 do
      local most = 1 << random(0, 12)
      local device = { max_work_group_size = most, max_work_item_sizes = { most, most, math.min(most, 64) } }
      local global_size = {}
      for axis = 1, random(3) do
        global_size[axis] = random(40) << random(0, 8)
      end
      local sizes, least, largest = group_sizes.candidates(global_size, device)
      local products = { 1 }
      for axis, list in ipairs(sizes) do
        local longer = {}
        for _, size in ipairs(list) do
          assert.is_true(global_size[axis] % size == 0 and size <= device.max_work_item_sizes[axis])
          for _, product in ipairs(products) do
            table.insert(longer, product * size)
          end
        end
        products = longer
      end
      local fitting = 0
      for _, product in ipairs(products) do
        if product >= least and product <= math.min(largest, most) then fitting = fitting + 1 end
      end
      assert.is_true(fitting > 0, table.concat(global_size, " ") .. " in " .. most)
    end
  end)
end)
