# Libraries that the integration tests preload.

test-integration: $(patsubst tests/%.c,$(BUILD)/%.so,$(wildcard tests/shims/*.c))

$(BUILD)/shims/%.so: tests/shims/%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $<
