# Transfers overlapped with kernels, and the speed of .npy files.

BENCHES += bench-overlap bench-npy
DEMOS += demo-memory

.PHONY: bench-overlap bench-npy demo-memory

bench-overlap: all
	$(BUILD)/lucl examples/memory/overlap.lua build/overlap.json

bench-npy: all $(PEERS)
	$(BUILD)/with-lucl bench/memory/npy.lua $(PYTHON)

demo-memory: all
	$(BUILD)/lucl examples/memory/blur.lua build/blur.bmp
	$(BUILD)/lucl examples/memory/nbody.lua
