# Libraries that the integration and fault tests preload.

test-integration test-faults: $(patsubst tests/%.c,$(BUILD)/%.so,$(wildcard tests/shims/*.c))

$(BUILD)/shims/%.so: tests/shims/%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $<
