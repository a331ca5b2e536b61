# Benchmarks. `make bench` runs all but the studies, which take minutes and serve a change to what they tune.

BENCHES = bench-core bench-dropped bench-scale bench-measure bench-overlap bench-npy bench-compute \
  bench-types bench-report bench-space bench-search bench-sweep bench-live-search bench-winners bench-journal bench-layer \
  bench-run bench-explain bench-tune bench-check
STUDIES = bench-search-left-out bench-compute-tuning bench-sweep-energy
# The benchmarks of searches replay SPACES: exhaustively measured spaces, in any format that `lucl replay` reads.

.PHONY: bench $(BENCHES) $(STUDIES)

# One at a time: benchmarks must not share the machine.
bench:
	@tools/setup run
	@for bench in $(BENCHES); do $(MAKE) --no-print-directory $$bench || exit; done

build/bench/plain: bench/core/plain.c
build/bench/launches: bench/capture/launches.c
build/bench/replaced: bench/run/launches.c
build/bench/programs: bench/tune/programs.c
build/bench/plain build/bench/launches build/bench/replaced build/bench/programs:
	@mkdir -p $(@D)
	$(CC) -std=c11 -O2 $(INCLUDES) $(WARNINGS) $^ $(addprefix -L,$(OPENCL_LIBDIR)) -lOpenCL -o $@

bench-core: all build/bench/plain $(PEERS)
	build/with-lucl bench/core/run.lua $(PYTHON) $(ROUNDS)

bench-explain: all
	build/with-lucl bench/explain/nsight.lua

bench-check: all
	build/with-lucl bench/check/cost.lua build/lucl 256 oclgrind

bench-dropped: all
	build/with-lucl bench/core/memory.lua

bench-scale: all
	build/with-lucl bench/scale/timeline.lua
	build/with-lucl bench/scale/growth.lua

bench-measure: all
	@for name in truth given_data peak costs verdicts conditions watching energy affinity; do build/with-lucl bench/measure/$$name.lua || exit; done

bench-overlap: all
	build/lucl examples/memory/overlap.lua build/overlap.json

bench-npy: all $(PEERS)
	build/with-lucl bench/memory/npy.lua $(PYTHON)
	build/with-lucl bench/memory/host_arrays.lua $(PYTHON)

bench-compute: all $(PEERS)
	build/with-lucl bench/compute/speed.lua $(PYTHON)

bench-compute-tuning: all
	build/with-lucl bench/compute/tuning.lua

bench-types: all
	build/with-lucl bench/program/types.lua

bench-report: all
	build/with-lucl bench/report.lua

bench-space: all $(PEERS)
	build/with-lucl bench/search/space.lua $(PYTHON)

bench-search: all
	$(if $(SPACES),build/with-lucl bench/search/quality.lua $(SPACES),@echo "No SPACES, so the strategies are not scored.")
	build/with-lucl bench/search/cost.lua

bench-search-left-out: all
	build/with-lucl bench/search/left_out.lua $(SPACES)

bench-sweep: all $(PEERS)
	build/with-lucl bench/sweep/speed.lua --python $(PYTHON)

bench-live-search: all $(PEERS)
	build/with-lucl bench/sweep/search.lua --python $(PYTHON) --strategy adaptive_tabu_greywolf --peer-seeds 2 --limit 25

bench-sweep-energy: all
	build/with-lucl bench/sweep/energy.lua

bench-winners: all
	build/with-lucl bench/sweep/winners.lua

bench-journal: all
	build/with-lucl bench/sweep/journal.lua

bench-layer: all build/bench/launches
	build/with-lucl bench/capture/cost.lua build/bench/launches

bench-run: all build/bench/replaced
	build/with-lucl bench/run/cost.lua build/bench/replaced build/lucl

bench-tune: all build/bench/programs
	build/with-lucl bench/tune/run.lua build/lucl build/bench/programs $(ROUNDS)
