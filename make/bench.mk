# Benchmarks. `make bench` runs all but bench-search-left-out.

BENCHES = bench-core bench-released bench-dropped bench-scale bench-measure bench-overlap bench-npy bench-report \
  bench-space bench-search bench-sweep bench-winners bench-journal bench-layer
# Exhaustively measured spaces, in any format that `lucl replay` reads.
SPACES ?= $(wildcard ../shared/data/spaces/*.csv)

.PHONY: bench $(BENCHES) bench-search-left-out

# One at a time: benchmarks must not share the machine.
bench:
	@tools/setup run
	@for bench in $(BENCHES); do $(MAKE) --no-print-directory $$bench || exit; done

build/bench/plain: bench/core/plain.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -O2 $(INCLUDES) $(WARNINGS) $< $(addprefix -L,$(OPENCL_LIBDIR)) -lOpenCL -o $@

bench-core: all build/bench/plain $(PEERS)
	build/with-lucl bench/core/run.lua $(PYTHON) $(ROUNDS)

# A built checkout of the first release, made from the history unless RELEASED names one.
RELEASED ?= build/released
build/released:
	rm -rf $@.part && mkdir -p $@.part
	git archive 31d8043 | tar -x -C $@.part
	$(MAKE) -s -C $@.part
	mv $@.part $@

bench-released: all $(RELEASED)
	build/with-lucl bench/core/released.lua $(RELEASED) $(ROUNDS)

bench-dropped: all
	build/with-lucl bench/core/memory.lua

bench-scale: all $(RELEASED)
	$(BUILD)/with-lucl bench/scale/timeline.lua
	$(RELEASED)/build/with-lucl bench/scale/timeline.lua
	$(BUILD)/with-lucl bench/scale/growth.lua

bench-measure: all
	@for name in truth peak costs verdicts conditions energy affinity; do $(BUILD)/with-lucl bench/measure/$$name.lua || exit; done

bench-overlap: all
	$(BUILD)/lucl examples/memory/overlap.lua build/overlap.json

bench-npy: all $(PEERS)
	$(BUILD)/with-lucl bench/memory/npy.lua $(PYTHON)

bench-report: all
	build/with-lucl bench/report.lua

bench-space: all $(PEERS)
	$(BUILD)/with-lucl bench/search/space.lua $(PYTHON)

bench-search: all
	$(BUILD)/with-lucl bench/search/quality.lua $(SPACES)
	$(BUILD)/with-lucl bench/search/cost.lua

# Takes minutes. Run it to judge a change to the model.
bench-search-left-out: all
	$(BUILD)/with-lucl bench/search/left_out.lua $(SPACES)

bench-sweep: all $(PEERS)
	build/with-lucl bench/sweep/speed.lua --python $(PYTHON)

bench-winners: all
	build/with-lucl bench/sweep/winners.lua

bench-journal: all
	build/with-lucl bench/sweep/journal.lua

build/bench/launches: bench/capture/launches.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -O2 $(INCLUDES) $(WARNINGS) $< $(addprefix -L,$(OPENCL_LIBDIR)) -lOpenCL -o $@

bench-layer: all build/bench/launches
	build/with-lucl bench/capture/cost.lua build/bench/launches
