# The specs. `make spec` takes SPEC, DRIVER, TAGS, SLOW, SANITIZE and BUSTED_FLAGS.

DRIVER ?= default
# Specs that need Chromium, Slurm, Python, other programs or an install run only when TAGS names them. Slow ones also
# run with SLOW=1. Those that need no driver are not repeated on other drivers, or under the sanitizers.
LEFT_OUT = browser,slurm,python,programs,install,docs$(if $(SLOW),,$(COMMA)slow)$(if $(REPEAT),$(COMMA)driverless)
SELECT = $(if $(TAGS),--tags=$(TAGS),--exclude-tags=$(LEFT_OUT))
REPEAT = $(SANITIZE)$(filter-out default,$(DRIVER))
COMMA = ,
FAULTY = $(BUILD)/lib/faulty.so
CORE_SPECS = $(addprefix spec/,base device queue kernel memory source types program faults/gates_spec.lua)
CALLS ?= 1000000
SEED ?= 1

.PHONY: test spec spec-docs spec-clang spec-intel spec-pocl7 spec-rusticl spec-python spec-programs spec-browser spec-slurm spec-install spec-random

test:
	@tools/setup test
	@$(MAKE) --no-print-directory -s spec

spec: all $(FAULTY)
	@LUCL_BUILD="$(CURDIR)/$(BUILD)" XDG_CACHE_HOME="$(CURDIR)/build/cache" \
	  tools/with-driver $(DRIVER) $(BUILD)/with-lucl spec/run.lua $(SELECT) $(BUSTED_FLAGS) $(SPEC)

spec-docs:
	@$(MAKE) --no-print-directory -s spec TAGS=docs SPEC=spec/docs

# Intel's CPU runtime has what PoCL lacks: pipes, sub-groups, SPIR-V.
spec-intel:
	@tools/setup intel
	@$(MAKE) --no-print-directory -s spec DRIVER=intel SPEC="$(CORE_SPECS)"

spec-pocl7 spec-rusticl: spec-%:
	@tools/setup $*
	@$(MAKE) --no-print-directory -s spec DRIVER=$*

# The rewriter reads clang's syntax tree, whose form changes between versions.
spec-clang:
	@tools/setup clang
	@LUCL_CLANG=clang-22 $(MAKE) --no-print-directory -s spec SLOW=1 SPEC="spec/rewrite spec/explain"

# Debian and conda-forge have only ocl-icd for Linux. Intel's wheel has Khronos' loader.
build/khronos/libOpenCL.so.1: | $(PEERS)
	@mkdir -p $(@D)
	$(PYTHON) -m pip download --quiet --no-deps --dest $(@D) intel-opencl-rt
	unzip -qjo $(@D)/*.whl '*/$(@F)' -d $(@D)
	rm $(@D)/*.whl

spec-programs: $(PEERS) build/khronos/libOpenCL.so.1
	@tools/setup programs intel
	@$(MAKE) --no-print-directory -s spec TAGS=programs SPEC="spec/layer spec/profile spec/capture spec/tune" DRIVER=pocl

spec-python: $(PEERS)
	@$(MAKE) --no-print-directory -s spec TAGS=python

spec-browser:
	@tools/setup browser
	@$(MAKE) --no-print-directory -s spec TAGS=browser SPEC="spec/report spec/profile spec/timeline"

# Starts a private one-node Slurm, and stops it however the specs end.
spec-slurm: all
	@tools/setup slurm
	@tools/slurm.sh $(MAKE) --no-print-directory -s spec TAGS=slurm SPEC=spec/cli

spec-install:
	@tools/setup test install
	@$(MAKE) --no-print-directory -s spec TAGS=install SPEC=spec/install

spec-random:
	@LUCL_RANDOM_CALLS=$(CALLS) LUCL_RANDOM_SEED=$(SEED) $(MAKE) --no-print-directory -s spec SLOW=1 SANITIZE=1 SPEC=spec/random

# Never sanitized: it reads more arguments than most calls have.
$(FAULTY): $(wildcard spec/faults/*.[ch])
	@mkdir -p $(@D)
	$(CC) -std=c11 -fPIC -shared -Wl,-z,nodelete $(INCLUDES) $(WARNINGS) $(CFLAGS) $(filter %.c,$^) -o $@

# A preloaded ASan breaks the linker that PoCL spawns, so sanitized runs get an interpreter of their own.
build/sanitize/lua: spec/host/host.c
	@mkdir -p $(@D)
	$(CC) -g $(INCLUDES) $(WARNINGS) $(SANITIZERS) $< -llua5.4 -Wl,--no-as-needed -lstdc++ -o $@
