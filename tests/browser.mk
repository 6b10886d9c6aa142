# The compiler's dependency files leave out what .incbin reads.
$(BUILD)/src/output/flame.o $(BUILD)/sanitized/src/output/flame.o: src/output/flame.html
