local support = require "spec.support"

describe("commands that wait get their data, after the release of", function()
  for _, kind in ipairs {
    "a buffer with a sub-buffer",
    "a buffer that has had a sub-buffer",
    "a sub-buffer",
    "a zero-copy buffer with a sub-buffer",
    "an image over a buffer",
    "an image over a buffer with a sub-buffer",
    "an image with a sampler",
  } do
    it(kind, function()
      local words, options = { "spec/memory/in_flight.lua", kind }, { env = support.POISON, timeout = 60 }
      assert.same({ "7.0\n7.0\n7.0\n", "", 0 }, { support.spawn(support.build .. "/with-lucl", words, options) })
    end)
  end
end)
