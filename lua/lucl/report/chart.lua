-- Draws series of points as SVG, for print: on white, with no script, and told apart by shape as well as colour.
local figures = require "lucl.report.figures"
local markup = require "lucl.report.markup"
local tables = require "lucl.tables"

---@class lucl.chart.Point
---@field x number
---@field y number
---@field interval lucl.Interval? Of y
---@field note string Shown on hovering

---@class lucl.chart.Series
---@field label string
---@field points lucl.chart.Point[]
---@field backdrop boolean? Grey
---@field joined boolean?

---@class lucl.chart.Axis
---@field title string
---@field show fun(value: number): string
---@field ticks number[]? Round numbers by default

local PLOT = { left = 120, right = 620, top = 56, bottom = 356 }
local CHARACTER = 7 -- a generous width, for 12 px
local CENTRED = ' text-anchor="middle"'
-- Okabe and Ito's colours, which people with any common colour blindness can tell apart.
local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000" }
local MARKERS = {
  "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  "m-3.5-3.5h7v7h-7z",
  "m0-5l4.5 8h-9z",
  "m0-5l5 5l-5 5l-5-5z",
  "m0 5l4.5-8h-9z",
}

---@param low number
---@param high number
---@return number[]
local function decade_ticks(low, high)
  local decades, ticks = math.log(high / low, 10), {}
  local steps
  for _, choice in ipairs(figures.LOGARITHMIC.steps) do
    steps = steps or decades > choice[1] and choice[2]
  end
  for power = math.floor(math.log(low, 10)), math.log(high, 10), math.ceil(decades / figures.LOGARITHMIC.decades) do
    for _, step in ipairs(steps) do
      local value = step * 10.0 ^ power
      if value >= low and value <= high then table.insert(ticks, value) end
    end
  end
  return ticks
end

---@param low number
---@param high number
---@return number[]
local function even_ticks(low, high)
  local unit = 10 ^ math.floor(math.log((high - low) / 4, 10))
  local units = (high - low) / 4 / unit
  local step, ticks = unit * (units >= 5 and 5 or units >= 2 and 2 or 1), {}
  for multiple = math.ceil(low / step), high / step do
    table.insert(ticks, multiple * step)
  end
  return ticks
end

---Logarithmic where the values are positive and far apart.
---@param values number[]
---@param from number
---@param to number
---@return fun(value: number): number position Kept within the plot
---@return number[] ticks
local function scale(values, from, to)
  local low, high = values[1] or 0, values[1] or 1
  for _, value in ipairs(values) do
    low, high = math.min(low, value), math.max(high, value)
  end
  local logarithmic = low > 0 and high / low >= figures.LOGARITHMIC.ratio
  local function place(value)
    return logarithmic and math.log(math.max(value, 1e-300)) or value + 0.0
  end
  local margin = 0.05 * (place(high) - place(low))
  if margin <= 1e-9 * math.abs(place(high)) then margin = high == 0 and 1 or 0.1 * math.abs(place(high)) end
  local first, last = place(low) - margin, place(high) + margin
  local function position(value)
    return from + (to - from) * math.max(0, math.min(1, (place(value) - first) / (last - first)))
  end
  return position, logarithmic and decade_ticks(math.exp(first), math.exp(last)) or even_ticks(first, last)
end

---@class lucl.chart.Figure
---@field title string
---@field subtitle string
---@field series lucl.chart.Series[]
---@field x lucl.chart.Axis
---@field y lucl.chart.Axis
---@field footnotes string[]?

---@class lucl.chart.Canvas
---@field parts string[]
---@field width integer
local Canvas = {}
Canvas.__index = Canvas

---@param format string
---@param ... any
function Canvas:add(format, ...)
  table.insert(self.parts, format:format(...))
end

---Text that starts at `x` widens the picture as it needs to.
---@param x number
---@param y number
---@param words string
---@param length integer At which it is cut
---@param attributes string?
function Canvas:label(x, y, words, length, attributes)
  self:add('<text x="%.1f" y="%.1f"%s>%s</text>', x, y, attributes or "", markup.escape(words, length))
  if attributes and attributes:find "anchor" then return end
  self.width = math.max(self.width, math.ceil(x + CHARACTER * math.min(#words, length)) + 16)
end

---@param figure lucl.chart.Figure
---@return fun(x: number): number
---@return fun(y: number): number
function Canvas:axes(figure)
  local xs, ys = tables.copy(figure.x.ticks or {}), {}
  for _, line in ipairs(figure.series) do
    for _, point in ipairs(line.points) do
      table.insert(xs, point.x)
      table.insert(ys, point.y)
    end
  end
  local x_of, x_ticks = scale(xs, PLOT.left, PLOT.right)
  local y_of, y_ticks = scale(ys, PLOT.bottom, PLOT.top)
  for _, tick in ipairs(ys[1] and y_ticks or {}) do
    self:add('<path d="M%d %.1fH%d" stroke="#e3e3e3"/>', PLOT.left, y_of(tick), PLOT.right)
    self:label(PLOT.left - 8, y_of(tick) + 4, figure.y.show(tick), 16, ' text-anchor="end"')
  end
  local free_from = -math.huge
  for _, tick in ipairs(figure.x.ticks or x_ticks) do
    local words = figure.x.show(tick)
    local half = CHARACTER * math.min(#words, 16) / 2
    self:add('<path d="M%.1f %dv5" stroke="#555"/>', x_of(tick), PLOT.bottom)
    if x_of(tick) - half >= free_from then
      self:label(x_of(tick), PLOT.bottom + 19, words, 16, CENTRED)
      free_from = x_of(tick) + half + 10
    end
  end
  self:add('<path d="M%d %dV%dH%d" fill="none" stroke="#555"/>', PLOT.left, PLOT.top, PLOT.bottom, PLOT.right)
  self:label((PLOT.left + PLOT.right) / 2, PLOT.bottom + 40, figure.x.title, 60, CENTRED)
  self:label(-(PLOT.top + PLOT.bottom) / 2, 20, figure.y.title, 40, CENTRED .. ' transform="rotate(-90)"')
  return x_of, y_of
end

---The end of an interval's bar. One that leaves the plot has none.
---@param y number
---@return string
local function cap(y)
  return y > PLOT.top and y < PLOT.bottom and "m-3 0h6m-3 0" or ""
end

---@param line lucl.chart.Series
---@param style integer From 0
---@param legend number Where its key stands, from the top
---@param x_of fun(x: number): number
---@param y_of fun(y: number): number
function Canvas:series(line, style, legend, x_of, y_of)
  local colour, marker = COLOURS[style % #COLOURS + 1], MARKERS[style % #MARKERS + 1]
  if line.backdrop then
    colour, marker = "#b8b8b8", "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0"
  end
  self:add('<g class="series" fill="%s">', colour)
  local corners = {}
  for position, point in ipairs(line.points) do
    local x, y = x_of(point.x), y_of(point.y)
    corners[position] = ("%.1f,%.1f"):format(x, y)
    if point.interval then
      local low, high = y_of(point.interval[1]), y_of(point.interval[2])
      self:add('<path d="M%.1f %.1f%sV%.1f%s" fill="none" stroke="%s"/>', x, low, cap(low), high, cap(high), colour)
    end
    self:add('<path d="M%.1f %.1f%s"><title>%s</title></path>', x, y, marker, markup.escape(point.note))
  end
  if line.joined then
    local stroke = ('fill="none" stroke="%s" stroke-width="1.8" pointer-events="none"'):format(colour)
    self:add('<polyline points="%s" %s/>', table.concat(corners, " "), stroke)
    self:add('<path d="M%d %dh24" %s/>', PLOT.right + 16, legend, stroke)
  end
  self:add('<path d="M%d %d%s"/></g>', PLOT.right + 28, legend, marker)
  self:label(PLOT.right + 46, legend + 4, line.label, 32)
end

local DOCUMENT = [[
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" role="img"
  font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#222" data-format="lucl-svg-1">
<title>%s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s
</svg>
]]

---@param figure lucl.chart.Figure
---@return string
return function(figure)
  local canvas = setmetatable({ parts = {}, width = PLOT.right + 24 }, Canvas)
  canvas:label(16, 24, figure.title, 80, ' font-size="14" font-weight="bold"')
  canvas:label(16, 42, figure.subtitle, 110, ' fill="#555"')
  local x_of, y_of = canvas:axes(figure)
  local style, height = 0, PLOT.bottom + 54
  for i, line in ipairs(figure.series) do
    canvas:series(line, style, PLOT.top + 20 * i - 12, x_of, y_of)
    if not line.backdrop then style = style + 1 end
  end
  for _, footnote in ipairs(figure.footnotes or {}) do
    canvas:label(16, height + 6, footnote, 160, ' fill="#555"')
    height = height + 18
  end
  local width = canvas.width
  return DOCUMENT:format(width, height, width, height, markup.escape(figure.title), table.concat(canvas.parts, "\n"))
end
