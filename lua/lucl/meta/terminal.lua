---@meta lucl.terminal
-- Annotations of terminal.c.

local terminal = {}

---Calls `step` until it returns false. Meanwhile Ctrl-C raises "interrupted!" in it, and any error is printed.
---@param step fun(): boolean
function terminal.loop(step) end

---The same function, in whose coroutine Ctrl-C is noticed too.
---@param resumer function coroutine.resume, or what coroutine.wrap returns
---@return function
function terminal.interruptible(resumer) end

---Of standard output, if it is a terminal.
---@return integer? lines
---@return integer? columns
function terminal.size() end

---@class lucl.Editor
---@field read fun(prompt: string): string|false|nil false after Ctrl-C, and nil at the end of input
---@field remember fun(line: string) adds to the history and its file

---Opens GNU Readline, if standard input and output are a terminal.
---@param library string
---@param complete fun(before: string, word: string): string[]? nil asks for file names
---@param history string? a path
---@return lucl.Editor?
---@return string? reason why the library could not be opened
function terminal.editor(library, complete, history) end

return terminal
