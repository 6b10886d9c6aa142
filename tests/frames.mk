# What frames are called: with Debian's compilers and runtimes, and with conda-forge's versions.

.PHONY: test-frames test-runtimes

DAMAGING := $(BUILD)/sanitized/cgprofd-damaging

test-frames: all workloads $(DAMAGING) $(BUILD)/fuse/hang
	$(PYTEST) tests/frames $(TESTS)

test-runtimes: all workloads $(DAMAGING) cross-arm64
	$(PYTEST) tests/runtimes $(TESTS)

$(DAMAGING): $(patsubst %.c,$(BUILD)/sanitized/%.o,$(SOURCES) tests/frames/damage.c tests/sanitizers/safe_fork.c)
	@$(CC) $(SANITIZER_FLAGS) -pthread -o $@ $^ $(LIBRARIES) \
		-Wl,--wrap=fork,--wrap=stack_find,--wrap=relief_read,--wrap=targets_add,--wrap=code_open_runtime
