# The page in Chromium: of one profile, of a daemon, and as a report.

.PHONY: test-web

test-web: all workloads
	$(PYTEST) tests/web $(TESTS)

test-integration test-web bench: $(BUILD)/browser/synthetic

$(BUILD)/browser/synthetic: tests/browser/synthetic.c $(BUILD)/libcgprofd.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libcgprofd.a: $(filter-out %/cli/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^
