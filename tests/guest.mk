# Tests in emulated guests. TESTS goes to the host's pytest, GUEST_TESTS to the one in the guests.

.PHONY: test-guests cross-arm64

test-guests: all workloads cross-arm64
	GUEST_TESTS="$(GUEST_TESTS)" $(PYTEST) tests/guest $(TESTS)

# The workloads' rule takes no LDFLAGS, so the choice of linker is part of CC.
cross-arm64:
	@sysroot=$$($(PYTHON) -B tests/guest/packages.py) && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	$(MAKE) all workloads BUILD=$(BUILD)/arm64 \
		CC="$(CLANG) --target=aarch64-linux-gnu --sysroot=$$sysroot -fuse-ld=lld -Qunused-arguments"
