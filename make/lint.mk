# Linters, the type checker and formatters.

TOOLS = build/tools/bin
C_FILES = $(shell find src spec examples bench tools -name "*.[ch]" ! -path "spec/faults/*.h")
LUA_FILES = bin/lucl $(shell find lua spec examples bench tools -name "*.lua" ! -path "spec/released/stored/*")
export PATH := $(PATH):$(CURDIR)/$(TOOLS)

.PHONY: lint lint-c lint-lua format

lint: lint-lua lint-c

lint-lua:
	@luacheck --quiet $(LUA_FILES)
	@$(LUA) tools/stylua.lua --check $(LUA_FILES)
	lua-language-server --check=. --checklevel=Warning --logpath=build/language-server

lint-c:
	@clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P 2 -I FILE clang-tidy --quiet FILE -- -std=c11 $(INCLUDES) $(DEFINE_VERSION)

format:
	@$(LUA) tools/stylua.lua $(LUA_FILES)
	@clang-format -i $(C_FILES)
