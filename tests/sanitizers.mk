# The real daemon and its helpers, built with each sanitizer and put under a mixed load.

.PHONY: test-sanitizers sanitized-address sanitized-thread

test-sanitizers: all workloads sanitized-address sanitized-thread
	$(PYTEST) tests/sanitizers $(TESTS)

sanitized-address: $(BUILD)/sanitized/cgprofd

$(BUILD)/sanitized/cgprofd: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(SOURCES) tests/sanitizers/safe_fork.c)
	@$(CC) $(SANITIZER_FLAGS) -pthread -o $@ $^ $(LIBRARIES) -Wl,--wrap=fork

sanitized-thread:
	@$(MAKE) all BUILD=$(BUILD)/tsan CFLAGS="-O1 -g -fsanitize=thread" \
		LDFLAGS=tests/sanitizers/options.c
