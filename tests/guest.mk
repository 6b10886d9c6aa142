# Tests in emulated guests. TESTS goes to the host's pytest, GUEST_TESTS to the one in the guests.

.PHONY: test-guests test-fresh-debian cross-arm64 variants go-variants

test-fresh-debian:
	BUILD=$(BUILD) tests/fresh-debian

test-guests: all image workloads variants go-variants $(BUILD)/fuse/hang cross-arm64
	GUEST_TESTS="$(GUEST_TESTS)" $(PYTEST) tests/guest $(TESTS)

# The workloads' rule takes no LDFLAGS, so the choice of linker is part of CC.
cross-arm64:
	@sysroot=$$($(PYTHON) -B tests/guest/packages.py) && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	$(MAKE) all workloads variants go-variants $(BUILD)/arm64/bench/with_bpf GOARCH=arm64 OBJCOPY=$(LLVM_OBJCOPY) \
		BUILD=$(BUILD)/arm64 CC="$(CLANG) --target=aarch64-linux-gnu --sysroot=$$sysroot -fuse-ld=lld -Qunused-arguments"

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

# The Go program of tests/frames, as it is most often shipped, and with C code. lld leaves the
# addresses in a PIE's data to the loader, which GNU ld does not.
GO_PROGRAMS := tests/frames/programs/go
GO_BUILD = cd $(GO_PROGRAMS) && GOARCH=$(GOARCH) CC="$(CC)" go build -buildvcs=false -o $(abspath $@)

go-variants: $(addprefix $(BUILD)/variants/,go-pure go-cgo)

$(BUILD)/variants/go-pure: export CGO_ENABLED := 0
$(BUILD)/variants/go-pure: $(wildcard $(GO_PROGRAMS)/scenes/*)
	$(GO_BUILD) -ldflags='-s -w' ./scenes

$(BUILD)/variants/go-cgo: export CGO_ENABLED := 1
$(BUILD)/variants/go-cgo: $(wildcard $(GO_PROGRAMS)/scenes/*)
	$(GO_BUILD) -buildmode=pie -ldflags=-extldflags=-fuse-ld=lld ./scenes
