# Benchmarks and a demonstration of timing.

.PHONY: bench-measure demo-measure
BENCHES += bench-measure
DEMOS += demo-measure

bench-measure: all
	@for name in truth peak costs verdicts; do $(BUILD)/with-lucl bench/measure/$$name.lua || exit; done

demo-measure: all
	$(BUILD)/lucl examples/timing/slow_first_read.lua
	$(BUILD)/lucl examples/timing/printf.lua
