# Benchmarks of spaces and strategies. None needs a device.

# Exhaustively measured spaces, in any format that `lucl replay` reads.
SPACES ?= $(wildcard ../shared/data/spaces/*.csv)

BENCHES += bench-space bench-search
.PHONY: bench-space bench-search bench-search-left-out

bench-space: all $(PEERS)
	$(BUILD)/with-lucl bench/search/space.lua $(PYTHON)

bench-search: all
	$(BUILD)/with-lucl bench/search/quality.lua $(SPACES)
	$(BUILD)/with-lucl bench/search/cost.lua

# Takes minutes. Run it to judge a change to the model.
bench-search-left-out: all
	$(BUILD)/with-lucl bench/search/left_out.lua $(SPACES)
