# Sweeps: the demo's last step, and the benchmarks of speed, of the winner's stability and of large journals.

BENCHES += bench-sweep bench-winners bench-journal
DEMOS += demo-sweep

.PHONY: demo-sweep bench-sweep bench-winners bench-journal

demo-sweep: all
	build/lucl sweep examples/sweeps/sgemm.lua --only n=256 --count 12

bench-sweep: all $(PEERS)
	build/with-lucl bench/sweep/speed.lua --python $(PYTHON)

bench-winners: all
	build/with-lucl bench/sweep/winners.lua

bench-journal: all
	build/with-lucl bench/sweep/journal.lua
