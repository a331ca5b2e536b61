rockspec_format = "3.0"
package = "lucl"
version = "0.3.0-1"

-- `luarocks make` builds the folder it is run in. `make rock` writes a copy of this file with a full URL.
source = { url = "git+file://." }

description = {
  summary = "OpenCL for Lua 5.4: run, time and tune kernels",
  detailed = [[
    Builds and launches OpenCL kernels with arguments checked against their signatures, times them with
    confidence intervals, and sweeps their parameters in isolated workers. The `lucl` command also profiles
    and tunes any other OpenCL program, unchanged.

    Three more system libraries are optional: libpng for pictures and libzip for .npz files (their headers must be
    there at the build), and GNU Readline for completion and history in the REPL.
  ]],
  license = "MIT",
  labels = { "opencl", "gpu", "benchmark" },
}

supported_platforms = { "linux" }

dependencies = {
  "lua >= 5.4, < 5.5",
  "argparse >= 0.7",
  "luv >= 1.44",
}

external_dependencies = {
  OPENCL = { header = "CL/cl.h", library = "OpenCL" },
  JANSSON = { header = "jansson.h", library = "jansson" },
}

build = {
  type = "make",
  -- A folder of its own, so that a checkout's objects are never mixed with those made with LuaRocks' flags.
  build_target = "libraries",
  variables = {
    BUILD = "build/luarocks",
    CFLAGS = "$(CFLAGS)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    OPENCL_INCDIR = "$(OPENCL_INCDIR)",
    OPENCL_LIBDIR = "$(OPENCL_LIBDIR)",
    JANSSON_INCDIR = "$(JANSSON_INCDIR)",
    JANSSON_LIBDIR = "$(JANSSON_LIBDIR)",
  },
  install_variables = {
    BINDIR = "$(BINDIR)",
    LIBDIR = "$(LIBDIR)",
    LUADIR = "$(LUADIR)",
  },
  copy_directories = { "docs", "examples" },
}
