# Tests in emulated guests. TESTS goes to the host's pytest, GUEST_TESTS to the one in the guests.

.PHONY: test-guests test-fresh-debian cross-arm64 variants

test-fresh-debian:
	BUILD=$(BUILD) tests/fresh-debian

test-guests: all workloads variants $(BUILD)/fuse/hang cross-arm64
	GUEST_TESTS="$(GUEST_TESTS)" $(PYTEST) tests/guest $(TESTS)

# The workloads' rule takes no LDFLAGS, so the choice of linker is part of CC.
cross-arm64:
	@sysroot=$$($(PYTHON) -B tests/guest/packages.py) && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	$(MAKE) all workloads variants OBJCOPY=$(LLVM_OBJCOPY) BUILD=$(BUILD)/arm64 \
		CC="$(CLANG) --target=aarch64-linux-gnu --sysroot=$$sysroot -fuse-ld=lld -Qunused-arguments"

# Builds of the workload `stacks` whose first segment is executable, as GNU ld makes it on arm64.
# `joined` has its symbols. The other two have them in a debug file, each under its own build id.
OBJCOPY ?= objcopy
LLVM_OBJCOPY ?= llvm-objcopy
VARIANT = $(CC) $(PROJECT_FLAGS) -O2 -fomit-frame-pointer -o $@ $< -Wl,-z,noseparate-code \
	$(if $(findstring lld,$(CC)),-Xlinker --no-rosegment)

variants: $(addprefix $(BUILD)/variants/,joined stripped packaged)
test-integration: variants

$(BUILD)/variants/joined: tests/workloads/stacks.c
	@mkdir -p $(@D)
	$(VARIANT)

$(BUILD)/variants/stripped: BUILD_ID := deb0123456789abc
$(BUILD)/variants/packaged: BUILD_ID := c0ffee0123456789
$(BUILD)/variants/stripped $(BUILD)/variants/packaged: tests/workloads/stacks.c
	@mkdir -p $(@D)
	$(VARIANT) -Wl,--build-id=0x$(BUILD_ID)
	$(OBJCOPY) --only-keep-debug $@ $@.debug
	$(OBJCOPY) --strip-all $@
