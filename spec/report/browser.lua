-- Drives headless Chromium through its DevTools pipe.
local json = require "dkjson"
local uv = require "luv"

local Browser = {}
Browser.__index = Browser

local PATIENCE = 120e9 -- nanoseconds
local OPTIONS = {
  "--headless",
  "--no-sandbox",
  "--disable-gpu",
  "--disable-dev-shm-usage",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND",
  "--hide-scrollbars",
  "--remote-debugging-pipe",
}

-- The exceptions and console messages of the open page gather in `problems`, and its URLs in `requests`.
local function receive(self, message)
  local method, params = message.method, message.params
  if message.id then
    self.answers[message.id] = message
  elseif method == "Page.loadEventFired" then
    self.loaded = true
  elseif method == "Network.requestWillBeSent" then
    table.insert(self.requests, params.request.url)
  elseif method == "Runtime.exceptionThrown" or method == "Runtime.consoleAPICalled" or method == "Log.entryAdded" then
    table.insert(self.problems, json.encode(params))
  end
end

function Browser:await(condition)
  local deadline = uv.hrtime() + PATIENCE
  while not condition() do
    assert(not self.ended and uv.hrtime() < deadline, "Chromium ended, or does not answer")
    uv.run "once"
  end
end

function Browser:call(method, params)
  local id = #self.answers + 1
  self.commands:write(json.encode { id = id, method = method, params = params, sessionId = self.session } .. "\0")
  self:await(function()
    return self.answers[id]
  end)
  return assert(self.answers[id].result, json.encode(self.answers[id].error))
end

function Browser.start(profile)
  local self = setmetatable({ commands = uv.new_pipe(), replies = uv.new_pipe(), clock = uv.new_timer() }, Browser)
  self.answers, self.problems, self.requests = {}, {}, {}
  local args, pending = { "--user-data-dir=" .. profile, table.unpack(OPTIONS) }, ""
  self.process =
    assert(uv.spawn("chromium", { args = args, stdio = { nil, nil, nil, self.commands, self.replies } }, function()
      self.ended = true
    end))
  self.clock:start(500, 500, function() end)
  self.replies:read_start(function(_, chunk)
    pending = pending .. (chunk or "")
    while pending:find("\0", 1, true) do
      local message, rest = string.unpack("z", pending)
      pending = pending:sub(rest)
      receive(self, json.decode(message))
    end
  end)
  local target = self:call("Target.createTarget", { url = "about:blank" }).targetId
  self.session = self:call("Target.attachToTarget", { targetId = target, flatten = true }).sessionId
  for _, domain in ipairs { "Page", "Runtime", "Log", "Network" } do
    self:call(domain .. ".enable")
  end
  self:resize(1400, 900)
  return self
end

function Browser:resize(width, height)
  self:call(
    "Emulation.setDeviceMetricsOverride",
    { width = width, height = height, deviceScaleFactor = 1, mobile = false }
  )
end

function Browser:open(path)
  self.loaded, self.problems, self.requests = false, {}, {}
  self:call("Page.navigate", { url = "file://" .. path })
  self:await(function()
    return self.loaded
  end)
end

-- The value of a JavaScript expression in the page.
function Browser:evaluate(expression)
  local answer = self:call("Runtime.evaluate", { expression = expression, returnByValue = true, awaitPromise = true })
  assert(not answer.exceptionDetails, json.encode(answer.exceptionDetails))
  return answer.result.value
end

function Browser:stop()
  self.commands:close() -- Chromium ends with its pipe
  while not self.ended do
    uv.run "once"
  end
  for _, handle in ipairs { self.replies, self.clock, self.process } do
    handle:close()
  end
  uv.run "nowait"
end

return Browser
