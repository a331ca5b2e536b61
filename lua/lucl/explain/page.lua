-- Explanations as one HTML file with no script: each kernel's findings, its roofline, and its source beside its costs.
local files = require "lucl.files"
local findings = require "lucl.explain.findings"
local html = require "lucl.report.html"
local summary = require "lucl.explain.summary"
local tables = require "lucl.tables"
local text = require "lucl.text"

local escape = html.escape

local STYLE = debug.getinfo(1, "S").source:match "^@(.*/)" .. "page.css"
local CONTEXT, LONGEST_GAP = 3, 30 -- lines that are shown around those with a cost, and between two of them
local PLOT = { left = 86, right = 440, top = 12, bottom = 212 }

local KERNEL = [[
<article id="k%d"><header><div><h1>%s</h1><p>%s</p></div></header>
%s
<div class="beside"><section><h2>The launch</h2><p class="time">%s</p><table class="facts">%s</table>
<p class="hint">%s</p></section>
<section><h2>Roofline</h2>%s</section></div>
%s</article>
]]

---The roof and the kernel, on logarithmic axes. A kernel with no FLOPs has its place on the axis of bytes alone.
---@param e lucl.Explanation
---@return string
local function roofline(e)
  if not e.peak_share then return '<p class="hint">No bytes or FLOPs were counted.</p>' end
  if not e.intensity or e.intensity == 0 then
    local roof = e.intensity and text.rate(e.peak.bandwidth, "B/s") or "the peak"
    local bar = '<p>%s%% of %s</p><div class="bar"><i style="width:%.1f%%"></i></div><p class="hint">%s</p>'
    local hint = e.uncounted[1] and "That is a lower bound, since not all was counted."
      or "With only bytes or only FLOPs, a kernel has one roof."
    return bar:format(findings.figure(100 * e.peak_share), roof, math.min(100 * e.peak_share, 100), hint)
  end
  local function log(value)
    return math.log(value, 10)
  end
  local x, y, ridge, top =
    log(e.intensity), log(e.flops / e.time), log(e.peak.flops / e.peak.bandwidth), log(e.peak.flops)
  local left, right = math.floor(math.min(x, ridge) - 0.5), math.ceil(math.max(x, ridge) + 0.5)
  local low, high = math.floor(math.min(y - 0.2, top - (ridge - left))), math.max(y, top) + 0.4
  local function at(across, up)
    return PLOT.left + (PLOT.right - PLOT.left) * (across - left) / (right - left),
      PLOT.bottom - (PLOT.bottom - PLOT.top) * (up - low) / (high - low)
  end
  local parts = {}
  local function add(format, ...)
    table.insert(parts, format:format(...))
  end
  for power = low, high, math.ceil((high - low) / 6) do
    local _, level = at(left, power)
    add('<path class="grid" d="M%d %.1fH%d"/>', PLOT.left, level, PLOT.right)
    local label = text.rate(10 ^ power, "FLOP/s"):gsub("%.0+ ", " ")
    add('<text x="%d" y="%.1f" text-anchor="end">%s</text>', PLOT.left - 6, level + 4, label)
  end
  for power = left, right, math.ceil((right - left) / 7) do
    add('<text x="%.1f" y="%d" text-anchor="middle">%g</text>', at(power, low), PLOT.bottom + 16, 10 ^ power)
  end
  local middle, knee, roof = (PLOT.left + PLOT.right) // 2, at(ridge, top)
  add('<text x="%d" y="%d" text-anchor="middle">FLOPs a distinct byte</text>', middle, PLOT.bottom + 34)
  local _, foot = at(left, top - ridge + left)
  add('<path class="roof" d="M%d %.1fL%.1f %.1fH%d"/>', PLOT.left, foot, knee, roof, PLOT.right)
  local peaks = ("%s, %s"):format(text.rate(e.peak.bandwidth, "B/s"), text.rate(e.peak.flops, "FLOP/s"))
  add('<text class="peaks" x="%d" y="%.1f" text-anchor="end">%s</text>', PLOT.right, roof - 7, peaks)
  local across, up = at(x, y)
  add('<path class="gap" d="M%.1f %.1fV%.1f"/>', across, up, select(2, at(x, math.min(top, top - ridge + x))))
  add('<circle cx="%.1f" cy="%.1f" r="5"/>', across, up)
  add('<text class="share" x="%.1f" y="%.1f">%s%%</text>', across + 9, up + 12, findings.figure(100 * e.peak_share))
  return ('<svg viewBox="0 0 470 252" role="img" aria-label="The roofline">%s</svg>'):format(table.concat(parts))
end

---What stands beside each line, by file.
---@param e lucl.Explanation
---@return table<string, table<integer, string[]|{found: boolean}>>
local function annotations(e)
  local notes = {}
  local function at(place)
    notes[place.file] = notes[place.file] or {}
    notes[place.file][place.line] = notes[place.file][place.line] or {}
    return notes[place.file][place.line]
  end
  at(e)
  for _, finding in ipairs(e.findings) do
    at(finding).found = true
    table.insert(at(finding), ('<div><span class="mark failed">%s</span></div>'):format(finding.kind))
  end
  for _, list in ipairs { e.accesses, e.branches } do
    for _, entry in ipairs(list) do
      local what, amount, cost, excess = summary.entry(entry)
      local class, name = excess >= 1.5 and ' class="high"' or "", entry.text:match "^[%w_]+%f[%[]"
      what = entry.space and name and ("%s of %s"):format(what, escape(name, 24)) or what
      local note = '<div title="%s">%s, %s: <b%s>%s</b></div>'
      table.insert(at(entry), note:format(escape(entry.text, 200), what, amount, class, cost))
    end
  end
  for _, entry in ipairs(e.uncounted) do
    table.insert(at(entry), ('<div><b class="high">not counted:</b> %s</div>'):format(escape(entry.what)))
  end
  return notes
end

---@param lines table<integer, string>
---@param notes table<integer, string[]|{found: boolean}>
---@param anchor string
---@return string
local function listing(lines, notes, anchor)
  local near, rows, last = {}, {}, 0
  for number, line in pairs(lines) do
    if line:find "%S" then last = math.max(last, number) end
  end
  local previous = -math.huge
  for _, number in ipairs(tables.sorted_keys(notes)) do
    local first = number - previous <= LONGEST_GAP and previous or math.max(number - CONTEXT, 1)
    for other = first, math.max(math.min(number + CONTEXT, last), number) do
      near[other] = true
    end
    previous = number
  end
  for _, number in ipairs(tables.sorted_keys(near)) do
    if number > 1 and not near[number - 1] then table.insert(rows, '<div class="line"><i>⋮</i></div>') end
    local note = notes[number] or {}
    local row = '<div class="line%s" id="%s-%d"><i>%d</i><code>%s</code><div class="costs">%s</div></div>'
    local class = note.found and " found" or note[1] and " noted" or ""
    table.insert(rows, row:format(class, anchor, number, number, escape(lines[number] or "", 1000), table.concat(note)))
  end
  return table.concat(rows, "\n")
end

---@param e lucl.Explanation
---@param number integer
---@return string
local function article(e, number)
  local notes, anchors, sections, found, facts = annotations(e), {}, {}, {}, {}
  for i, file in ipairs(tables.sorted_keys(notes)) do
    anchors[file] = ("k%d-%d"):format(number, i)
    local lines = listing(e.sources[file] or {}, notes[file], anchors[file])
    table.insert(
      sections,
      file == e.file and 1 or i,
      ("<section><h2>%s</h2>\n%s</section>\n"):format(escape(file), lines)
    )
  end
  for i, finding in ipairs(e.findings) do
    local message = escape(finding.message):gsub("`(.-)`", "<code>%1</code>")
    local caution = '<p class="caution"><a href="#%s-%d"><b>%s</b></a> %s</p>'
    found[i] = caution:format(anchors[finding.file], finding.line, finding.kind, message)
  end
  for i, fact in ipairs(summary.facts(e, math.maxinteger)) do
    facts[i] = ("<tr><th>%s</th><td>%s</td></tr>"):format(fact[1], escape(fact[2]))
  end
  local note, verdict = e.note and "; " .. e.note or "", found[1] and "" or " No findings."
  local origin = ("%s, on %s%s.%s"):format(summary.launch(e), e.device.name, note, verdict)
  -- stylua: ignore
  return KERNEL:format(number, escape(e.kernel), escape(origin), table.concat(found, "\n"), text.seconds(e.time),
    table.concat(facts), summary.caveat(e), roofline(e), table.concat(sections))
end

---@param explanations lucl.Explanation[]
---@return string
return function(explanations)
  local articles, links = {}, {}
  for i, e in ipairs(explanations) do
    articles[i], links[i] = article(e, i), ('<a href="#k%d">%s</a>'):format(i, escape(e.kernel))
  end
  local parts = { title = escape(explanations[1].kernel .. (links[2] and " and others" or "")) .. ", explained" }
  parts.kernels = (links[2] and "<nav>" .. table.concat(links, " ") .. "</nav>\n" or "") .. table.concat(articles)
  local style = assert(files.read(STYLE))
  return html.page {
    format = "lucl-explanation-html-1",
    body = "<main>\n$kernels</main>\n",
    style = style,
    data = {},
    parts = parts,
  }
end
