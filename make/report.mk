# The specs of the HTML report and of Slurm, and the reports' benchmark.

.PHONY: spec-browser spec-slurm bench-report
BENCHES += bench-report

spec-browser:
	@tools/setup browser
	@$(MAKE) --no-print-directory -s spec TAGS=browser SPEC=spec/report

# Starts a private one-node Slurm, and stops it however the specs end.
spec-slurm: all
	@tools/setup slurm
	@tools/slurm.sh $(MAKE) --no-print-directory -s spec TAGS=slurm SPEC=spec/cluster

bench-report: all
	build/with-lucl bench/report.lua
