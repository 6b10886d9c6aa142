.PHONY: image

# Always packed anew: the host's libraries may have changed.
image: all
	rm -rf $(BUILD)/image
	packaging/make-image $(BUILD)/cgprofd $(VERSION) $(BUILD)/image $(BUILD)/cgprofd-image.tar
