# Specs, linters and formatters.

DRIVER ?= default
# Specs that need Chromium, Slurm, Python, an install or minutes run only when TAGS names them.
SELECT = $(if $(TAGS),--tags=$(TAGS),--exclude-tags=browser,slurm,python,install,docs$(if $(REPEAT),$(COMMA)driverless))
REPEAT = $(SANITIZE)$(filter-out default,$(DRIVER))
COMMA = ,
TOOLS = build/tools/bin
C_FILES = $(wildcard src/*.[ch] src/*/*.[ch] spec/*/*.c bench/*/*.c tools/*.c)
LUA_FILES = bin/lucl $(shell find lua spec examples bench tools -name "*.lua" 2>/dev/null)
export PATH := $(PATH):$(CURDIR)/$(TOOLS)

.PHONY: test spec spec-docs spec-intel spec-python lint lint-c lint-lua format

test:
	@tools/setup test
	@$(MAKE) --no-print-directory -s spec

spec: all $(SPEC_NEEDS)
	@LUCL_BUILD="$(CURDIR)/$(BUILD)" tools/with-driver $(DRIVER) $(BUILD)/with-lucl spec/run.lua $(SELECT) $(BUSTED_FLAGS) $(SPEC)

spec-docs:
	@$(MAKE) --no-print-directory -s spec TAGS=docs SPEC=spec/docs

# Intel's CPU runtime has what PoCL lacks: pipes, sub-groups, SPIR-V.
spec-intel:
	@tools/setup intel
	@$(MAKE) --no-print-directory -s spec DRIVER=intel SPEC="spec/core spec/memory spec/faults/gates_spec.lua"

spec-python: $(PEERS)
	@$(MAKE) --no-print-directory -s spec TAGS=python

# A preloaded ASan breaks the linker that PoCL spawns, so sanitized runs get an interpreter of their own.
build/sanitize/lua: spec/host/host.c
	@mkdir -p $(@D)
	$(CC) -g $(INCLUDES) $(WARNINGS) $(SANITIZERS) $< -llua5.4 -Wl,--no-as-needed -lstdc++ -o $@

lint: lint-lua lint-c

lint-lua:
	@luacheck --quiet $(LUA_FILES)
	@$(LUA) tools/stylua.lua --check $(LUA_FILES)
	lua-language-server --check=. --checklevel=Warning --logpath=build/language-server

lint-c:
	@clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P 2 -I FILE clang-tidy --quiet FILE -- -std=c11 $(INCLUDES)

format:
	@$(LUA) tools/stylua.lua $(LUA_FILES)
	@clang-format -i $(C_FILES)
