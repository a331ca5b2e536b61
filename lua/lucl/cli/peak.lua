-- lucl peak
local cl = require "lucl"
local json = require "lucl.json"

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:argument("device", "gpu, cpu, an index, or part of a name; the default device without one"):args "?"
    parser:flag("--all", "Measure every device that matches, or every device")
    parser:flag("--json", "Print JSON: rates per second, times in seconds")
  end,

  run = function(options)
    local devices = options.all and cl.devices(options.device) or {}
    local peaks = {}
    if #devices == 0 then devices[1] = cl.device(options.device) end
    for i, device in ipairs(devices) do
      peaks[i] = cl.queue(device):peak()
      if not options.json then print(peaks[i]) end
    end
    if options.json then
      local members = { { "format", "lucl-peak" }, { "version", 1 }, { "peaks", peaks, each = json.object } }
      io.write(json.document(members))
    end
  end,
}
