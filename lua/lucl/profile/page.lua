-- A profile as one HTML file that needs nothing else. The facts are markup, and page.js draws the timeline.
local files = require "lucl.files"
local html = require "lucl.report.html"
local summary = require "lucl.profile.summary"
local text = require "lucl.text"

local page = {}

local SCRIPT = debug.getinfo(1, "S").source:match "^@(.*/)" .. "page.js"
local MOST_SLICES, MOST_TRACKS, MOST_ROWS = 100000, 32, 200
local TRACKS = { build = "builds", failure = "failed calls", driver = "slow calls", wait = "host waits" }

local STYLE = [[
canvas { display: block; width: 100%; cursor: grab; touch-action: pan-y; }
.card:first-child b { color: inherit; }
.card { flex-basis: 200px; }
.caution { white-space: pre-wrap; }
.mistake { border-color: var(--failed); }
.mistake b { color: var(--failed); }
.caution code { display: block; }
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
$sections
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
  local function add(track_name, kind, name, started, ended, where)
    if not tracks[track_name] then
      tracks[track_name] = {}
      table.insert(data.tracks, { name = track_name, slices = tracks[track_name] })
    end
    local slices, labels = tracks[track_name], label_numbers[kind] or {}
    label_numbers[kind] = labels
    local key = where and name .. "\0" .. where or name
    if not labels[key] then
      labels[key] = #data.labels
      table.insert(data.labels, { kind = kind, name = text.printable(name, 200), where = where })
    end
    local last = #slices - 3
    if last > 0 and started >= slices[last] and ended - slices[last] < grain then
      slices[last + 1] = math.max(slices[last + 1], ended - slices[last])
      slices[last + 3] = slices[last + 3] + 1
    else
      table.move({ started, ended - started, labels[key], 1 }, 1, 4, #slices + 1, slices)
    end
  end
  local logs, _, places = profile:logs()
  for i = #logs, 2, -1 do
    for _, name, kind, _, started, ended, _, _, _, _, _, _, place in logs[i].next, logs[i], 0 do
      add(TRACKS[kind], kind, name, started, ended, place and places[place].where)
    end
  end
  for _, kernel in ipairs(profile.by_kernel) do
    for _, range in ipairs(kernel.ranges) do
      local first = range.first or {}
      local began = first.delay and first.started - math.floor(first.delay * 1e9)
      if began then add("first launches", "build", "preparing " .. kernel.name, began, first.started, range.where) end
    end
  end
  local names = {}
  for queue in ipairs(profile.queues) do
    names[queue] = queue <= MOST_TRACKS and "queue " .. queue or "other queues"
  end
  for _, name, kind, queue, _, _, started, ended, _, _, _, _, place in profile:each() do
    if started then add(names[queue], kind, name, started, ended, place and places[place].where) end
  end
  return data
end

---@param title string
---@param shown lucl.profile.Table
---@return string
local function section(title, shown)
  return shown.table[2] and ("<section><h2>%s</h2>%s</section>\n"):format(title, html.tabulate(shown)) or ""
end

---@param profile lucl.Profile
---@return string
local function sections(profile)
  local builds = { { "call", "at", "took", "where", "options", "error" } }
  for i, build in ipairs(profile.builds) do
    local at = text.seconds(build.started * 1e-9)
    builds[i + 1] = { build.call, at, text.seconds(build.duration), build.where, build.options, build.error }
  end
  local failures = { { "call", "at", "where", "error", "kernel", "cause" } }
  for i, failure in ipairs(profile.failures) do
    local at = text.seconds(failure.at * 1e-9)
    failures[i + 1] = { failure.call, at, failure.where, failure.name, failure.kernel, failure.cause }
  end
  return section("Commands", summary.commands(profile, MOST_ROWS))
    .. section("Kernels", summary.kernels(profile, MOST_ROWS))
    .. section("Calls that blocked or were slow", summary.calls(profile, MOST_ROWS))
    .. section("Builds", summary.trim(builds, "lrrlll", MOST_ROWS))
    .. section("Calls that returned an error", summary.trim(failures, "lrllll", MOST_ROWS))
end

---@param profile lucl.Profile
---@return string
function page.render(profile)
  local findings, cards = {}, {}
  for i, finding in ipairs(profile.findings) do
    local message = html.escape(finding.message):gsub("\n(.+)", "<code>%1</code>")
    findings[i] = ('<p class="caution%s"><b>%s</b> %s</p>'):format(
      finding.mistake and " mistake" or "",
      finding.kind,
      message
    )
  end
  for _, note in ipairs(summary.remarks(profile)) do
    table.insert(findings, ('<p class="caution">Note: %s.</p>'):format(html.escape(note)))
  end
  for i, total in ipairs(summary.totals(profile)) do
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
    sections = sections(profile),
    script = assert(files.read(SCRIPT)),
  }
  local data = timeline_data(profile, grain)
  return html.page { format = "lucl-profile-html-1", body = BODY, style = STYLE, data = data, parts = parts }
end

return page
