# PERF names a perf that has `stat --bpf-counters`. BENCH chooses parts, such as BENCH="switch scrape".
PERF ?= perf

.PHONY: bench

bench: all workloads $(BUILD)/shims/lesser_kernel.so $(BUILD)/bench/with_bpf $(BUILD)/bench/made_month $(BUILD)/bench/interval_cost
	BUILD=$(abspath $(BUILD)) PERF="$(PERF)" PYTHONPATH=tests/integration:tests/frames:tests/guest:tests/browser $(PYTHON) -B tests/bench/bench.py $(BENCH)

$(BUILD)/bench/with_bpf: tests/bench/with_bpf.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) -O2 -o $@ $< $(shell $(PKG_CONFIG) --libs libbpf)

$(BUILD)/bench/made_month: tests/bench/made_month.c tests/bench/made_host.c $(BUILD)/libcgprofd.a
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $^ $(LIBRARIES) -lm

$(BUILD)/bench/interval_cost: tests/bench/interval_cost.c $(BUILD)/libcgprofd.a
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $^ $(LIBRARIES)
