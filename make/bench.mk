# The core's benchmarks.

BENCHES += bench-core bench-dropped
.PHONY: bench-core bench-dropped

build/bench/plain: bench/core/plain.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -O2 $(INCLUDES) $(WARNINGS) $< $(addprefix -L,$(OPENCL_LIBDIR)) -lOpenCL -o $@

bench-core: all build/bench/plain $(PEERS)
	build/with-lucl bench/core/run.lua $(PYTHON) $(ROUNDS)

bench-dropped: all
	build/with-lucl bench/core/memory.lua
