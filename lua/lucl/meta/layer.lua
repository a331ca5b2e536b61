---@meta
-- Other programs.

---@class lucl
local cl = {}

---Runs another program, and profiles its OpenCL calls.
---@param command lucl.CommandLine|{sample: integer?, count: boolean?}
---@return lucl.Profile
function cl.profile(command) end

---@class lucl.core
local core = {}

---@param code integer
---@return string? meaning Where its name does not say it
function core.code_meaning(code) end

---Why a driver refused a launch, in the words of `q:run`.
---@param code integer
---@param global integer[]
---@param group integer[]?
---@param required integer[]
---@param most_items integer[] The device's limits, as are the other two named `most`
---@param most_group integer
---@param kernel_group integer
---@param most_memory integer Local memory
---@param memory integer
---@return string? why
function core.why_refused(code, global, group, required, most_items, most_group, kernel_group, most_memory, memory) end

---An idle process that tells which signals went to the whole process group.
---@class lucl.Witness
local Witness = {}

---@param folder string Removed with its files when the witness is closed, or when this process dies
---@param title string What ps shows of it
---@return lucl.Witness
function core.witness(folder, title) end

---Runs a program to its end, and passes signals on to it.
---@param words string[]
---@param environment string[] Each as NAME=VALUE
---@param folder string?
---@param stdio integer[]
---@param ignores_interrupt boolean? By default, whether SIGQUIT is ignored
---@return integer exit_code, integer? signal, number cpu, boolean interrupted
function Witness:run(words, environment, folder, stdio, ignores_interrupt) end

function Witness:close() end

---Starts a thread that writes the standard input to a pipe: what a file has of it, and then more, which it adds there.
---@param saved integer That file's descriptor
---@param has_ended boolean? The file has it all
---@return userdata feeder, integer descriptor To read from
function core.start_feeder(saved, has_ended) end

---Closes the pipe too.
---@param feeder userdata
---@return boolean? has_ended, string? why The file lacks some of what was read
function core.stop_feeder(feeder) end

---@param path string
---@return integer? descriptor It has something to read once any process has opened the file
function core.watch_opens(path) end

---Signals that would end this process take effect only when the result is closed.
---@return table
function core.defer_signals() end
