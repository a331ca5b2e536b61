-- A profile as one HTML file that needs nothing else. The facts are markup, and page.js draws the timeline.
local files = require "lucl.files"
local html = require "lucl.report.html"
local text = require "lucl.text"

local page = {}

local SCRIPT = debug.getinfo(1, "S").source:match "^@(.*/)" .. "page.js"
local MOST_SLICES, MOST_TRACKS, MOST_ROWS = 100000, 32, 200

local STYLE = [[
canvas { display: block; width: 100%; cursor: grab; touch-action: pan-y; }
.card:first-child b { color: inherit; }
.card { flex-basis: 140px; }
]]

local BODY = [[
<header><div><h1>$title</h1><p>$outcome</p></div></header>
<main>
<div id="findings">$findings</div>
<div class="cards">$cards</div>
<section id="timeline">
<div class="title"><h2>Timeline</h2><div class="controls">
<button id="in">Zoom in</button><button id="out">Zoom out</button><button id="all">Whole run</button></div></div>
<p class="hint">On a queue, kernels are blue and transfers orange. Scroll to zoom, and drag to move. $joined</p>
<noscript><p>The timeline needs JavaScript.</p></noscript>
<canvas role="img" aria-label="The host's calls and each queue's commands over time"></canvas>
<p class="hint" id="pointed">Point at a bar to see what it is.</p>
</section>
<section id="commands"><h2>Commands</h2>$commands</section>
$calls
</main>
<script type="application/json" id="data">$data</script>
<script>
"use strict";
$script</script>
]]

---A track's slices are a flat list of start, duration, label and count. Given a `grain`, short neighbours are joined.
---@param profile lucl.Profile
---@param grain number Nanoseconds
---@return table
local function timeline_data(profile, grain)
  local data, label_numbers, tracks = { labels = {}, tracks = {}, wall = profile.wall * 1e9 }, {}, {}
  local function add(track_name, kind, name, started, ended)
    if not tracks[track_name] then
      tracks[track_name] = {}
      table.insert(data.tracks, { name = track_name, slices = tracks[track_name] })
    end
    local slices, labels = tracks[track_name], label_numbers[kind] or {}
    label_numbers[kind] = labels
    if not labels[name] then
      labels[name] = #data.labels
      table.insert(data.labels, { kind = kind, name = text.printable(name, 200) })
    end
    local last = #slices - 3
    if last > 0 and started >= slices[last] and ended - slices[last] < grain then
      slices[last + 1] = math.max(slices[last + 1], ended - slices[last])
      slices[last + 3] = slices[last + 3] + 1
    else
      table.move({ started, ended - started, labels[name], 1 }, 1, 4, #slices + 1, slices)
    end
  end
  for _, build in ipairs(profile.builds) do
    add("builds", "build", build.call, build.started, build.ended)
  end
  for _, failure in ipairs(profile.failures) do
    add("failed calls", "failure", failure.call .. ": " .. failure.name, failure.at, failure.at)
  end
  for _, wait in ipairs(profile.waits) do
    add("host waits", "wait", wait.name, wait.started, wait.ended)
  end
  local names = {}
  for queue in ipairs(profile.queues) do
    names[queue] = queue <= MOST_TRACKS and "queue " .. queue or "other queues"
  end
  for _, name, kind, queue, _, _, started, ended in profile:each() do
    if started then add(names[queue], kind, name, started, ended) end
  end
  return data
end

---@param title string
---@param rows any[][] Under a header
---@param align string
---@return string
local function section(title, rows, align)
  if not rows[2] then return "" end
  local shown = table.move(rows, 1, MOST_ROWS + 1, 1, {})
  if #shown < #rows then table.insert(shown, { ("… and %s more"):format(text.count(#rows - #shown)) }) end
  return ("<section><h2>%s</h2>%s</section>\n"):format(title, html.tabulate { table = shown, align = align })
end

---@param profile lucl.Profile
---@return string
local function calls(profile)
  local builds = { { "call", "at", "took", "options", "error" } }
  for i, build in ipairs(profile.builds) do
    local at, options = text.seconds(build.started * 1e-9), text.printable(build.options, 200)
    builds[i + 1] = { build.call, at, text.seconds(build.duration), options, build.error or "" }
  end
  local failures = { { "call", "at", "error", "kernel" } }
  for i, failure in ipairs(profile.failures) do
    failures[i + 1] = { failure.call, text.seconds(failure.at * 1e-9), failure.name, failure.kernel or "" }
  end
  return section("Builds", builds, "lrrll") .. section("Calls that returned an error", failures, "lrll")
end

---@param profile lucl.Profile
---@return string
function page.render(profile)
  local findings, cards = {}, {}
  for i, finding in ipairs(profile.findings) do
    findings[i] = ('<p class="caution"><b>%s</b> %s</p>'):format(finding.kind, html.escape(finding.message))
  end
  for _, note in ipairs(profile.notes) do
    table.insert(findings, ('<p class="caution">Note: %s.</p>'):format(html.escape(note)))
  end
  for i, total in ipairs(profile:totals()) do
    cards[i] = ('<div class="card"><span>%s</span><b>%s</b><span>%s</span></div>'):format(table.unpack(total))
  end
  local is_large = #profile.commands + #profile.waits + #profile.failures > MOST_SLICES
  local grain = is_large and 4e9 * profile.wall / MOST_SLICES or 0
  local outcome = ("It %s%s."):format(profile:outcome(), profile.queues[1] and ", on " .. profile:devices() or "")
  local parts = {
    title = html.escape(profile.command, 200),
    outcome = html.escape(outcome) .. (profile.findings[1] and "" or " No findings."),
    findings = table.concat(findings, "\n"),
    cards = table.concat(cards, "\n"),
    joined = is_large and ("Commands within %s are joined."):format(text.seconds(grain * 1e-9)) or "",
    commands = html.tabulate { table = profile:rows(MOST_ROWS), align = "lrrrrrrr" },
    calls = calls(profile),
    script = assert(files.read(SCRIPT)),
  }
  local data = timeline_data(profile, grain)
  return html.page { format = "lucl-profile-html-1", body = BODY, style = STYLE, data = data, parts = parts }
end

return page
