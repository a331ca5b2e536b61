-- Skips the specs that need what rusticl lacks, and names the lack. A spec, or its `describe`, says what it needs with
-- a tag in its title; whole files are listed here.
local busted = require "busted"
local support = require "spec.support"

local LACKS = {
  {
    tag = "#timer",
    reason = "the driver has no timer: it stamps every command 0, 1, 2, 3",
    files = {},
    applies = function(q)
      return q:fill(q:buffer("int", 1), 1):profile().ended == 3
    end,
  },
  {
    tag = "#long_loops",
    reason = "llvmpipe ends a kernel's loops after 65,535 turns",
    files = {},
    applies = function(q)
      return q.device.name:find "^llvmpipe"
    end,
  },
}

local function needs(element, lack)
  if element.descriptor ~= "file" then
    return element.name:find(lack.tag, 1, true) or needs(busted.parent(element), lack)
  end
  for _, path in ipairs(lack.files) do
    if element.name:find(path, 1, true) then return true end
  end
end

local function skip_if_lacking(element)
  for _, lack in ipairs(LACKS) do
    if needs(element, lack) and lack.applies(support.queue()) then
      element.run = function()
        element.env.pending(lack.reason)
      end
    end
  end
  return nil, true
end

-- Other drivers lack none of this, and are not opened to ask.
if os.getenv "RUSTICL_ENABLE" then busted.subscribe({ "test", "start" }, skip_if_lacking) end
