-- A LuaRocks configuration for a machine whose Lua libraries come from the system's packages:
--   LUAROCKS_CONFIG=rockspec/offline.lua luarocks --lua-version 5.4 make
rocks_provided = { argparse = "0.7.1-1", luv = "1.44.2-0" }
rocks_servers = {}
