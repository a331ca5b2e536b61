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

describe("#driverless the sizes that a search visits", function()
  it("fit the device and the range, and divide it where they must", function()
    local random = require("lucl.random").new(2)
    for _ = 1, 300 do
      local most = 1 << random(0, 12)
      local device = { max_work_group_size = most, max_work_item_sizes = { most, most, math.min(most, 64) } }
      device.type, device.max_compute_units = random(2) == 1 and "cpu" or "gpu", random(200)
      local global_size = {}
      for axis = 1, random(3) do
        global_size[axis] = 1 + random(40) << random(0, 8)
      end
      local first = group_sizes.first(global_size, device)
      for _, wanted in ipairs(table.move(group_sizes.neighbours(first[1]), 1, 10, #first + 1, first)) do
        local multiples, items = random(2) == 1 and global_size or nil, 1
        for axis, size in ipairs(group_sizes.fit(wanted, global_size, device, multiples)) do
          assert.is_true(1 <= size and size <= math.min(global_size[axis], device.max_work_item_sizes[axis]))
          assert.is_true(not multiples or global_size[axis] % size == 0)
          items = items * size
        end
        assert.is_true(items <= most)
      end
    end
  end)
end)
