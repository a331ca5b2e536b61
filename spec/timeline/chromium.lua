-- Reads a trace with the importer of Chromium's Performance panel, driven over the DevTools pipe.
local json = require "dkjson"
local support = require "spec.support"
local uv = require "luv"

local chromium = {}

local IMPORT = [[(async (text) => {
  const { TraceModel, Handlers } = await import("devtools://devtools/bundled/models/trace/trace.js");
  const model = TraceModel.Model.createWithAllHandlers(), tracks = {};
  await model.parse(JSON.parse(text).traceEvents);
  const parsed = model.parsedTrace(), data = parsed.data ?? parsed;
  for (const thread of Handlers.Threads.threadsInTrace(data))
    tracks[thread.name] = [...thread.tree.roots].map(({ entry }) => ({ name: entry.name, microseconds: entry.dur }));
  return { tracks };
})(%s)]]

-- Returns {tracks = {[name] = {{name, microseconds}...}}}.
function chromium.import(text)
  local to, from, timer, received, running = uv.new_pipe(), uv.new_pipe(), uv.new_timer(), "", true
  local args = { "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-first-run" }
  args[#args + 1], args[#args + 2] = "--remote-debugging-pipe", "--user-data-dir=" .. support.tempdir()
  local process = assert(uv.spawn("chromium", { args = args, stdio = { nil, nil, nil, to, from } }, function()
    running = false
  end))
  from:read_start(function(_, data)
    received = received .. (data or "")
  end)
  uv.update_time()
  timer:start(60000, 0, function()
    process:kill "sigkill"
  end)

  local id = 0
  local function call(method, params, session)
    id = id + 1
    to:write(json.encode { id = id, method = method, params = params, sessionId = session } .. "\0")
    while running do
      uv.run "once"
      for message in received:gmatch "([^%z]*)%z" do
        local reply = json.decode(message)
        if reply.id == id then return assert(reply.result, message) end
      end
    end
    assert(method == "Browser.close", "Chromium ended early")
  end

  local target = call("Target.createTarget", { url = "about:blank" }).targetId
  local session = call("Target.attachToTarget", { targetId = target, flatten = true }).sessionId
  call("Page.navigate", { url = "devtools://devtools/bundled/devtools_app.html" }, session)
  local expression = IMPORT:format(json.encode(text))
  local answer =
    call("Runtime.evaluate", { expression = expression, awaitPromise = true, returnByValue = true }, session)
  call "Browser.close"
  while running do
    uv.run "once"
  end
  for _, handle in ipairs { to, from, timer, process } do
    handle:close()
  end
  uv.run "nowait"
  return assert(answer.result.value, answer.result.description)
end

return chromium
