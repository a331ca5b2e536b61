-- One small sweep, in each format that lucl reads.
local journal = require "lucl.results.journal"
local report = require "lucl.report"
local results = require "lucl.results"

local samples = {}

samples.plain = [[
TILE,mode,scale,fast,time_ms
16,row,0.5,true,3.875
16,by column,1.5,false,1234.5
32,row,0.5,true,
1024,row,1.5,true,0.25
]]

function samples.rows()
  local function row(tile, mode, scale, fast, median)
    local params = { TILE = tile, mode = mode, scale = scale, fast = fast }
    return { params = params, status = median and "ok" or "launch", median = median }
  end
  return {
    row(16, "row", 0.5, true, 3.875e-3),
    row(16, "by column", 1.5, false, 1.2345),
    row(32, "row", 0.5, true, nil),
    row(1024, "row", 1.5, true, 0.25e-3),
  }
end

samples.cache = [[
{"device_name": "A card", "kernel_name": "copy", "tune_params_keys": ["TILE", "mode", "scale", "fast"], "cache": {
"a": {"TILE": 16, "mode": "row", "scale": 0.5, "fast": true, "time": 3.875, "times": [3.75, 4], "compile_time": 500},
"b": {"TILE": 16, "mode": "by column", "scale": 1.5, "fast": false, "time": 1234.5, "GB/s": NaN},
"c": {"TILE": 32, "mode": "row", "scale": 0.5, "fast": true, "time": "RuntimeFailedConfig"},
"d": {"TILE": 64, "mode": "row", "scale": 0.5, "fast": true, "__error__": "InvalidConfig"},
"e": {"TILE": 1024, "mode": "row", "scale": 1.5, "fast": true, "time": 0.25}}
}]]

samples.t4 = [[
{"schema_version": "1.0.0", "metadata": {"timeunit": "miliseconds"}, "results": [
{"configuration": {"TILE": 16, "mode": "row", "scale": 0.5, "fast": true}, "invalidity": "correct",
 "measurements": [{"name": "power", "value": 9, "unit": "W"}, {"name": "time", "value": 3.875, "unit": ""}]},
{"configuration": {"TILE": 16, "mode": "by column", "scale": 1.5, "fast": false}, "invalidity": "correct",
 "times": {"runtimes": [1300, 1234.5, 1200]}},
{"configuration": {"TILE": 32, "mode": "row", "scale": 0.5, "fast": true}, "invalidity": "runtime",
 "measurements": [{"name": "time", "value": "RuntimeFailedConfig", "unit": ""}]},
{"configuration": {"TILE": 64, "mode": "row", "scale": 0.5, "fast": true}, "invalidity": "constraints"},
{"configuration": {"TILE": 1024, "mode": "row", "scale": 1.5, "fast": true}, "invalidity": "correct",
 "measurements": [{"name": "TotalDuration", "value": 250, "unit": "Microseconds"}]}
]}]]

function samples.journal(rows, header)
  header = header or { params = { "TILE", "mode", "scale", "fast" }, axes = {} }
  header.type, header.devices = "sweep", header.devices or { { name = "A card" } }
  local lines = { journal.HEADER, journal.encode(header) }
  for position, row in ipairs(rows) do
    row.type, row.key, row.device = "row", tostring(position), row.device or 1
    lines[#lines + 1] = journal.encode(row)
  end
  return table.concat(lines)
end

function samples.all()
  local all =
    { plain = samples.plain, cache = samples.cache, t4 = samples.t4, journal = samples.journal(samples.rows()) }
  for _, format in ipairs { "csv", "json", "t4" } do
    all["lucl's " .. format] = report.render(results.new { rows = samples.rows() }, format)
  end
  return all
end

return samples
