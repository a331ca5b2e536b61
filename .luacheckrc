std = "lua54"
max_line_length = 120
exclude_files = { "build" }
files["spec"] = { std = "+busted" }
-- Annotation files declare functions without bodies.
files["lua/lucl/meta"] = { unused = false, unused_args = false }
