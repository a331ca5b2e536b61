-- Results as one HTML file that needs nothing else. The facts are markup, and the scripts in page/ draw the rest.
local columns_of = require "lucl.report.columns"
local content = require "lucl.report.content"
local files = require "lucl.files"
local json = require "lucl.json"
local markup = require "lucl.report.markup"
local page_data = require "lucl.report.page_data"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local row_tables = require "lucl.report.row_tables"
local tables = require "lucl.tables"
local text = require "lucl.text"

local html = {}

local FOLDER = debug.getinfo(1, "S").source:match "^@(.*/)" .. "page/"
local SCRIPTS = { "common", "plot", "ranking", "parameters", "trends", "variants", "front", "samples", "table", "main" }
local CAUSES = 50
local EXAMPLES = 5

local FRAME = [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="$format">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>$title</title>
<style>
$style</style>
</head>
<body>
$body</body>
</html>
]]

local BODY = [[
<header><div><h1>$title</h1><p>$tally</p><p>$conditions</p></div><div id="chooser"></div></header>
<main>
$cautions
<noscript><p class="caution">The charts and the full table need JavaScript.</p></noscript>
<div id="top"></div>
$winners
<div id="panels"></div>
$failures
<section id="origin"><h2>Origin</h2>$origin</section>
</main>
<script type="application/json" id="data">$data</script>
<script>
/*
$licence*/
$library
</script>
<script>
"use strict";
$scripts</script>
]]

local CAUSE = [[
<details><summary><b>%s</b> <span class="mark failed">%s</span> %s</summary><ul>%s</ul><pre>
%s</pre></details>
]]

local escape = markup.escape

---@param name string
---@return string
local function asset(name)
  return assert(files.read(FOLDER .. name))
end

---@param block lucl.report.Block
---@return string
local function tabulate(block)
  local lines = {}
  for number, row in ipairs(block.table) do
    local tag, cells = number == 1 and "th" or "td", {}
    for column, cell in ipairs(row) do
      local class = block.align:sub(column, column) == "r" and "" or ' class="words"'
      cells[column] = ("<%s%s>%s</%s>"):format(tag, class, escape(cell), tag)
    end
    if table.concat(row) ~= "" then table.insert(lines, "<tr>" .. table.concat(cells) .. "</tr>\n") end
  end
  return '<div class="scroll"><table>\n' .. table.concat(lines) .. "</table></div>"
end

---@param sweep lucl.Results
---@param columns lucl.report.Columns
---@return string
local function winners(sweep, columns)
  if sweep.benches then
    return '<section id="benches"><h2>Times</h2>' .. tabulate(row_tables.benches(sweep, columns)) .. "</section>"
  end
  if not sweep.best then return "" end
  local best = tabulate(row_tables.winners(sweep, columns))
  local section = '<section id="winners"><h2>Every winner</h2>' .. best .. "</section>"
  return (sweep.groups[2] or sweep.ruled_out) and section or "<noscript>" .. section .. "</noscript>"
end

---@param sweep lucl.Results
---@param failure {status: string, rows: lucl.Row[]}
---@return string
local function cause(sweep, failure)
  local rows, examples = failure.rows, {}
  for i = 1, math.min(#rows, EXAMPLES) do
    examples[i] = "<li>" .. escape(phrases.point(sweep, rows[i])) .. "</li>"
  end
  if #rows > EXAMPLES then table.insert(examples, ("<li>… and %s more</li>"):format(text.count(#rows - EXAMPLES))) end
  local summary, message = escape(phrases.cause(rows[1])), escape(rows[1].message or "", page_data.MESSAGE_LENGTH)
  return CAUSE:format(text.count(#rows), failure.status, summary, table.concat(examples), message)
end

---@param sweep lucl.Results
---@return string
local function failures(sweep)
  local causes, parts = results.failures(sweep), {}
  if not causes[1] then return "" end
  for i = 1, math.min(#causes, CAUSES) do
    parts[i] = cause(sweep, causes[i])
  end
  if #causes > CAUSES then
    parts[#parts + 1] = ("<p>… and %s, which the table shows.</p>"):format(
      text.plural(#causes - CAUSES, "rarer cause")
    )
  end
  return '<section id="failures"><h2>Failures by cause</h2>\n' .. table.concat(parts) .. "</section>"
end

---A whole page. Each `$name` in `body` stands for the markup `parts[name]`, and `$data` for `data` as JSON.
---@param page {format: string, body: string, style: string?, data: table, parts: table<string, string>}
---@return string
function html.page(page)
  -- Only a "<" can end a script element early, and in JSON it stands only inside strings.
  local data = json.encode(page.data):gsub("<", "\\u003c")
  local filled = FRAME:gsub("%$(%l+)", {
    format = page.format,
    title = page.parts.title,
    style = asset "page.css" .. (page.style or ""),
    body = page.body:gsub("%$(%l+)", tables.copy(page.parts, { data = data })),
  })
  return filled
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function html.render(sweep, options)
  local cautions, scripts, columns = {}, {}, columns_of(sweep, options)
  for i, caution in ipairs(content.cautions(sweep)) do
    cautions[i] = '<p class="caution">' .. escape(caution) .. "</p>"
  end
  for i, name in ipairs(SCRIPTS) do
    scripts[i] = asset(name .. ".js")
  end
  local parts = {
    title = escape(content.title(sweep)),
    tally = sweep.benches and "" or escape(content.tally(sweep)),
    conditions = escape(table.concat(content.conditions(sweep), " ")),
    cautions = table.concat(cautions, "\n"),
    winners = winners(sweep, columns),
    failures = failures(sweep),
    origin = tabulate(content.origin(sweep)),
    licence = asset "vendor/LICENSE",
    library = asset "vendor/chart.min.js",
    scripts = table.concat(scripts, "\n"),
  }
  local data = page_data.of(sweep, columns, options)
  return html.page { format = "lucl-html-1", body = BODY, data = data, parts = parts }
end

-- For the page of a profile.
html.escape = escape
html.tabulate = tabulate

return html
