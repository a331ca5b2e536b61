-- Runs busted in this interpreter, whichever Lua the `busted` command would choose.
table.insert(arg, 1, "--output=spec/output.lua")
table.insert(arg, 1, "--helper=spec/lacks.lua")
require "busted.runner" { standalone = false }
