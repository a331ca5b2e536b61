-- Skips the specs that need what Debian 12's rusticl lacks, and names the lack. A spec needs it if its title or that of
-- a `describe` has the tag, if it lies in one of the files, or if it fails with the text that lucl gives for that lack.
local busted = require "busted"
local support = require "spec.support"

local function is_mesa_22(q)
  return q.device.driver_version:find "^22%."
end

local LACKS = {
  {
    reason = "the driver has no timer: it stamps every command 0, 1, 2, 3",
    tag = "#timer",
    files = {
      "spec/capture/",
      "spec/layer/",
      "spec/profile/",
      "spec/tune/",
      "spec/measure/",
      "spec/timeline/",
      "spec/sensors/",
      "spec/pool/",
      "spec/worker/",
      "spec/sweep/",
      "spec/released/",
      "spec/cli/sweep_spec",
      "spec/cli/peak_and_check_spec",
    },
    text = "the driver has no timer",
    applies = function(q)
      return q:fill(q:buffer("int", 1), 1):profile().ended == 3
    end,
  },
  {
    reason = "llvmpipe ends a kernel's loops after 65,535 turns",
    tag = "#long_loops",
    applies = function(q)
      return q.device.name:find "^llvmpipe"
    end,
  },
  {
    reason = "the device has no double precision",
    tag = "#double",
    text = "has no double precision",
    applies = function(q)
      return not q.device:has "cl_khr_fp64"
    end,
  },
  {
    reason = "the driver ends the process on a struct with a flexible array",
    tag = "#flexible_array",
    applies = is_mesa_22,
  },
  {
    reason = "the driver takes no struct by value that ends in padding",
    tag = "#padded_struct",
    applies = is_mesa_22,
  },
  {
    reason = "the driver cannot link parts to which it gave different versions of SPIR-V",
    text = "Conflicting SPIR-V versions",
    applies = is_mesa_22,
  },
}

local function has_tag(element, tag)
  if element.descriptor == "file" then return false end
  return element.name:find(tag, 1, true) or has_tag(busted.parent(element), tag)
end

local present ---@type table[]?
local function lacks_of_this_driver()
  if present then return present end
  present = {}
  for _, lack in ipairs(LACKS) do
    if lack.applies(support.queue()) then present[#present + 1] = lack end
  end
  return present
end

local function skip_if_lacking(element)
  local run = element.run
  local lacks = lacks_of_this_driver()
  element.run = function()
    for _, lack in ipairs(lacks) do
      if lack.tag and has_tag(element, lack.tag) then element.env.pending(lack.reason) end
    end
    local ok, failure = pcall(run)
    if ok then return end
    local message = tostring(type(failure) == "table" and failure.message or failure)
    for _, lack in ipairs(lacks) do
      if lack.text and message:find(lack.text, 1, true) then element.env.pending(lack.reason) end
    end
    error(failure, 0)
  end
  return nil, true
end

-- The file is not run, so neither are its setups.
local function skip_file_if_lacking(file)
  for _, lack in ipairs(lacks_of_this_driver()) do
    for _, path in ipairs(lack.files or {}) do
      if file.name:find(path, 1, true) then
        getmetatable(file.run).__call = function()
          busted.pending(("%s: %s"):format(file.name, lack.reason))
        end
      end
    end
  end
  return nil, true
end

-- Other drivers lack none of this, and are not opened to ask.
if os.getenv "RUSTICL_ENABLE" then
  busted.subscribe({ "file", "start" }, skip_file_if_lacking)
  busted.subscribe({ "test", "start" }, skip_if_lacking)
end
