-- How writing and opening reports grows with the rows. The page's own times are measured where Chromium is installed.
local report = require "lucl.report"
local samples = require "spec.report.samples"
local text = require "lucl.text"
local uv = require "luv"

local SIZES = { 2000, 20000, 200000 }
local ACTIONS = {
  { "page: sort by a column", "document.querySelector('#table th:nth-child(4) button').click()" },
  { "page: filter", "showInTable('A=3 refused'), showInTable('')" },
  { "page: draw every panel again", "show()" },
}
local PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"

local folder = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/lucl-bench-XXXXXX"))
local browser = os.execute "command -v chromium >/dev/null" and require("spec.report.browser").start(folder)
local lines, line_of = { { "rows" } }, {}

local function record(title, figure)
  if not line_of[title] then
    line_of[title] = { title }
    lines[#lines + 1] = line_of[title]
  end
  table.insert(line_of[title], figure)
end

local function time(title, action)
  collectgarbage()
  local began = uv.hrtime()
  action()
  record(title, text.seconds((uv.hrtime() - began) / 1e9))
end

for _, size in ipairs(SIZES) do
  local sweep = samples.large(size)
  table.insert(lines[1], text.count(size))
  for _, ending in ipairs { ".csv", ".json", ".t4.json", ".html" } do
    time("save " .. ending, function()
      report.save(sweep, folder .. "/large" .. ending)
    end)
  end
  record("page: size", text.bytes(assert(uv.fs_stat(folder .. "/large.html")).size))
  if browser then
    time("page: open", function()
      browser:open(folder .. "/large.html")
      browser:evaluate(PAINTED)
    end)
    for _, action in ipairs(ACTIONS) do
      time(action[1], function()
        browser:evaluate(action[2] .. ", " .. PAINTED)
      end)
    end
  end
end

if browser then browser:stop() end
os.execute(("rm -rf '%s'"):format(folder))
print(text.table(lines, "lrrr"))
