# The compiler's dependency files leave out what .incbin reads.
$(BUILD)/src/output/flame.o $(BUILD)/sanitized/src/output/flame.o: src/web/flame.html

test-integration: $(BUILD)/browser/synthetic

$(BUILD)/browser/synthetic: tests/browser/synthetic.c $(BUILD)/libcgprofd.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libcgprofd.a: $(filter-out %/cli/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^
