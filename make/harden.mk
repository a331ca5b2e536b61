# The faulty driver, the long random test, packed rocks, the specs of installing, and the benchmark of scale.

.PHONY: rock uninstall spec-install spec-random bench-scale
FAULTY = $(BUILD)/lib/faulty.so
BENCHES += bench-scale
ROCKSPEC = $(notdir $(wildcard rockspec/*.rockspec))
CALLS ?= 1000000
SEED ?= 1

# Never sanitized: it reads more arguments than most calls have.
$(FAULTY): $(wildcard spec/faults/*.[ch])
	@mkdir -p $(@D)
	$(CC) -std=c11 -fPIC -shared -Wl,-z,nodelete $(INCLUDES) $(WARNINGS) $(CFLAGS) $(filter %.c,$^) -o $@

spec: $(FAULTY)

uninstall:
	rm -rf "$(DESTDIR)$(LUADIR)/lucl" "$(DESTDIR)$(LIBDIR)/lucl" "$(DESTDIR)$(BINDIR)/lucl"

spec-random:
	@LUCL_RANDOM_CALLS=$(CALLS) LUCL_RANDOM_SEED=$(SEED) $(MAKE) --no-print-directory -s spec SANITIZE=1 SPEC=spec/random

# Packs the last commit as a source rock, beside a rockspec that names this repository.
rock:
	@mkdir -p build/rock
	sed 's|"git+file://\."|"git+file://$(CURDIR)"|' rockspec/$(ROCKSPEC) > build/rock/$(ROCKSPEC)
	cd build/rock && luarocks --lua-version 5.4 pack $(ROCKSPEC)

spec-install:
	@tools/setup test install
	@$(MAKE) --no-print-directory -s spec TAGS=install SPEC=spec/install

bench-scale: all
	$(BUILD)/with-lucl bench/scale/growth.lua
