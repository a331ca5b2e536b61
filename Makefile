# `make` builds and installs nothing. `make demo` and `make test` first install what they lack.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LUADIR ?= $(PREFIX)/share/lua/5.4
LIBDIR ?= $(PREFIX)/lib/lua/5.4

LUA ?= lua5.4
LUA_INCDIR ?= $(patsubst %/lua.h,%,$(firstword $(wildcard \
  $(foreach dir,/usr/include /usr/local/include,$(dir)/lua5.4/lua.h $(dir)/lua/5.4/lua.h $(dir)/lua.h))))
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra $(if $(CI),-Werror)
INCLUDES = -D_GNU_SOURCE $(addprefix -isystem ,$(filter-out /usr/include,$(LUA_INCDIR) $(OPENCL_INCDIR) $(JANSSON_INCDIR)))
# Drivers call back from their own threads, so the module is never unloaded.
LINK = -shared -pthread -Wl,-z,nodelete $(addprefix -L,$(OPENCL_LIBDIR)) -lOpenCL -lm -ldl

ifdef SANITIZE
  BUILD = build/sanitize
  SANITIZERS = -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
  HOST = $(BUILD)/lua
else
  BUILD = build
endif

SOURCES = $(filter-out src/layer/% src/optional/%,$(wildcard src/*.c src/*/*.c))
OBJECTS = $(SOURCES:src/%.c=$(BUILD)/objects/%.o)
MODULE = $(BUILD)/lib/lucl/core.so
LAYER = $(BUILD)/lib/lucl/layer.so
# Modules that are loaded on first use. libpng and libzip are left out where their headers are missing.
FOUND := $(foreach name,png zip,$(shell $(CC) $(CFLAGS) -E -include $(name).h -x c /dev/null >/dev/null 2>&1 && echo lib$(name)))
EXTRAS = $(patsubst %,$(BUILD)/lib/lucl/%.so,terminal jansson $(FOUND))
LINK_terminal = -ldl
LINK_jansson = $(addprefix -L,$(JANSSON_LIBDIR)) -ljansson
LINK_libpng = -lpng
LINK_libzip = -lzip
ROCKSPEC = $(notdir $(wildcard rockspec/*.rockspec))
# The rockspec is the one place that states the version.
VERSION := $(shell sed -n 's/^version = "\(.*\)-.*/\1/p' rockspec/$(ROCKSPEC))
DEFINE_VERSION = -DLUCL_VERSION='"$(VERSION)"'
PEERS = build/peers/ready
PYTHON = build/peers/bin/python

.PHONY: all libraries install uninstall rock clean demo demo-measure demo-memory demo-sweep
all: libraries $(BUILD)/lucl
libraries: $(MODULE) $(EXTRAS) $(LAYER)

$(BUILD)/objects/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -fPIC -fno-plt -fvisibility=hidden -MMD -MP $(INCLUDES) $(WARNINGS) $(CFLAGS) $(SANITIZERS) -c $< -o $@

$(BUILD)/objects/core.o: INCLUDES += $(DEFINE_VERSION)
$(BUILD)/objects/core.o: rockspec/$(ROCKSPEC)

$(MODULE): $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $(OBJECTS) $(LDFLAGS) $(LINK) -o $@

$(EXTRAS): $(BUILD)/lib/lucl/%.so: src/optional/%.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -fPIC -shared -fvisibility=hidden $(INCLUDES) $(WARNINGS) $(CFLAGS) $(SANITIZERS) $< $(LDFLAGS) $(LINK_$*) -o $@

# The layer goes into other programs, so it links only libc and the unwinder. The specs sanitize it through LAYER_FLAGS.
%/layer.so: $(wildcard src/layer/*.[ch]) src/device/quirks.h
	@mkdir -p $(@D)
	$(CC) -std=c11 -fPIC -fvisibility=hidden $(INCLUDES) $(WARNINGS) $(CFLAGS) $(LAYER_FLAGS) $(filter %.c,$^) \
	  $(LDFLAGS) -shared -pthread -Wl,-z,nodelete -o $@

# The interpreter and the command, set to use this checkout.
$(BUILD)/lucl: tools/in-checkout.sh $(HOST)
	@mkdir -p $(@D)
	@sed 's|@BUILD@|$(BUILD)|; s|@LUA@|$(if $(HOST),"$$root/$(HOST)",$(LUA))|; s|@SCRIPT@||' $< > $(BUILD)/with-lucl
	@sed 's|@BUILD@|$(BUILD)|; s|@LUA@|$(if $(HOST),"$$root/$(HOST)",$(LUA))|; s|@SCRIPT@|"$$root/bin/lucl"|' $< > $@
	@chmod +x $@ $(BUILD)/with-lucl

install: libraries
	mkdir -p "$(DESTDIR)$(BINDIR)" "$(DESTDIR)$(LUADIR)/lucl/docs" "$(DESTDIR)$(LIBDIR)/lucl"
	cp -R lua/lucl "$(DESTDIR)$(LUADIR)/"
	cp docs/*.md "$(DESTDIR)$(LUADIR)/lucl/docs/"
	install -m 755 $(MODULE) $(EXTRAS) $(LAYER) "$(DESTDIR)$(LIBDIR)/lucl/"
	install -m 755 bin/lucl "$(DESTDIR)$(BINDIR)/lucl"

uninstall:
	rm -rf "$(DESTDIR)$(LUADIR)/lucl" "$(DESTDIR)$(LIBDIR)/lucl" "$(DESTDIR)$(BINDIR)/lucl"

# Packs the last commit as a source rock, beside a rockspec that names this repository.
rock:
	@mkdir -p build/rock
	sed 's|"git+file://\."|"git+file://$(CURDIR)"|' rockspec/$(ROCKSPEC) > build/rock/$(ROCKSPEC)
	cd build/rock && luarocks --lua-version 5.4 pack $(ROCKSPEC)

demo:
	@tools/setup run
	@$(MAKE) --no-print-directory -s all
	@build/lucl examples/demo.lua build/demo.html

demo-measure: all
	$(BUILD)/lucl examples/timing/slow_first_read.lua
	$(BUILD)/lucl examples/timing/printf.lua

demo-memory: all
	$(BUILD)/lucl examples/memory/blur.lua examples/photo.png build/blur.png
	$(BUILD)/lucl examples/memory/nbody.lua

demo-sweep: all
	$(BUILD)/lucl sweep examples/sweeps/sgemm.lua --only n=256 --count 12

clean:
	rm -rf build

$(PEERS):
	tools/setup peers
	python3 -m venv build/peers
	$(PYTHON) -m pip install --quiet numpy pyopencl mako kernel-tuner jsonschema
	touch $@

-include $(OBJECTS:.o=.d)
include make/test.mk make/lint.mk make/bench.mk
