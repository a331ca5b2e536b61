std = "lua54"
max_line_length = 120
exclude_files = { "build" }
files["rockspec/offline.lua"] = { globals = { "rocks_provided", "rocks_servers" } }
files["spec"] = { std = "+busted" }
-- Annotation files declare functions without bodies.
files["lua/lucl/meta"] = { unused = false, unused_args = false }
