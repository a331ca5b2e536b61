local data_effect = require "lucl.measure.data_effect"
local random = require "lucl.random"

-- Plays an experiment in which each run takes `seconds` times what the side's function gives.
local function play(given, changed, seconds)
  local rounds = 0
  local matters = data_effect.decide(function()
    local a, b = seconds * given(), seconds * changed()
    rounds = rounds + 1
    return a, b, a + b
  end)
  return matters, rounds
end

local function always(time)
  return function()
    return time
  end
end

describe("the experiment on a job's data #driverless", function()
  it("ends at once where the two sides agree", function()
    assert.same({ false, 3 }, { play(always(1), always(1.04), 1e-5) })
    assert.same({ false, 1 }, { play(always(1), always(1.04), 1) })
  end)

  it("finds an effect in either direction, the sooner the larger it is", function()
    assert.same({ true, 3 }, { play(always(100), always(1), 1e-3) })
    assert.same({ true, 3 }, { play(always(1), always(100), 1e-3) })
    assert.same({ true, 10 }, { play(always(2), always(1), 0.1) })
    assert.same({ true, 18 }, { play(always(1.1), always(1), 0.1) })
    assert.same({ true, 16 }, { play(always(100), always(1), 1e-6) })
  end)

  local draw
  local function chance()
    return draw(1000000) / 1000000
  end
  local NOISES = {
    quiet = function()
      return 1 + 0.02 * chance()
    end,
    skewed = function()
      return 1 - 0.3 * math.log(chance())
    end,
    interrupted = function()
      return (1 + 0.1 * chance()) * (chance() < 0.25 and 8 or 1)
    end,
  }

  local function share_found(noise, effect, seconds)
    local found = 0
    for _ = 1, 200 do
      local function given()
        return effect * noise()
      end
      if play(given, noise, seconds) then found = found + 1 end
    end
    return found / 200
  end

  for name, noise in pairs(NOISES) do
    it("seldom takes " .. name .. " noise for an effect, and seldom misses a doubling in it", function()
      draw = random.new(7)
      for _, seconds in ipairs { 1e-5, 1e-3, 0.03 } do
        local needless, found = share_found(noise, 1, seconds), share_found(noise, 2, seconds)
        assert.is_true(needless <= 0.005 and found >= 0.95, ("%g s: %g, %g"):format(seconds, needless, found))
      end
    end)
  end
end)
