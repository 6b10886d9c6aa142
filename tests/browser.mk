# The compiler's dependency files leave out what .incbin reads.
$(BUILD)/src/output/flame.o $(BUILD)/sanitized/src/output/flame.o: src/web/flame.html

test-integration: $(BUILD)/browser/synthetic

$(BUILD)/browser/synthetic: tests/browser/synthetic.c \
		$(patsubst %,$(BUILD)/src/output/%.o,flame pprof frame_name quote) \
		$(patsubst %.c,$(BUILD)/%.o,$(wildcard src/base/*.c))
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $^ $(LIBRARIES)
